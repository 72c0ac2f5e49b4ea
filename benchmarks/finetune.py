"""The alternative for photographs: fine-tune a pretrained ResNet-18 for four epochs at 224 pixels.

    python -m benchmarks.finetune PHOTO_FOLDER OUTPUT_FOLDER

With no test/ in the folder, it only trains. It is given every ordinary advantage: pictures decoded
once and on every core, channels last, and bfloat16 where fashionlab would use it.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn, optim
from transformers import ResNetForImageClassification

from fashionlab.devices import has_bfloat16

NETWORK, SIZE, EPOCHS, BATCH_SIZE = "microsoft/resnet-18", 224, 4, 32
BODY_RATE, HEAD_RATE = 2e-4, 5e-3  # the best of three on held-out training photographs
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def decode(file: Path) -> Tensor:
    with Image.open(file) as image:
        image.draft("RGB", (SIZE, SIZE))
        return torch.from_numpy(np.array(image.convert("RGB").resize((SIZE, SIZE))))


def read(folder: Path, names: list[str]) -> tuple[Tensor, Tensor]:
    files = sorted(folder.glob("*/*.jpg"))
    with ThreadPoolExecutor() as pool:
        pictures = torch.stack(list(pool.map(decode, files)))
    return pictures, torch.tensor([names.index(file.parent.name) for file in files])


def scores_of(model: nn.Module, pictures: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(pictures.device)):
        scores: Tensor = model(((pictures / 255 - MEAN) / STD).permute(0, 3, 1, 2)).logits
    return scores.float()


def main(data: Path, output: Path) -> None:
    names = sorted(folder.name for folder in (data / "train").iterdir())
    X, y = read(data / "train", names)
    torch.manual_seed(42)
    model = ResNetForImageClassification.from_pretrained(NETWORK)
    model.classifier[1] = nn.Linear(512, len(names))
    model.to(memory_format=torch.channels_last)
    groups = [{"params": model.resnet.parameters()}, {"params": model.classifier.parameters()}]
    optimizer = optim.AdamW(groups, fused=True)
    steps = EPOCHS * len(y.split(BATCH_SIZE))
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, [BODY_RATE, HEAD_RATE], steps)

    started = time.perf_counter()
    model.train()
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(y)).split(BATCH_SIZE):
            mirrored = torch.rand(len(rows), 1, 1, 1) < 0.5
            scores = scores_of(model, torch.where(mirrored, X[rows].flip(2), X[rows]))
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, y[rows]).backward()
            optimizer.step()
            schedule.step()
    seconds = time.perf_counter() - started

    output.mkdir(parents=True, exist_ok=True)
    torch.save(model.eval().state_dict(), output / "model.pth")
    record = {"times": {"train_seconds": seconds}}
    if (data / "test").exists():
        X_test, y_test = read(data / "test", names)
        with torch.inference_mode():
            scores = torch.cat([scores_of(model, batch) for batch in X_test.split(BATCH_SIZE)])
        record["metrics"] = {"accuracy": (scores.argmax(dim=1) == y_test).float().mean().item()}
    (output / "run.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
