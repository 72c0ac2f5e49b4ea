"""The alternatives: each job as a competent user writes it, with no help from fashionlab.

    python -m benchmarks.textbook JOB CSV_FOLDER OUTPUT_FOLDER DEVICE

They read and report as examples/standalone.py does, which is the default run's own alternative.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def with_scikit_learn(job: str, X: Any, y: Any, X_test: Any) -> tuple[Any, list[float], float]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier

    model = LogisticRegression() if job == "scikit" else OneVsRestClassifier(LogisticRegression())
    started = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - started
    return model.predict_proba(X_test), [], seconds


def main(job: str, data: Path, output: Path, device: str) -> None:
    files = [data / f"fashion-mnist_{split}.csv" for split in ("train", "test")]
    if job == "describe":
        for table in map(pd.read_csv, files):
            pixels = table.drop(columns="label").to_numpy(np.float32) / 255
            print(pixels.shape, pixels.min(), pixels.max(), np.bincount(table["label"]))
        return
    from examples import standalone  # which imports torch

    (X, y), (X_test, y_test) = map(standalone.read, files)
    output.mkdir(parents=True, exist_ok=True)
    if job.startswith("scikit"):
        shares, losses, seconds = with_scikit_learn(job, X, y, X_test)
    else:
        from benchmarks import textbook_torch

        shares, losses, seconds = textbook_torch.train(job, X, y, X_test, output, device)
    record: dict[str, Any] = {"times": {"train_seconds": seconds}}
    if shares is not None:
        standalone.report(output, X_test, y_test, shares, losses)
        record["metrics"] = {"accuracy": np.mean(shares.argmax(axis=1) == y_test)}
    (output / "run.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
