"""The manual's snippets and the notebook, run as printed."""

import re
import shutil

import nbclient
import nbformat
import pytest
from PIL import Image
from support import ROOT, block, process

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_loader_needs_only_torch(trained):
    blocked = "import sys; sys.modules.update(fashionlab=None, data_prep=None)\n"
    code = blocked + block("README.md", "load_state_dict")
    assert process("-c", code, cwd=trained.parent).stdout == "Trouser\n"


def test_predicting_from_python(trained, sample, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained, "outputs")
    Image.fromarray(255 - sample.test.images[2].reshape(28, 28)).save("photo.jpg")
    exec(block("docs/predicting.md", ".predict("), {})
    assert capsys.readouterr().out.startswith("Trouser 0.9")
    exec(block("docs/predicting.md", "heat_map"), {})
    assert Image.open("looked.png").width > 500


ANSWERS = [
    "my_scores = X_train[:5] @ model.weight.T + model.bias",
    "def safe_softmax(scores): return softmax(scores - scores.amax(dim=1, keepdim=True))",
    "def stepped(weights, lr): return weights - lr * weights.grad",
    "best_epoch = validation_losses.index(min(validation_losses)) + 1",
    "mine = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)); fit(mine, 9, 0.001)",
]
WRONG = [
    "my_scores = X_train[:5] @ model.weight.T",
    "safe_softmax = softmax",
    "def stepped(weights, lr): return weights + lr * weights.grad",
    "best_epoch = 40",
    "mine = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))",
]


@pytest.mark.slow
def test_the_notebook_runs_shows_its_plots_and_marks_its_exercises(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "examples" / "lesson.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    places = [at for at, cell in enumerate(notebook.cells) if cell.metadata.get("tags")]
    for at, *answers in reversed(list(zip(places, WRONG, ANSWERS, strict=True))):
        checked = [f"{answer}\n{notebook.cells[at + 1].source}" for answer in answers]
        notebook.cells[at + 2 : at + 2] = map(nbformat.v4.new_code_cell, checked)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 5
    marks = re.findall(r"Exercise \d: (\w+ ?\w+)", "".join(o.get("text", "") for o in outputs))
    assert marks == ["not done", "not quite", "right"] * 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text("utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
