"""The README's two commands, in a fresh clone that has nothing beside it."""
import json
import os
import pathlib
import re
import secrets
import signal
import subprocess
import sys
import time
import urllib.request

import pytest

TIMEOUT = 900  # seconds, to compile and to install JupyterLab


@pytest.fixture
def clone(repository, tmp_path):
    subprocess.run(["git", "clone", "-q", repository, tmp_path / "alone/gradbook"], check=True)
    return tmp_path / "alone/gradbook"


def test_the_commands_are_these(clone):
    first_block = re.search(r"```sh\n(.*?)```", (clone / "README.md").read_text(), re.DOTALL)[1]
    assert [line.split("#")[0].strip() for line in first_block.splitlines()] == ["make lab", "make test"]
    # CI runs it for real, and a test that did so would run for as long again.
    plan = subprocess.check_output(["make", "-n", "test"], cwd=clone, text=True)
    assert "go test ./..." in plan and "pytest" in plan and "../" not in plan


def test_make_lab(clone, tmp_path):
    """With no JupyterLab on PATH, it installs one. The developer's settings stay, as they may name package mirrors."""
    folders = [folder for folder in os.environ["PATH"].split(os.pathsep) if not pathlib.Path(folder, "jupyter-lab").exists()]
    token, state = secrets.token_hex(16), tmp_path / "jupyter"
    env = {**os.environ, "PATH": os.pathsep.join(folders), "JUPYTER_TOKEN": token, "JUPYTER_PATH": ""}
    env |= {f"JUPYTER_{name}_DIR": str(state) for name in ("DATA", "CONFIG", "RUNTIME")}
    command = ["make", "lab", f"PYTHON={sys.executable}", "LAB_FLAGS=--no-browser --ip=127.0.0.1 --port=0"]
    log = tmp_path / "log"
    with log.open("w") as output:
        make = subprocess.Popen(command, cwd=clone, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + TIMEOUT
        while " is running at" not in log.read_text():
            assert make.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        port = json.loads(next(state.glob("jpserver-*.json")).read_text())["port"]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def get(path):
            return json.load(direct.open(f"http://127.0.0.1:{port}/api/{path}?token={token}"))

        assert get("kernelspecs")["kernelspecs"]["gradbook"]["spec"]["argv"][0] == str(clone / "gradbook")
        assert get("contents/01-first-model.ipynb")["content"]["metadata"]["kernelspec"]["name"] == "gradbook"
    finally:
        if make.poll() is None:
            os.killpg(make.pid, signal.SIGTERM)
        make.wait()
    subprocess.run([clone / ".venv/bin/jupyter", "execute", "notebooks/01-first-model.ipynb"], cwd=clone, env=env, check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=clone, text=True) == ""
