"""Save a finished run: the weights first, then the record, the evaluation and the plots."""

import inspect
import io
import platform
import tempfile
import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fashionlab import publishing, runs, writeup
from fashionlab.classes import CLASS_NAMES, CLASSES, PIXELS
from fashionlab.console import UserError, explain, note
from fashionlab.data.dataset import Dataset, image_hashes
from fashionlab.experiments import Outcome
from fashionlab.helper import Helper
from fashionlab.models import MODELS
from fashionlab.paths import write_whole

LIBRARIES = ("numpy", "pandas", "scikit-learn", "matplotlib")


class Results:
    """One run's files on their way to `folder`. The old run there stays until `publish`."""

    def __init__(self, folder: Path, dataset: Dataset) -> None:
        self.started = time.perf_counter()
        self.folder = publishing.choose_folder(folder, dataset)
        self.dataset = dataset
        self.weights: Path | None = None
        self.failures: list[str] = []

    def __enter__(self) -> Self:
        self.helper = Helper("fashionlab.evaluation", "fashionlab.plots", "fashionlab.gallery")
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.helper.close()
        if kind and self.weights and self.weights.exists():
            note(f"The trained weights are kept in {self.weights}")

    def save_weights(self, outcome: Outcome) -> None:
        # On the CPU, so that weights trained on a GPU load on any machine.
        state = {name: value.cpu() for name, value in outcome.model.state_dict().items()}
        content = io.BytesIO()
        torch.save(state, content)
        name = MODELS[outcome.winner.recipe.model].weights_file
        try:
            self.draft = publishing.new_draft(self.folder)
            self.weights = write_whole(self.draft / name, content.getvalue())
        except OSError:  # a full disk, most likely: another one may have room
            spare = Path(tempfile.mkdtemp(prefix="fashionlab-"))
            self.weights = write_whole(spare / name, content.getvalue())
            raise

    def evaluate_and_plot(self, outcome: Outcome, scores: Tensor) -> runs.Run:
        if not scores.isfinite().all():
            raise UserError("the model's scores are not finite. Try a lower --lr.")
        model, labels = MODELS[outcome.winner.recipe.model], self.dataset.test.labels
        content = io.BytesIO()
        np.savez(
            content,
            labels=labels,
            scores=scores.numpy(),
            probabilities=model.probabilities(scores).numpy(),
            train_hashes=image_hashes(self.dataset.train.images),
        )
        write_whole(self.draft / runs.ARRAYS, content.getvalue())
        record = self._record(outcome) | {"arrays_sha256": runs.checksum(content.getvalue())}
        # Only a linear model's weights can be drawn: one for each pixel and class.
        templates = outcome.model.state_dict().get("linear.weight")
        self.failures = self.helper.call(
            writeup.write,
            runs.Run(self.draft, record),
            self.dataset.test.images,
            None if templates is None else templates.cpu().numpy(),
        )
        return runs.read(self.draft)

    def publish(self, show: bool) -> None:
        assert self.weights
        try:
            publishing.publish(self.draft, self.folder)
        except OSError as error:
            raise UserError(
                f"could not move the results in from {self.draft}: {explain(error)}"
            ) from error
        print(f"\nModel saved: {self.folder / self.weights.name}")
        print(f"Plots and {runs.EVALUATION}: {self.folder}")
        if self.failures:
            raise UserError(f"could not draw {' '.join(self.failures)} The rest is saved.")
        if show:
            from fashionlab import figures

            files = runs.read(self.folder).record["files"]
            figures.open_windows([self.folder / name for name in files if ".png" in name])

    def _record(self, outcome: Outcome) -> dict[str, Any]:
        assert self.weights
        winner, dataset, network = outcome.winner, self.dataset, outcome.model
        model = MODELS[winner.recipe.model]
        return {
            "format": runs.FORMAT,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "recipe": winner.recipe.name,
            "model": {
                "key": winner.recipe.model,
                "title": model.title,
                "parameters": sum(weights.numel() for weights in network.parameters()),
                "layers": str(network),
                "method": model.method,
                "caveat": model.caveat,
            },
            "settings": winner.recipe.settings(),
            "class_names": CLASS_NAMES,
            "input": {"shape": [PIXELS], "dtype": "float32", "scaling": "pixel / 255"},
            "data": {
                "source": dataset.source,
                "folder": str(dataset.folder),
                "release": dataset.release,
                "is_sample": dataset.is_sample,
                "fingerprint": dataset.fingerprint,
                "test_fingerprint": dataset.test.fingerprint,
                "train_counts": np.bincount(dataset.train.labels, minlength=CLASSES).tolist(),
                "test_counts": np.bincount(dataset.test.labels, minlength=CLASSES).tolist(),
                "validation_images": len(winner.held_out[1]) if winner.held_out else 0,
            },
            "weights": {
                "file": self.weights.name,
                "sha256": runs.checksum(self.weights.read_bytes()),
            },
            "history": winner.history,
            "best_epoch": winner.best_epoch,
            "sweep": [
                trial.summary() | {"chosen": trial is winner}
                for trial in outcome.trials
                if len(outcome.trials) > 1
            ],
            "times": {
                "train_seconds": outcome.seconds,
                "train_and_test_seconds": time.perf_counter() - self.started,
            },
            "device": next(network.parameters()).device.type,
            "versions": {"python": platform.python_version(), "torch": str(torch.__version__)}
            | {name: version(name) for name in LIBRARIES},
            "loop": inspect.getsource(outcome.train),
        }
