"""A user with an empty folder and a clean home, whose go command reaches no network."""
import json
import os
import pathlib
import shutil
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[2]
# Real modules for --with. The second is nearly all generic.
MODULES = ["github.com/google/uuid@v1.6.0", "github.com/samber/lo@v1.53.0"]


def go_env(name):
    return subprocess.check_output(["go", "env", name], text=True).strip()


class User:
    def __init__(self, root, go_settings):
        self.home, self.folder = root / "home", root / "work"
        self.home.mkdir()
        self.folder.mkdir()
        tools = [pathlib.Path(sys.executable).parent, pathlib.Path(go_env("GOROOT")) / "bin", "/usr/bin", "/bin"]
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join(map(str, tools)), "LANG": "C.UTF-8", **go_settings}
        self.spec = self.home / ".local/share/jupyter/kernels/gradbook"

    def run(self, *command, status=0, input="", cwd=None, **env):
        env = {**self.env, **env}
        done = subprocess.run(command, cwd=cwd or self.folder, env=env, input=input, text=True, capture_output=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def execute(self, notebook, **env):
        """Runs a notebook under Jupyter, and gives the text of its outputs."""
        self.run("jupyter", "execute", "--inplace", "--allow-errors", notebook, **env)
        outputs = [o for cell in json.loads((self.folder / notebook).read_text())["cells"] for o in cell.get("outputs", [])]
        return "\n".join("".join(o.get("text") or o.get("evalue") or o["data"]["text/plain"]) for o in outputs)

    def write_notebook(self, name, *sources):
        """A source is a cell's text, or its text and its tag."""
        cells = []
        for source in sources:
            text, *tags = [source] if isinstance(source, str) else source
            cells.append(dict(cell_type="code", metadata={"tags": tags}, source=text, outputs=[], execution_count=None))
        metadata = {"kernelspec": {"name": "gradbook", "display_name": "Go (gradbook)", "language": "go"}}
        (self.folder / name).write_text(json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}))
        return name


@pytest.fixture(scope="session")
def go_settings(tmp_path_factory):
    """The developer's module cache serves as the only proxy. The build cache is shared, to save minutes."""
    scratch = tmp_path_factory.mktemp("modules")
    for name in ("go.mod", "go.sum"):
        shutil.copy(ROOT / name, scratch)
    subprocess.run(["go", "get", *(module.replace("@", "/...@") for module in MODULES)], cwd=scratch, check=True)
    subprocess.run(["go", "mod", "download"], cwd=scratch, check=True)
    return {
        "GOPROXY": (pathlib.Path(go_env("GOMODCACHE")) / "cache/download").as_uri(), "GOSUMDB": "off", "GOTOOLCHAIN": "local",
        "GOMODCACHE": str(scratch / "cache"), "GOCACHE": go_env("GOCACHE"), "GOFLAGS": "-modcacherw -trimpath",
        "CGO_ENABLED": "0", "GIT_ALLOW_PROTOCOL": "file",
    }


@pytest.fixture
def user(tmp_path, go_settings):
    return User(tmp_path, go_settings)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository with what a commit of the working tree would hold."""
    folder = tmp_path_factory.mktemp("origin")
    names = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, text=True).split("\0")
    for name in names:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for args in (["init", "-q", "-b", "main"], ["add", "-Af"], ["commit", "-qm", "Test"], ["tag", "v0.1.0"]):
        subprocess.run(git + args, cwd=folder, check=True, env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull})
    return folder
