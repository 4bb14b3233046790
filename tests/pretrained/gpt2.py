"""Runs the definitions of the GPT-2 notebook, so that what is tested and timed is what a reader gets."""
import json
import pathlib

MODEL = "distilbert/distilgpt2"
NOTEBOOK = pathlib.Path(__file__).parents[2] / "notebooks" / "13-gpt2.ipynb"
STORES = {
    "float32": "(*tensor.Tensor).Realize",
    "int8": "func(w *tensor.Tensor) *tensor.Tensor { return weights.Quantize(w, weights.Int8(0)) }",
    "int4": "func(w *tensor.Tensor) *tensor.Tensor { return weights.Quantize(w, weights.Int4(32)) }",
}


def write_script(path: pathlib.Path, last_cell: str) -> None:
    cells = json.loads(NOTEBOOK.read_text())["cells"]
    sources = ["".join(cell["source"]) for cell in cells if "definitions" in cell["metadata"].get("tags", [])]
    path.write_text("".join(f"// %%\n{source}\n" for source in [*sources, last_cell]))
