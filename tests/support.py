"""Run the product as a user does, and write the files that users bring."""

import contextlib
import gzip
import hashlib
import io
import json
import os
import re
import runpy
import shutil
import struct
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits

from benchmarks import catalogue
from fashionlab import plots
from fashionlab.data import checks, reading, sources
from fashionlab.encoders.features import Features
from fashionlab.plots import style

ROOT = Path(__file__).resolve().parent.parent
TRAIN, PREPARE = ROOT / "train_multiclass.py", ROOT / "data_prep.py"
HEADER = ["label", *(f"pixel{i}" for i in range(1, 785))]
TRAIN_CSV, TEST_CSV = "fashion-mnist_train.csv", "fashion-mnist_test.csv"
KINDS = {"bag": 8, "sneaker": 7, "trouser": 1}
RUN_PLOTS = set(plots.__all__) - {"classes", "heat_map", "training_rows"}


@contextlib.contextmanager
def blank_plots():
    """A run's plots take most of its time, so they are drawn only for tests that ask."""
    real = style.rendered

    def rendered(figure, *more):
        return figure.encode() if isinstance(figure, str) else real(figure, *more)

    stand_ins = {name: lambda *data, name=name: f"{name} {uuid.uuid4()}" for name in RUN_PLOTS}
    with mock.patch.multiple(plots, **stand_ins), mock.patch.object(style, "rendered", rendered):
        yield


def run(*arguments, status=0, cwd=None, drawn=False, **variables):
    """A script, or `-m fashionlab`, in this process as %run does it, which saves loading torch."""
    words = list(map(str, arguments))
    is_module = words[0] == "-m"
    result = SimpleNamespace(stdout=io.StringIO(), stderr=io.StringIO(), returncode=0)
    with (
        mock.patch.object(sys, "argv", words[is_module:]),
        mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()}),
        contextlib.chdir(cwd or "."),
        contextlib.nullcontext() if drawn else blank_plots(),
        contextlib.redirect_stdout(result.stdout),
        contextlib.redirect_stderr(result.stderr),
    ):
        try:
            (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
        except SystemExit as stop:
            result.returncode = stop.code
    result.stdout, result.stderr = result.stdout.getvalue(), result.stderr.getvalue()
    assert result.returncode == status, result.stderr + result.stdout
    return result


def process(*arguments, status=0, cwd=None, **variables):
    """Python in a process of its own, for what depends on a fresh start."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        timeout=600,
    )
    assert not re.search("Traceback|nanobind", result.stderr), result.stderr
    assert result.returncode == status, result.stderr + result.stdout
    return result


def imported(result):
    """The top-level modules of a process that was started with -X importtime."""
    return set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))


def fashionlab(*arguments, **options):
    return run("-m", "fashionlab", *arguments, **options)


def refusal(*arguments, **options):
    """The one error line of a command that must fail."""
    lines = run(*arguments, status=1, **options).stderr.splitlines()
    (error,) = [line for line in lines if line.startswith("error: ")]
    return error


def patched(setup, script=TRAIN):
    """Arguments that run a script after some code has set the scene."""
    return "-c", f"{setup}\nimport runpy; runpy.run_path({str(script)!r}, run_name='__main__')"


def edited(script, folder, *changes):
    """A copy of a script in which each old text is replaced by the new one after it."""
    code = script.read_text("utf-8")
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert code.count(old) == 1, old
        code = code.replace(old, new)
    (folder / script.name).write_text(code, "utf-8")
    return folder / script.name


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def block(page, containing, language="python"):
    (found,) = [code for code in blocks(page, language) if containing in code]
    return found


def read(place):
    return checks.check(reading.read(place, Features()))


def dataset_of(source, features="siglip"):
    with mock.patch.dict(os.environ, FASHION_DATA=""):  # None means that no source was named
        return checks.check(sources.read(sources.find(source), features))


def without_code(page):
    return page.partition("<h2>The code that trained it")[0]


def save(path, row):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(row.reshape(28, 28)).save(path, "png")


def write_digits(folder, rows, inverted=False):
    images, labels = digits(300)
    for row in rows:
        save(folder / f"{labels[row]}/{row}.png", 255 - images[row] if inverted else images[row])
    return folder


def changed(script, folder, containing):
    """The script with one of the manual's diffs applied."""
    code = script.read_text("utf-8")
    for hunk in block("docs/change-it-yourself.md", containing, "diff").split("\n\n"):
        lines = hunk.splitlines()
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] != sign) for sign in "+-")
        assert code.count(old) == 1, old
        code = code.replace(old, new)
    (folder / script.name).write_text(code, "utf-8")
    return folder / script.name


def write_photos(folder, sample, each, start=0):
    random = np.random.default_rng(0)
    for name, label in KINDS.items():
        (folder / name).mkdir(parents=True)
        for n, image in enumerate(sample.train.images[sample.train.labels == label][start:][:each]):
            (folder / name / f"{n}.jpg").write_bytes(catalogue.picture(image, "tinted", random))
    return folder


def tensors(split, rows=None):
    return torch.tensor(split.images[:rows]) / 255, torch.tensor(split.labels[:rows])


def probabilities_of(classifier, pictures):
    names = classifier.classes.names
    return [[each.probabilities[name] for name in names] for each in classifier.predict(pictures)]


def assert_repeats_its_test(classifier, pictures, atol=1e-4):
    saved = np.load(classifier.weights.parent / "run.npz")["probabilities"]
    np.testing.assert_allclose(probabilities_of(classifier, pictures), saved, atol=atol)


def digits(count=600):
    """scikit-learn's handwritten digits, enlarged to 28x28."""
    small = load_digits()
    images = [
        Image.fromarray(np.uint8(image * 15.9)).resize((28, 28), Image.Resampling.BILINEAR)
        for image in small.images[:count]
    ]
    return np.array(images).reshape(-1, 784), small.target[:count]


def write_pair(folder, images, labels, cut):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("train.csv", slice(cut)), ("test.csv", slice(cut, None))):
        (folder / name).write_text(text(cells(images[rows], np.asarray(labels)[rows])), "utf-8")
    return folder


def checkout(folder):
    """A copy of the project, for commands that write to its outputs/."""
    ignore = shutil.ignore_patterns(".*", "__pycache__", "outputs", "*.egg-info", "build", "tests")
    return Path(shutil.copytree(ROOT, folder, ignore=ignore))


def record(folder):
    return json.loads((folder / "run.json").read_text())


def snapshot(folder):
    files = (path for path in folder.iterdir() if path.is_file())
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def cells(images, labels):
    rows = zip(labels.tolist(), images.tolist(), strict=True)
    return [list(HEADER)] + [[str(label), *map(str, pixels)] for label, pixels in rows]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def write_csvs(folder, dataset, train=slice(300), test=slice(100)):
    folder.mkdir(parents=True, exist_ok=True)
    for name, split, rows in ((TRAIN_CSV, dataset.train, train), (TEST_CSV, dataset.test, test)):
        (folder / name).write_text(text(cells(split.images[rows], split.labels[rows])))
    return folder


def idx_bytes(array):
    header = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx(folder, dataset, packed=False):
    folder.mkdir(parents=True, exist_ok=True)
    for prefix, split in (("train", dataset.train), ("t10k", dataset.test)):
        arrays = {
            "images-idx3": split.images[:50].reshape(-1, 28, 28),
            "labels-idx1": split.labels[:50],
        }
        for kind, array in arrays.items():
            content = gzip.compress(idx_bytes(array)) if packed else idx_bytes(array)
            (folder / f"{prefix}-{kind}-ubyte{'.gz' * packed}").write_bytes(content)
    return folder
