"""Runs the tutorials under nbclient. They assert their own claims; this checks what they show, and that they form a course."""
import os
import pathlib
import re
import shutil

import nbclient
import nbformat
import pytest

NOTEBOOKS = pathlib.Path(__file__).parents[2] / "notebooks"
FASHION_MNIST = pathlib.Path("/usr/share/datasets/fashion-mnist")
COURSE = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))
# The others download a model, and tests/pretrained and tests/coreml run them.
OFFLINE = [name for name in COURSE if "weights.Fetch" not in (NOTEBOOKS / f"{name}.ipynb").read_text()]

# Texts among a notebook's outputs, for what its own assertions cannot see.
SHOWN = {
    "01-first-model": ["test accuracy: 9", "20 images of 8 × 8", "line plot", "20/20", "GFLOP/s", "float32 [8 8] on"],
    "02-go-in-a-notebook": ["Mars (1.52 au)", "histogram", '"Good morning, Mars"', "Wall time"],
    "03-tensors": ["transpose the right operand", "1000000000000", "1 image of 400 × 600"],
    "04-autograd": ["tanh and its derivatives", "by autograd"],
    "05-fashion-mnist": ["test accuracy", "60000 images", "2,345 points", "heat map"],
    "06-cnn": ["test accuracy", "2400/2400", "32 images of 28 × 28"],
    "07-transformer": ["right lines", "line plot", " gave "],
    "08-graph-to-machine-code": ["output 0 = mul(", "is stored because", "no change in", "vfmadd231ps", "Roofline of cpu"],
    "09-fast-matmul": ["96/8 = 12.0", "the legal amounts are", "the same"],
    "10-image-pipeline": ["unchanged pixels: 100%", "sliding by 1 along y", "folded along y", "corners.ClearSchedule()"],
    "11-gpus": ["__syncthreads", "imageh(64, 96, 4)", "mma.sync"],
    "12-weights": ["the model has no 3.bias", "int4", "ML Program"],
    "13-gpt2": ["tokens a second", "bar chart"],
    "14-resnet-coreml": ["bell cote", "ML Program"],
}


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def check_outputs(name, notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []
    forms = [output.data for output in outputs if "data" in output]
    assert any("image/svg+xml" in form or "text/html" in form for form in forms)
    streams = [output.text for output in outputs if "text" in output]
    text = "\n".join(streams + [form["text/plain"] + form.get("text/html", "") for form in forms])
    assert [part for part in SHOWN.get(name, []) if part not in text] == []


@pytest.mark.parametrize("name", COURSE)
def test_stored_outputs(name):
    check_outputs(name, read(name))


@pytest.mark.parametrize("name", COURSE)
def test_asserts_something(name):
    code = "\n".join(cell.source for cell in read(name).cells if cell.cell_type == "code")
    assert re.search(r"\bpanic\((?!err\))", code)


@pytest.mark.parametrize("name", COURSE)
def test_links_stay_in_the_course_and_lead_on(name):
    """The tutorials are written out without the rest of the tree."""
    text = "\n".join(cell.source for cell in read(name).cells if cell.cell_type == "markdown")
    links = set(re.findall(r"\]\((?!https://)(.*?)\)", text))
    course = [f"{other}.ipynb" for other in COURSE]
    assert links <= set(course)
    assert set(course[COURSE.index(name) + 1 :][:1]) <= links


@pytest.mark.parametrize("name", OFFLINE)
def test_runs(name, kernelspec, tmp_path):
    notebook = read(name)
    # Without the files the notebook would download them, and no test goes to the network.
    if any("data.FashionMNIST(" in cell.source for cell in notebook.cells) and not FASHION_MNIST.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} needs Debian's dataset-fashion-mnist in {FASHION_MNIST}")
    assert notebook.metadata.kernelspec.name == kernelspec
    shutil.copytree(NOTEBOOKS, tmp_path, dirs_exist_ok=True)
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    check_outputs(name, notebook)
