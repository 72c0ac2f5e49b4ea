"""Time each job as a whole process beside its alternative, in alternating runs.

python -m benchmarks.speed [GROUP ...] [--rounds N] [--size sample|full|tenfold]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks import catalogue
from data_prep import find_data
from fashionlab.console import table
from fashionlab.data import folder, sources
from fashionlab.paths import IMPORT_ROOT

TRAIN = "train_multiclass.py --device cpu --output {out}"
PREDICT = "-m fashionlab predict --run {work}/fast"
JOBS = {
    "default": TRAIN,
    "default, cold": TRAIN,
    "sweep of six": f"{TRAIN} --lr 0.0002 0.0005 0.001 --weight-decay 0 0.0001",
    **{r: f"{TRAIN} --recipe {r}" for r in ("fast", "ovr", "mlp", "tinyvgg", "cnn", "cnn-long")},
    **{
        f"textbook {job}": f"-m benchmarks.textbook {job} {{work}}/data {{out}}"
        for job in ("describe", "linear", "scikit", "scikit-ovr", "mlp", "tinyvgg", "resnet")
    },
    "data_prep.py": "data_prep.py",
    "data_prep.py, cold": "data_prep.py",
    "--help": "train_multiclass.py --help",
    "compare": "-m fashionlab compare {work}/fast {work}/ovr",
    "report": "-m fashionlab report {work}/fast",
    "import torch": "-c __import__('torch')",
    "predict 1": f"{PREDICT} {{work}}/pictures/0.jpg",
    "predict 1,000": f"{PREDICT} {{work}}/pictures",
}
# Our job, its alternative, and how many runs of the alternative it stands for.
GROUPS: dict[str, list[tuple[str, str | None, int]]] = {
    "default": [
        *((ours, "textbook linear", 1) for ours in ("default", "default, cold", "fast")),
        ("sweep of six", "textbook linear", 6),
    ],
    "fast": [("fast", "textbook scikit", 1)],
    "ovr": [("ovr", "textbook scikit-ovr", 1)],
    "mlp": [("mlp", "textbook mlp", 1)],
    "tinyvgg": [("tinyvgg", "textbook tinyvgg", 1)],
    "data": [(ours, "textbook describe", 1) for ours in ("data_prep.py", "data_prep.py, cold")],
    "commands": [("predict 1", "import torch", 1)]
    + [(ours, None, 1) for ours in ("predict 1,000", "--help", "compare", "report")],
    "cnn": [("cnn", "textbook resnet", 1)],
    "cnn-long": [("cnn-long", "textbook resnet", 4)],
}


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # with its helper process
    alone: float
    training: float | None
    accuracy: float | None


def peak_memory(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """The most resident megabytes of a process with its helpers, and of the process alone."""
    together, alone, family = 0.0, 0.0, []
    for tick in count():
        if process.returncode is not None:
            break
        with suppress(psutil.Error):
            if tick % 20 == 0:  # looking for children is slow enough to disturb the timing
                family = [parent := psutil.Process(process.pid), *parent.children()]
            sizes = [member.memory_info().rss / 1e6 for member in family] or [0]
            together, alone = max(together, sum(sizes)), max(alone, sizes[0])
        time.sleep(0.05)
    return together, alone


def measure(job: str, work: Path) -> Timing:
    out, cache = work / job, work / ("cold" if job.endswith("cold") else "warm")
    shutil.rmtree(work / "cold", ignore_errors=True)
    command = [sys.executable, *(word.format(work=work, out=out) for word in JOBS[job].split())]
    variables = {"FASHION_DATA": str(work / "data"), "XDG_CACHE_HOME": str(cache)}
    variables |= {"MPLBACKEND": "Agg", "MPLCONFIGDIR": str(work), "PYTHONWARNINGS": "ignore"}
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=IMPORT_ROOT, env=os.environ | variables, stdout=subprocess.DEVNULL
    )
    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(peak_memory, process)
        if process.wait():
            sys.exit(f"{job} failed")
        seconds = time.perf_counter() - started
    record = json.loads((out / "run.json").read_text()) if (out / "run.json").exists() else {}
    training = record.get("times", {}).get("train_seconds")
    return Timing(seconds, *watcher.result(), training, record.get("metrics", {}).get("accuracy"))


def write_inputs(work: Path, size: str, photos: Path | None) -> None:
    dataset = sources.load("sample") if size == "sample" else find_data()
    print(dataset)
    for name in ("data", "pictures"):
        (work / name).mkdir()
    header = ",".join(["label", *(f"pixel{i}" for i in range(1, 785))]) + "\n"
    copies = 10 if size == "tenfold" else 1, 1
    for name, split, times in zip(
        folder.CSV_NAMES, (dataset.train, dataset.test), copies, strict=True
    ):
        rows = np.column_stack([split.labels.astype(np.uint8), split.images])
        body = "".join(",".join(map(str, row.tolist())) + "\n" for row in rows)
        with (work / "data" / name).open("w") as file:
            file.writelines([header, *[body] * times])
    real, random = sorted(photos.rglob("*.jpg")) if photos else [], np.random.default_rng(0)
    for n, image in enumerate(dataset.test.images[:1000]):
        jpeg = (
            real[n % len(real)].read_bytes() if real else catalogue.picture(image, "white", random)
        )
        (work / "pictures" / f"{n}.jpg").write_bytes(jpeg)


def report(pairs: list[tuple[str, str | None, int]], timings: dict[str, list[Timing]]) -> None:
    def middle(job: str, field: str) -> float:
        return float(median(getattr(timing, field) or 0 for timing in timings[job]))

    rows = [["Job", "Seconds", "Range", "Training", "Accuracy", "Peak MB", "Main process"]]
    for job, runs in timings.items():
        training, accuracy = middle(job, "training"), middle(job, "accuracy")
        rows.append([job, f"{middle(job, 'seconds'):.2f}"])
        rows[-1] += [f"{min(t.seconds for t in runs):.2f} to {max(t.seconds for t in runs):.2f}"]
        rows[-1] += [f"{training:.2f}" if training else "", f"{accuracy:.2%}" if accuracy else ""]
        rows[-1] += [f"{middle(job, field):.0f}" for field in ("megabytes", "alone")]
    print(f"\n{table(rows)}\n")
    for ours, theirs, times in pairs:
        if theirs is None:
            continue
        fields = ["seconds"] * (theirs != "textbook resnet") + ["training"] * bool(
            middle(ours, "training")
        )
        ratios = [
            f"{times * middle(theirs, f) / middle(ours, f):.2f}x as fast ({f})" for f in fields
        ]
        memory = middle(ours, "megabytes") / middle(theirs, "megabytes")
        print(f"{ours} against {times} x {theirs}: {', '.join(ratios)}, {memory:.2f}x the memory")
    if "textbook resnet" in timings:
        print("The ResNet's 5 epochs of training are extrapolated from a few steps.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"of {', '.join(GROUPS)}; default: all but the last"
    )
    parser.add_argument("--keep", type=Path, help="copy the last results of each job here")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--size", choices=("sample", "full", "tenfold"), default="full")
    parser.add_argument(
        "--photos", type=Path, help="JPEGs for predict (default: made from the data)"
    )
    flags = parser.parse_args()
    if unknown := set(flags.groups) - set(GROUPS):
        parser.error(f"no group {unknown.pop()}")
    pairs = [pair for group in flags.groups or list(GROUPS)[:-1] for pair in GROUPS[group]]
    timings: dict[str, list[Timing]] = {job: [] for pair in pairs for job in pair[:2] if job}
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        write_inputs(work, flags.size, flags.photos)
        for job in ["fast"] + ["ovr"] * (
            "compare" in timings
        ):  # warms caches, and makes runs to read
            measure(job, work)
        for number in range(1, flags.rounds + 1):
            for job, runs in timings.items():
                runs.append(measure(job, work))
                print(f"round {number}: {job}, {runs[-1].seconds:.2f} s", flush=True)
                if flags.keep and (work / job).is_dir():
                    shutil.copytree(work / job, flags.keep / job, dirs_exist_ok=True)
    report(pairs, timings)


if __name__ == "__main__":
    main()
