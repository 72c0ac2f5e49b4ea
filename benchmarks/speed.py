"""Time each job as a whole process beside its alternative, in alternating runs.

python -m benchmarks.speed [GROUP ...]    --help lists the groups and the flags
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
from itertools import count, product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks import inputs
from fashionlab.data import sources
from fashionlab.paths import IMPORT_ROOT
from fashionlab.text import table

TRAIN = "train_multiclass.py --device {device} --output {out}"
PREDICT = "-m fashionlab predict --run {runs}/fast"
TEXTBOOK = "describe sweep scikit scikit-ovr mlp tinyvgg resnet resnet-tuned".split()  # noqa: SIM905
JOBS = {
    "default": TRAIN,
    "default, cold": TRAIN,
    "sweep of six": f"{TRAIN} --lr 0.0002 0.0005 0.001 --weight-decay 0 0.0001",
    **{r: f"{TRAIN} --recipe {r}" for r in ("fast", "ovr", "mlp", "tinyvgg", "cnn", "cnn-long")},
    **{
        f"textbook {job}": f"-m benchmarks.textbook {job} {{work}}/data {{out}} {{device}}"
        for job in TEXTBOOK
    },
    "standalone": f"{IMPORT_ROOT}/examples/standalone.py {{work}}/data",
    "photos, cold": f"{TRAIN} --data {{photos}}",
    "photos, again": f"{TRAIN} --data {{photos}}",
    "three a class, cold": f"{TRAIN} --data {{work}}/three/train",
    "fine-tuning, no test": "-m benchmarks.finetune {work}/untested {out}",
    "dinov2, cold": f"{TRAIN} --data {{photos}} --features dinov2",
    "fine-tuning": "-m benchmarks.finetune {photos} {out}",
    "data_prep.py": "data_prep.py",
    "data_prep.py, cold": "data_prep.py",
    "--help": "train_multiclass.py --help",
    "compare": "-m fashionlab compare {runs}/fast {runs}/ovr",
    "report": "-m fashionlab report {runs}/fast",
    "import torch": "-c __import__('torch')",
    "predict 1": f"{PREDICT} {{photo}}",
    "predict 1,000": f"{PREDICT} {{photos}}/train",
    "predict 1 with a photo run": "-m fashionlab predict --run {few} {photo}",
    "heat map": "-c __import__('fashionlab').load_run('{few}').where_it_looked('{photo}')",
}


class Pair(NamedTuple):
    ours: str
    theirs: str | None = None
    times: int = 1  # how many runs of theirs it stands for


BASELINE = "baseline: "
RESNETS = "textbook resnet", "textbook resnet-tuned"
GROUPS = {
    "default": [Pair(ours, "standalone") for ours in ("default", "default, cold", "fast")],
    "sweep": [Pair("sweep of six", "textbook sweep")],
    "fast": [Pair("fast", "textbook scikit")],
    "ovr": [Pair("ovr", "textbook scikit-ovr")],
    "mlp": [Pair("mlp", "textbook mlp")],
    "tinyvgg": [Pair("tinyvgg", "textbook tinyvgg")],
    "data": [Pair(ours, "textbook describe") for ours in ("data_prep.py", "data_prep.py, cold")],
    "commands": [Pair("predict 1", "import torch")]
    + [Pair(ours) for ours in ("predict 1,000", "--help", "compare", "report")],
    "photos": [
        Pair("photos, cold", "fine-tuning"),
        Pair("dinov2, cold", "fine-tuning"),
        Pair("photos, again", "photos, cold"),
    ],
    "few": [
        Pair("three a class, cold", "fine-tuning, no test"),
        Pair("predict 1 with a photo run"),
        Pair("heat map"),
    ],
    "cnn": [Pair("cnn", resnet) for resnet in RESNETS],
    "cnn-long": [Pair("cnn-long", resnet, 10) for resnet in RESNETS],
}


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    training: float | None
    accuracy: float | None


def peak_memory(process: subprocess.Popen[bytes]) -> float:
    """The most resident megabytes of a process and all its descendants together."""
    peak, family = 0.0, []
    for tick in count():
        if process.returncode is not None:
            break
        with suppress(psutil.Error):
            if tick % 20 == 0:  # looking for children is slow enough to disturb the timing
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family) / 1e6)
        time.sleep(0.05)
    return peak


def measure(job: str, work: Path, photos: Path, device: str, baseline: Path | None) -> Timing:
    root, runs = IMPORT_ROOT, work / "runs"
    if baseline and job.startswith(BASELINE):
        root, runs, job = baseline, work / "baseline", job.removeprefix(BASELINE)
    out = runs / job.removesuffix(", again")
    out.mkdir(parents=True, exist_ok=True)
    cache = runs / ("cold" if job.endswith("cold") else "warm")
    shutil.rmtree(runs / "cold", ignore_errors=True)
    if "photo run" in job:  # the photograph must be new to it
        shutil.rmtree(cache / "fashionlab" / "siglip", ignore_errors=True)
    places = {"work": work, "out": out, "photos": photos, "photo": min(photos.glob("test/*/*"))}
    places |= {"runs": runs, "few": runs / "three a class, cold"}
    command = [
        sys.executable,
        *(word.format(device=device, **places) for word in JOBS[job].split()),
    ]
    variables = {
        "FASHION_DATA": str(work / "data"),
        "XDG_CACHE_HOME": str(cache),
        # Cold means our own cache. A download is no part of either side's time.
        "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
        **({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}),
        "MPLBACKEND": "Agg",
        "MPLCONFIGDIR": str(work),
        "PYTHONDONTWRITEBYTECODE": "",  # or only our side would be compiled anew each time
        "PYTHONWARNINGS": "ignore",
    }
    started = time.perf_counter()
    process = subprocess.Popen(
        command,
        cwd=out if job == "standalone" else root,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
    )
    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(peak_memory, process)
        if process.wait():
            sys.exit(f"{job} failed")
        seconds = time.perf_counter() - started
    record = json.loads((out / "run.json").read_text()) if (out / "run.json").exists() else {}
    training = record.get("times", {}).get("train_seconds")
    return Timing(seconds, watcher.result(), training, record.get("metrics", {}).get("accuracy"))


def report(pairs: list[Pair], timings: dict[str, list[Timing]]) -> None:
    def middle(job: str, field: str) -> float:
        return float(median(getattr(timing, field) or 0 for timing in timings[job]))

    rows = [["Job", "Seconds", "Range", "Training", "Accuracy", "Peak MB"]]
    for job, runs in timings.items():
        training, accuracy = middle(job, "training"), middle(job, "accuracy")
        rows.append([job, f"{middle(job, 'seconds'):.2f}"])
        rows[-1] += [f"{min(t.seconds for t in runs):.2f} to {max(t.seconds for t in runs):.2f}"]
        rows[-1] += [f"{training:.2f}" if training else "", f"{accuracy:.2%}" if accuracy else ""]
        rows[-1] += [f"{middle(job, 'megabytes'):.0f}"]
    print(f"\n{table(rows)}\n")
    for ours, theirs, times in pairs:
        if theirs is None:
            continue
        fields = [] if theirs in RESNETS else ["seconds"]
        if (
            middle(ours, "training")
            and middle(theirs, "training")
            and not theirs.startswith("fine-tuning")
        ):
            fields.append("training")
        ratios = [
            f"{times * middle(theirs, f) / middle(ours, f):.2f}x as fast ({f})" for f in fields
        ]
        memory = middle(ours, "megabytes") / middle(theirs, "megabytes")
        print(f"{ours} against {times} x {theirs}: {', '.join(ratios)}, {memory:.2f}x the memory")
    if RESNETS[0] in timings:
        print("The ResNet's 5 epochs of training are extrapolated from a few steps.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", help=f"of {', '.join(GROUPS)}; default: all but the last")
    add("--keep", type=Path, help="copy the last results of each job here")
    add("--baseline", type=Path, help="another checkout of this project, to time beside this one")
    add("--rounds", type=int, default=3)
    add("--device", default="cpu", help="for both sides, but for scikit-learn and fine-tuning")
    add("--size", choices=("sample", "full", "tenfold"), default="full")
    add("--photos", type=Path, help="train/ and test/, with JPEGs by class (default: simulated)")
    flags = parser.parse_args()
    if unknown := set(flags.groups) - set(GROUPS):
        parser.error(f"no group {unknown.pop()}")
    groups = flags.groups or list(GROUPS)[:-1]
    pairs = [pair for group in groups for pair in GROUPS[group]]
    if flags.baseline:
        pairs += [Pair(ours, BASELINE + ours) for ours in dict.fromkeys(p.ours for p in pairs)]
    timings: dict[str, list[Timing]] = {
        job: [] for pair in pairs for job in (pair.ours, pair.theirs) if job
    }
    dataset = sources.read(sources.find("sample" if flags.size == "sample" else None))
    print(dataset)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        inputs.write_csvs(work / "data", dataset, repeats=10 if flags.size == "tenfold" else 1)
        photos = flags.photos.resolve() if flags.photos else work / "simulated"
        if not flags.photos:
            inputs.write_photos(photos, dataset)
        inputs.write_few(work / "three", photos, each=3)
        shutil.copytree(photos / "train", work / "untested" / "train")
        # These warm the caches, and make runs for the commands to read.
        first = (
            ["fast"] + ["ovr"] * ("commands" in groups) + ["photos, again"] * ("photos" in groups)
        )
        for job, side in product(first, ("", BASELINE) if flags.baseline else ("",)):
            measure(side + job, work, photos, flags.device, flags.baseline)
        for number in range(1, flags.rounds + 1):
            for job, runs in timings.items():
                runs.append(measure(job, work, photos, flags.device, flags.baseline))
                print(f"round {number}: {job}, {runs[-1].seconds:.2f} s", flush=True)
                if flags.keep and (work / "runs" / job).is_dir():
                    shutil.copytree(work / "runs" / job, flags.keep / job, dirs_exist_ok=True)
    report(pairs, timings)


if __name__ == "__main__":
    main()
