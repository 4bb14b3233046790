"""Runs the tutorials under nbclient. They assert their own claims; this checks what they show."""
import os
import pathlib
import re

import nbclient
import nbformat
import pytest

NOTEBOOKS = pathlib.Path(__file__).parents[2] / "notebooks"
FASHION_MNIST = pathlib.Path("/usr/share/datasets/fashion-mnist")

# For each notebook: the percentage that it reports, its least value, and texts among its other outputs.
CLAIMS = {
    "01-first-model": ("test accuracy", 95, ["20 images of 8 × 8", "line plot", "20/20", "GFLOP/s", "float32 [8 8] on"]),
    "05-fashion-mnist": ("test accuracy", 85, ["60000 images", "2,345 points", "heat map"]),
    "06-cnn": ("test accuracy", 88, ["2400/2400", "32 images of 28 × 28"]),
    "07-transformer": ("right lines", 70, ["line plot", " gave "]),
    "10-image-pipeline": ("unchanged pixels", 100, ["sliding by 1 along y", "folded along y", "corners.ClearSchedule()"]),
}


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def check_outputs(name, notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []
    forms = [output.data for output in outputs if "data" in output]
    assert any("image/svg+xml" in form and "image/png" in form for form in forms)
    streams = [output.text for output in outputs if "text" in output]
    text = "\n".join(streams + [form["text/plain"] + form.get("text/html", "") for form in forms])
    label, least, parts = CLAIMS[name]
    assert [part for part in parts if part not in text] == []
    assert float(re.search(rf"{label}: ([\d.]+)%", text)[1]) >= least


def test_every_notebook_has_claims():
    """But for those that download a model, which tests/pretrained and tests/coreml run."""
    assert sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb") if "weights.Fetch" not in path.read_text()) == list(CLAIMS)


@pytest.mark.parametrize("name", CLAIMS)
def test_stored_outputs(name):
    check_outputs(name, read(name))


@pytest.mark.parametrize("name", CLAIMS)
def test_runs(name, kernelspec):
    notebook = read(name)
    # Without the files the notebook would download them, and no test goes to the network.
    if any("data.FashionMNIST(" in cell.source for cell in notebook.cells) and not FASHION_MNIST.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} needs Debian's dataset-fashion-mnist in {FASHION_MNIST}")
    assert notebook.metadata.kernelspec.name == kernelspec
    nbclient.NotebookClient(notebook, timeout=600).execute()
    check_outputs(name, notebook)
