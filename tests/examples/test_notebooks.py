"""The notebooks, run in a kernel as a student runs them, with right and wrong answers."""

import ast
import gzip
import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = Path("fashionlab/data/sample")
PREINSTALLED = {"kagglehub", "matplotlib", "numpy", "pandas", "PIL", "sklearn", "torch"}

LINEAR = "def linear(X, weight, bias): return "
SOFTMAX = "def safe_softmax(scores): return "
STEPPED = "def stepped(weights, lr): return "
BEST = "def best_epoch(training, validation): return "
MINE = "torch.manual_seed(0); mine = nn.Sequential({}); fit(mine, epochs={}, lr=0.003)"
HIDDEN, LAST = "nn.Linear(784, 128)", "nn.Linear(128, 10)"
SUBCLASS = """
class Mine(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.last = nn.Linear(784, 128), nn.Linear(128, 10)

    def forward(self, x):
        return self.last(torch.relu(self.hidden(x)))

torch.manual_seed(0); mine = Mine(); fit(mine, epochs=8, lr=0.003)
"""
RIGHT = "right!"

# Each is an exercise, an answer to it, and words that its check must print.
ANSWERS = {
    "matrix product": (1, LINEAR + "X @ weight.T + bias", RIGHT),
    "einsum": (1, LINEAR + "torch.einsum('np,cp->nc', X, weight) + bias", RIGHT),
    "no bias": (1, LINEAR + "X @ weight.T", "The bias is missing"),
    "no transpose": (1, LINEAR + "X @ weight + bias", "It raised RuntimeError"),
    "transposed scores": (1, LINEAR + "weight @ X.T + bias[:, None]", "Its shape is (10, 5)"),
    "the notebook's layer": (1, LINEAR + "untrained(X)", "not the scores"),
    "no return": (1, LINEAR + "None", "should return a tensor"),
    "row maximum": (2, SOFTMAX + "softmax(scores - scores.max(1, keepdim=True).values)", RIGHT),
    "logsumexp": (2, SOFTMAX + "(scores - scores.logsumexp(1, keepdim=True)).exp()", RIGHT),
    "unchanged": (2, SOFTMAX + "softmax(scores)", "fails on large scores"),
    "row mean": (2, SOFTMAX + "softmax(scores - scores.mean(1, keepdim=True))", "far apart"),
    "row minimum": (2, SOFTMAX + "softmax(scores - scores.amin(1, keepdim=True))", "far apart"),
    "one maximum": (2, SOFTMAX + "softmax(scores - scores.max())", "one row far above another"),
    "clamped": (2, SOFTMAX + "softmax(scores.clamp(-80, 80))", "fails on large scores"),
    "downhill": (3, STEPPED + "weights.detach() - weights.grad * lr", RIGHT),
    "uphill": (3, STEPPED + "weights + lr * weights.grad", "goes uphill"),
    "no rate": (3, STEPPED + "weights - weights.grad", "At lr=0.1"),
    "fixed rate": (3, STEPPED + "weights - 0.1 * weights.grad", "At lr=0.5"),
    "in place": (3, STEPPED + "weights.sub_(lr * weights.grad)", "It raised RuntimeError"),
    "numpy's argmin": (4, BEST + "np.argmin(validation) + 1", RIGHT),
    "torch's argmin": (4, BEST + "torch.tensor(validation).argmin() + 1", RIGHT),
    "counted from 0": (4, BEST + "np.argmin(validation)", "gives 2, not 3"),
    "training loss": (4, BEST + "np.argmin(training) + 1", "gives 6, not 3"),
    "first rise": (4, BEST + "np.argmax(np.diff(validation) > 0) + 1", "gives 2, not 5"),
    "lucky guess": (4, BEST + "3", "gives 3, not 5"),
    "read off the plot": (4, BEST + "np.argmin(validation_losses) + 1", "For validation losses"),
    "subclass": (5, SUBCLASS, RIGHT),
    "dropout": (5, MINE.format(f"{HIDDEN}, nn.ReLU(), nn.Dropout(0.1), {LAST}", 8), RIGHT),
    "no ReLU": (5, MINE.format(f"{HIDDEN}, {LAST}", 8), "needs a ReLU between"),
    "ReLU first": (5, MINE.format(f"nn.ReLU(), {HIDDEN}, {LAST}", 1), "needs a ReLU between"),
    "softmax": (5, MINE.format(f"{HIDDEN}, nn.ReLU(), {LAST}, nn.Softmax(1)", 1), "nothing after"),
    "untrained": (5, MINE.format(f"{HIDDEN}, nn.ReLU(), {LAST}", 0), "Train longer"),
    "the CNN": (5, "mine = cnn", "Its linear layers are"),
    "fit's result": (5, "mine = fit(nn.Linear(784, 10), 1, 0.003)", "not a tuple"),
}


def load(name):
    return nbformat.read(ROOT / "examples" / f"{name}.ipynb", as_version=4)


def tagged(notebook, tag):
    return [at for at, cell in enumerate(notebook.cells) if tag in cell.metadata.get("tags", [])]


def execute(notebook, folder, kaggle=None):
    """Run it in `folder`. kagglehub answers with the folder `kaggle`, or cannot be imported."""
    setup = "import sys, types; sys.modules.update(fashionlab=None, kagglehub=None)"
    if kaggle:
        cached = {"zalando-research/fashionmnist/versions/4": str(kaggle)}
        setup += (
            f"; sys.modules['kagglehub'] = types.SimpleNamespace(dataset_download={cached}.get)"
        )
    notebook.cells.insert(0, new_code_cell(setup))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    del notebook.cells[0]


def printed(*cells):
    return "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", []))


def count_plots(cells):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return sum("image/png" in output.get("data", {}) for output in outputs)


def percent(text, after):
    return float(re.search(rf"{after}: +([\d.]+)%", text)[1])


def sample(prefix):
    images = gzip.decompress((ROOT / SAMPLE / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((ROOT / SAMPLE / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images[16:], np.uint8).reshape(-1, 784), np.frombuffer(
        labels[8:], np.uint8
    )


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The examples folder of a checkout that holds only the sample."""
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / SAMPLE, root / SAMPLE)
    (root / "examples").mkdir()
    return root / "examples"


@pytest.fixture(scope="module")
def kaggle(tmp_path_factory):
    """The sample, laid out as Kaggle's files are."""
    folder = tmp_path_factory.mktemp("kaggle")
    header = ",".join(["label", *(f"pixel{n}" for n in range(1, 785))])
    for split, prefix in (("train", "train"), ("test", "t10k")):
        pixels, labels = sample(prefix)
        rows = np.column_stack([labels, pixels])
        np.savetxt(
            folder / f"fashion-mnist_{split}.csv", rows, "%d", ",", header=header, comments=""
        )
    return folder


@pytest.mark.parametrize("name, more", [("lesson", set()), ("transfer_learning", {"transformers"})])
def test_it_is_clean_python_3_12_and_needs_no_install(name, more):
    notebook, imported = load(name), set()
    nbformat.validate(notebook)
    for cell in notebook.cells:
        assert not cell.get("outputs")
        if cell.cell_type == "code":
            code = cell.source.removeprefix("%matplotlib inline\n")
            for node in ast.walk(ast.parse(code, feature_version=(3, 12))):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.split(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module.split(".")[0])
    assert "torch" in imported
    assert imported - sys.stdlib_module_names <= PREINSTALLED | more


def test_each_exercise_has_a_check_then_a_folded_hint_and_solution():
    notebook = load("lesson")
    places = tagged(notebook, "exercise")
    assert len(places) == 5
    for number, at in enumerate(places, start=1):
        check, folded = notebook.cells[at + 1 : at + 3]
        assert f"check({number}, " in check.source
        assert re.findall("<details><summary>(.*)</summary>", folded.source) == ["Hint", "Solution"]


@pytest.fixture(scope="module")
def lesson(checkout):
    """The lesson run unanswered, and then each answer checked, once every model has trained."""
    notebook = load("lesson")
    cells = list(notebook.cells)
    checks = [cells[at + 1].source for at in tagged(notebook, "exercise")]
    tries = {
        name: new_code_cell(f"{answer}\n{checks[number - 1]}")
        for name, (number, answer, _) in ANSWERS.items()
    }
    notebook.cells += tries.values()
    execute(notebook, checkout)
    return cells, tries


@pytest.mark.slow
def test_unanswered_in_a_checkout_the_lesson_shows_what_it_says(lesson):
    cells, _ = lesson
    text = printed(*cells)
    assert re.findall(r"Exercise \d: (.*)", text) == ["not done yet."] * 5
    assert count_plots(cells) == 4
    assert percent(text, "before") < 30 < 80 < percent(text, "linear") < percent(text, ", CNN")
    assert percent(text, "Newly built") < 30 < percent(text, "Loaded") == percent(text, ", CNN")
    assert percent(text, "Test accuracy of the CNN") > 80


@pytest.mark.slow
@pytest.mark.parametrize("name", ANSWERS)
def test_a_check_tells_right_answers_from_wrong(name, lesson):
    number, _, words = ANSWERS[name]
    text = printed(lesson[1][name])
    assert f"Exercise {number}: {RIGHT if words == RIGHT else 'not quite.'}" in text
    assert words in text


@pytest.mark.slow
def test_on_kaggles_files_the_solutions_pass_and_the_students_network_is_tested(kaggle, tmp_path):
    notebook = load("lesson")
    for at in tagged(notebook, "exercise"):
        solution = re.search("```python\n(.*)```", notebook.cells[at + 2].source, re.DOTALL)
        notebook.cells[at].source = solution[1]
    ruined = "mine[0].weight.data.zero_()\n" + notebook.cells[-2].source
    notebook.cells.append(new_code_cell(ruined))
    execute(notebook, tmp_path, kaggle)

    text = printed(*notebook.cells[:-1])
    assert re.findall(r"Exercise \d: (.*)", text) == [RIGHT] * 5
    assert int(re.search(r"your rule picks epoch (\d+)", text)[1]) < 75  # it overfits, of 150
    assert percent(text, "Test accuracy of your network") > 80
    assert percent(printed(notebook.cells[-1]), "Test accuracy of your network") < 20


def transfer(folder=None, until=None):
    """The notebook with FOLDER set, up to the heading `until`."""
    notebook = load("transfer_learning")
    if folder:
        (at,) = tagged(notebook, "parameters")
        notebook.cells[at].source = f"FOLDER = {str(folder)!r}"
    if until:
        (at,) = [at for at, cell in enumerate(notebook.cells) if cell.source.startswith(until)]
        del notebook.cells[at:]
    return notebook


@pytest.fixture
def dinov2(monkeypatch):
    from huggingface_hub import try_to_load_from_cache

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = "\n".join(cell.source for cell in transfer().cells)
    revision = re.search(r'REVISION = "(\w+)"', code)[1]
    if not try_to_load_from_cache("facebook/dinov2-small", "model.safetensors", revision=revision):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs facebook/dinov2-small on disk"
        )


@pytest.mark.slow
def test_features_beat_pixels_on_an_untidy_folder(dinov2, tmp_path):
    random, (pixels, labels) = np.random.default_rng(0), sample("train")
    for name, label, count in (("bag", 8, 20), ("sneaker", 7, 20), ("trouser", 1, 12)):
        (tmp_path / name).mkdir()
        for n, row in enumerate(pixels[labels == label][:count]):
            # Each garment lies anywhere on a background of any colour.
            photo = Image.new("RGB", (260, 200), tuple(random.integers(90, 256, 3).tolist()))
            garment = Image.fromarray(row.reshape(28, 28)).resize((110, 110))
            photo.paste("black", tuple(random.integers(0, (150, 90)).tolist()), garment)
            photo.save(tmp_path / name / f"{n}.{('JPG', 'png', 'webp')[n % 3]}")
    (tmp_path / "__MACOSX").mkdir()
    (tmp_path / "bag" / ".DS_Store").write_text("junk")
    (tmp_path / "bag" / "cut.jpg").write_bytes((tmp_path / "bag" / "0.JPG").read_bytes()[:900])

    notebook = transfer(tmp_path)
    notebook.cells.append(new_code_cell("assert not X_train.requires_grad"))
    execute(notebook, tmp_path)
    text = printed(*notebook.cells)
    assert re.findall("Skipped (.*?):", text) == ["bag/cut.jpg"]
    assert "3 classes, 28 pictures to train on, 24 to test on" in text
    assert percent(text, "on pixels") < 70 < 85 < percent(text, "on features")
    assert count_plots(notebook.cells) == 1


@pytest.mark.slow
@pytest.mark.parametrize("in_checkout", [True, False], ids=["checkout", "kaggle"])
def test_without_a_folder_fashion_mnist_stands_in(
    in_checkout, checkout, kaggle, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = transfer(until="## 2.")
    notebook.cells.append(new_code_cell("print(folder / 'Bag' / '0.png', end='')"))
    execute(notebook, *([checkout] if in_checkout else [tmp_path, kaggle]))
    assert "10 classes, 100 pictures to train on, 100 to test on" in printed(*notebook.cells)
    pixels, labels = sample("train")
    with Image.open(printed(notebook.cells[-1])) as bag:
        np.testing.assert_array_equal(np.ravel(bag), pixels[labels == 8][0])


@pytest.mark.slow
def test_a_folder_without_classes_is_refused(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "cup.jpg")
    with pytest.raises(CellExecutionError) as refusal:
        execute(transfer(tmp_path, until="## 2."), tmp_path)
    assert "needs a folder for each of two or more classes" in refusal.value.evalue
