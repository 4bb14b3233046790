"""The kernel under real JupyterLab, driven as a user drives it."""
import re

from playwright.sync_api import expect

FIRST = "01-first-model.ipynb"


def drawings(notebook):
    """The sizes of the pictures that the browser could decode, and of the inline drawings."""
    return notebook.outputs.locator("img, svg").evaluate_all("""all => Promise.all(all.map(async picture => {
        await picture.decode?.()
        const {width, height} = picture.getBoundingClientRect()
        return [width, height]
    }))""")


def test_first_tutorial(play):
    notebook = play(FIRST)
    assert len([size for size in drawings(notebook) if size[0] > 200 and size[1] > 50]) >= 3
    expect(notebook.outputs.filter(has_text=re.compile(r"test accuracy: 9\d\.\d%"))).to_be_visible()
    expect(notebook.outputs.locator("table", has_text="GFLOP/s").first).to_be_visible()


def test_views_of_the_compiler(play):
    notebook = play("08-graph-to-machine-code.ipynb")

    def view(magic):
        return notebook.cells.filter(has=notebook.page.locator(".cm-content", has_text=magic)).first.locator(".jp-OutputArea")

    expect(view("%%graph").get_by_role("img", name="A tensor graph in 2 kernels")).to_be_visible()
    for magic, text in {"%%schedule": "softmax", "%%passes": "peel edges", "%%profile": "GFLOP/s"}.items():
        expect(view(magic).locator("[data-mime-type='text/html']").first).to_contain_text(text)
    expect(view("%%source").get_by_text("vfmadd231ps").filter(visible=True).first).to_be_visible()
    assert len([size for size in drawings(notebook) if size[0] > 200 and size[1] > 50]) >= 2


def test_completion(open_notebook):
    notebook = open_notebook(FIRST)
    cell = notebook.type_in_new_cell("tensor.Rand(2, 2).Soft")
    notebook.page.keyboard.press("Tab")
    notebook.page.locator(".jp-Completer-item", has_text="Softmax").first.click()
    expect(cell.locator(".cm-content")).to_have_text("tensor.Rand(2, 2).Softmax")


def test_interrupt(open_notebook):
    notebook = open_notebook(FIRST)
    loop = notebook.type_in_new_cell('turns := 1; fmt.Println("looping"); for { turns++ }')
    notebook.page.keyboard.press("Control+Enter")
    expect(loop.locator(".jp-OutputArea")).to_contain_text("looping")
    notebook.page.locator(".jp-NotebookPanel-toolbar [data-command='notebook:interrupt-kernel']").first.click()
    expect(loop.locator(".jp-OutputArea")).to_contain_text("interrupt")
    notebook.wait_for_kernel()
    after = notebook.type_in_new_cell("turns > 0")
    notebook.page.keyboard.press("Control+Enter")
    expect(after.locator(".jp-OutputArea-output")).to_have_text("true")


def test_other_notebook(play, other):
    assert play(other).outputs.count() > 0
