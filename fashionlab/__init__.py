"""What would distract from the lesson in data_prep.py and train_multiclass.py."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fashionlab.classifier import Classifier


def load_run(place: str | Path | None = None) -> "Classifier":
    """The trained model in a results folder (by default outputs/), or in a bare .pth file."""
    from fashionlab.classifier import load  # here, so that importing the package stays free

    return load(place)
