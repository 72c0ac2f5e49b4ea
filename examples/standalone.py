"""Softmax regression on Fashion-MNIST in one file, to copy into a project of your own.

pip install torch pandas scikit-learn seaborn kagglehub
python standalone.py          downloads the data from Kaggle
python standalone.py FOLDER   reads Kaggle's two CSV files from FOLDER
"""

import argparse
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from numpy.typing import NDArray
from sklearn import metrics
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

SEED = 42
BATCH_SIZE = 64
LEARNING_RATE = 0.0005
WEIGHT_DECAY = 0.0001
EPOCHS = 40

DATASET = "zalando-research/fashionmnist/versions/4"  # with a version, a cached copy works offline
FILES = ["fashion-mnist_train.csv", "fashion-mnist_test.csv"]
CLASS_NAMES = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"]
CLASS_NAMES += ["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]

type Floats = NDArray[np.float32]
type Labels = NDArray[np.int64]


def read(path: Path) -> tuple[Floats, Labels]:
    """A row of pixels from 0 to 1 for each image, and the labels."""
    table = pd.read_csv(path)
    # pandas stores columns together, and batches are made of rows.
    pixels = np.ascontiguousarray(table.drop(columns="label"), dtype=np.float32)
    return pixels / np.float32(255), np.array(table["label"], dtype=np.int64)


def train(X: Tensor, y: Tensor, device: torch.device | str) -> tuple[nn.Module, list[float]]:
    """The trained model, and the mean loss of each epoch."""
    torch.manual_seed(SEED)
    model = nn.Sequential(OrderedDict(linear=nn.Linear(28 * 28, len(CLASS_NAMES)))).to(device)
    loader = DataLoader(TensorDataset(X, y), batch_size=BATCH_SIZE, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    cross_entropy = nn.CrossEntropyLoss()  # applies log-softmax, so the model returns raw scores

    losses = []
    for epoch in range(1, EPOCHS + 1):
        total = 0.0
        for X_batch, y_batch in loader:
            optimizer.zero_grad()
            loss = cross_entropy(model(X_batch.to(device)), y_batch.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item() * len(X_batch)  # weighted: an epoch's last batch is smaller
        losses.append(total / len(X))
        print(f"Epoch [{epoch:02}/{EPOCHS}] Loss: {losses[-1]:.4f}")
    return model, losses


def report(
    output: Path, X_test: Floats, y_test: Labels, probabilities: Floats, losses: Sequence[float]
) -> None:
    """Write evaluation.txt and the plots."""
    output.mkdir(parents=True, exist_ok=True)
    predictions = probabilities.argmax(axis=1)
    accuracy = metrics.accuracy_score(y_test, predictions)
    table = metrics.classification_report(y_test, predictions, target_names=CLASS_NAMES)
    (output / "evaluation.txt").write_text(f"Test accuracy: {accuracy:.4f}\n\n{table}", "utf-8")

    if losses:
        _, ax = plt.subplots(figsize=(7, 4), layout="constrained")
        ax.plot(range(1, len(losses) + 1), losses, marker=".")
        ax.set(title="Is the training loss still falling?", xlabel="Epoch", ylabel="Cross-entropy")
        plt.savefig(output / "training_loss.png")

    _, ax = plt.subplots(figsize=(8, 7), layout="constrained")
    matrix = metrics.confusion_matrix(y_test, predictions)
    sns.heatmap(pd.DataFrame(matrix, CLASS_NAMES, CLASS_NAMES), annot=True, fmt="d", cmap="Blues")
    ax.set(title="Which classes are confused?", xlabel="Predicted", ylabel="Actual")
    plt.xticks(rotation=45, ha="right")
    plt.yticks(rotation=0)
    plt.savefig(output / "confusion_matrix.png")

    _, ax = plt.subplots(figsize=(7, 6), layout="constrained")
    for label, name in enumerate(CLASS_NAMES):
        fpr, tpr, _ = metrics.roc_curve(y_test == label, probabilities[:, label])
        style = ["-", "--", "-.", ":"][label % 4]
        ax.plot(fpr, tpr, style, label=f"{name} (AUC {metrics.auc(fpr, tpr):.3f})")
    ax.set_title("How well is each class told from the rest?")
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    ax.legend(loc="lower right")
    plt.savefig(output / "roc_curves.png")

    figure, axes = plt.subplots(3, 6, figsize=(10, 6.5), layout="constrained")
    figure.suptitle("What does it predict for the first test images?")
    for ax, image, actual, predicted in zip(axes.flat, X_test, y_test, predictions, strict=False):
        verdict = "right" if predicted == actual else f"actually {CLASS_NAMES[actual]}"
        ax.imshow(image.reshape(28, 28), cmap="gray")
        ax.set_title(f"{CLASS_NAMES[predicted]}\n{verdict}", size=10)
        ax.set_axis_off()
    plt.savefig(output / "predictions.png")
    plt.close("all")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train softmax regression on Fashion-MNIST.")
    parser.add_argument("folder", nargs="?", type=Path, help="holds the CSVs (default: download)")
    folder = parser.parse_args().folder
    if folder is None:
        import kagglehub

        folder = Path(kagglehub.dataset_download(DATASET))
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        parser.error(f"{folder} has no {missing[0]}. Name the folder with Kaggle's two CSV files.")
    (X_train, y_train), (X_test, y_test) = (read(folder / name) for name in FILES)

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model, losses = train(torch.from_numpy(X_train), torch.from_numpy(y_train), device)

    model.cpu().eval()  # weights saved from the CPU load on any machine
    with torch.no_grad():
        probabilities = model(torch.from_numpy(X_test)).softmax(dim=1).numpy()

    output = Path("standalone_outputs")
    report(output, X_test, y_test, probabilities, losses)
    torch.save(model.state_dict(), output / "fashion_logistic_model.pth")
    print((output / "evaluation.txt").read_text("utf-8"))
    print(f"Weights, plots and evaluation.txt: {output}")


if __name__ == "__main__":
    main()
