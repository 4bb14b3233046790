"""Each way to get gradbook leads from an empty folder to the first tutorial under Jupyter."""
import hashlib
import json
import pathlib
import shutil
import sys

import pytest

FIRST = "gradbook-tutorials/01-first-model.ipynb"


def check_first_tutorial(user, program):
    assert user.run(program, "version").stdout == "gradbook 0.1.0\n"
    no_go = {"PATH": str(pathlib.Path(sys.executable).parent)}
    user.run(program, "install", **no_go)
    assert FIRST in user.run(program, "tutorials", **no_go).stdout
    notebook = json.loads((user.folder / FIRST).read_text())
    for cell in notebook["cells"]:
        cell.get("outputs", []).clear()
    (user.folder / FIRST).write_text(json.dumps(notebook))
    shown = user.execute(FIRST, **no_go)
    assert "test accuracy: 9" in shown and "GFLOP/s" in shown


def test_go_install_from_a_git_url(user, repository):
    user.run("git", "config", "--global", f"url.{repository.as_uri()}.insteadOf", "https://github.com/gradbook/gradbook")
    user.run("go", "install", "github.com/gradbook/gradbook@latest", GOPRIVATE="github.com/gradbook")
    check_first_tutorial(user, user.home / "go/bin/gradbook")


def test_archive(user, repository):
    platform = "-".join(user.run("go", "env", "GOOS", "GOARCH").stdout.split())
    name = f"gradbook-0.1.0-{platform}"
    clone = user.home / "clone"
    user.run("git", "clone", "-q", repository.as_uri(), clone)
    user.run("make", "dist", f"DIST_PLATFORMS={platform}", cwd=clone)
    archive = clone / "dist" / f"{name}.tar.gz"
    assert (clone / "dist/SHA256SUMS").read_text().split() == [hashlib.sha256(archive.read_bytes()).hexdigest(), archive.name]
    user.run("tar", "-xzf", archive)
    shutil.rmtree(clone)
    assert (user.folder / name / "licenses/github.com/traefik/yaegi/LICENSE").is_file()
    check_first_tutorial(user, user.folder / name / "gradbook")


def test_tutorials_keep_what_the_user_changed(user, binary):
    folder = user.folder / "my course"
    assert "'my course/01-first-model.ipynb'" in user.run(binary, "tutorials", folder.name).stdout
    assert (folder / "resnet/photo.png").is_file()
    edited, removed = folder / "01-first-model.ipynb", folder / "03-tensors.ipynb"
    original = removed.read_bytes()
    edited.write_text("mine")
    removed.unlink()
    said = user.run(binary, "tutorials", folder.name).stdout
    assert "Kept your my course/01-first-model.ipynb" in said and "Wrote 1 file." in said
    assert (edited.read_text(), removed.read_bytes()) == ("mine", original)
    assert "not a directory" in user.run(binary, "tutorials", edited, status=1).stderr


@pytest.mark.parametrize("options, variable, data", [
    ([], "JUPYTER_DATA_DIR", ""),
    (["--user"], "XDG_DATA_HOME", "jupyter"),
    (["--sys-prefix"], "VIRTUAL_ENV", "share/jupyter"),
    (["--sys-prefix"], "CONDA_PREFIX", "share/jupyter"),
])
def test_install_twice_and_undo(user, binary, options, variable, data):
    place = user.home / "a place"
    env = {variable: str(place)}
    for _ in range(2):
        user.run(binary, "install", *options, **env)
    spec = place / data / "kernels/gradbook"
    assert sorted(path.name for path in spec.iterdir()) == ["kernel.json", "logo-32x32.png", "logo-64x64.png", "logo-svg.svg"]
    seen = user.run("jupyter", "kernelspec", "list", "--json", **env, JUPYTER_PATH=str(place / "share/jupyter")).stdout
    assert json.loads(seen)["kernelspecs"]["gradbook"]["resource_dir"] == str(spec)
    user.run(binary, "uninstall", *options, **env)
    assert list(spec.parent.iterdir()) == []


def test_a_kernel_that_the_environment_hides(user, binary):
    env = {"VIRTUAL_ENV": str(user.home / "env")}
    assert user.run(binary, "install", "--sys-prefix", **env).stderr == ""
    assert "which Jupyter finds first" in user.run(binary, "install", **env).stderr
