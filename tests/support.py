"""Run the product as a user does, and write the files that users bring."""

import gzip
import hashlib
import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
TRAIN, PREPARE = ROOT / "train_multiclass.py", ROOT / "data_prep.py"
HEADER = ["label", *(f"pixel{i}" for i in range(1, 785))]
TRAIN_CSV, TEST_CSV = "fashion-mnist_train.csv", "fashion-mnist_test.csv"


def run(*arguments, status=0, cwd=None, python=sys.executable, **variables):
    result = subprocess.run(
        [python, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        timeout=600,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr + result.stdout
    return result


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
