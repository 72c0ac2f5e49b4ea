"""The alternatives: each job as a competent user writes it, with no help from fashionlab.

    python -m benchmarks.textbook JOB CSV_FOLDER OUTPUT_FOLDER DEVICE

Each job imports only the libraries it uses, so that none is charged for another's.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

NAMES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot".split(",")  # noqa: SIM905


def read(path: Path) -> tuple[Any, Any]:
    table = pd.read_csv(path)
    X, y = table.drop(columns="label").to_numpy(np.float32), table["label"].to_numpy()
    if X.shape[1] != 784 or not 0 <= X.min() <= X.max() <= 255 or not np.isin(y, range(10)).all():
        raise ValueError(f"{path} is not Fashion-MNIST")
    return X / 255, y


def with_scikit_learn(job: str, X: Any, y: Any, X_test: Any) -> tuple[Any, list[float], float]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier

    model = LogisticRegression() if job == "scikit" else OneVsRestClassifier(LogisticRegression())
    started = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - started
    return model.predict_proba(X_test), [], seconds


def write_outputs(output: Path, images: Any, y: Any, shares: Any, losses: list[float]) -> None:
    import matplotlib.pyplot as plt
    import seaborn
    from sklearn import metrics

    def finish(name: str) -> None:
        plt.tight_layout()
        plt.savefig(output / name, dpi=150)
        plt.close()

    guesses = shares.argmax(axis=1)
    report = metrics.classification_report(y, guesses, target_names=NAMES)
    (output / "evaluation.txt").write_text(
        f"Test accuracy: {np.mean(guesses == y):.4f}\n\n{report}"
    )
    if losses:
        plt.subplots(figsize=(8, 5))[1].plot(losses, "o-")
        finish("training_loss.png")
    plt.figure(figsize=(12, 10))
    counts = pd.DataFrame(metrics.confusion_matrix(y, guesses), NAMES, NAMES)
    seaborn.heatmap(counts, annot=True, fmt="d")
    finish("confusion_matrix.png")
    chart = plt.subplots(figsize=(10, 8))[1]
    for label, name in enumerate(NAMES):
        metrics.RocCurveDisplay.from_predictions(y == label, shares[:, label], name=name, ax=chart)
    finish("roc_curves.png")
    for row, chart in enumerate(plt.subplots(3, 3, figsize=(10, 9))[1].flat):
        chart.imshow(images[row].reshape(28, 28), cmap="gray")
        chart.set_title(f"{NAMES[guesses[row]]} ({NAMES[y[row]]})")
        chart.set_axis_off()
    finish("predictions.png")


def main(job: str, data: Path, output: Path, device: str) -> None:
    (X, y), (X_test, y_test) = (read(data / f"fashion-mnist_{s}.csv") for s in ("train", "test"))
    if job == "describe":
        print(X.shape, X_test.shape, X.min(), X.max(), np.bincount(y))
        return
    output.mkdir(parents=True, exist_ok=True)
    if job.startswith("scikit"):
        shares, losses, seconds = with_scikit_learn(job, X, y, X_test)
    else:
        from benchmarks import textbook_torch

        shares, losses, seconds = textbook_torch.train(job, X, y, X_test, output, device)
    record: dict[str, Any] = {"times": {"train_seconds": seconds}}
    if shares is not None:
        write_outputs(output, X_test, y_test, shares, losses)
        record["metrics"] = {"accuracy": np.mean(shares.argmax(axis=1) == y_test)}
    (output / "run.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
