"""What would distract from the lesson in data_prep.py and train_multiclass.py."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fashionlab import plots
    from fashionlab.evaluation import evaluate
    from fashionlab.runs.loading import load_run
    from fashionlab.runs.saving import save_run

__all__ = ["evaluate", "load_run", "plots", "save_run"]

_HOMES = {"evaluate": "evaluation", "load_run": "runs.loading", "save_run": "runs.saving"}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that no command waits for a library that it never calls."""
    if name == "plots":
        return importlib.import_module("fashionlab.plots")
    if name in _HOMES:
        return getattr(importlib.import_module(f"fashionlab.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
