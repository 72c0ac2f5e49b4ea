"""What training leaves behind for the plots and the record. What was not reported is None."""

import math
from typing import Any

from msgspec import Struct, field


class Epoch(Struct, omit_defaults=True):
    epoch: int  # 0 stands for the end of a loop that reported no epochs
    loss: float | None
    accuracy: float | None
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    images: int | None = None  # how many it saw, if it skipped learned ones
    stands_for_all: bool = False  # in runs of 0.3: whether its loss allows for the skipped ones

    def line(self, epochs: int) -> str:
        line = f"Epoch [{self.epoch:02d}/{epochs}]" if self.epoch else "At the end"
        if self.loss is not None:
            line += f" Loss: {self.loss:.4f}"
            if self.validation_loss is not None:
                line += f" Accuracy: {self.accuracy:.2%}"
        if self.images:
            line += f" (on {self.images:,} images, unseen and hard ones first)"
        if self.validation_loss is not None:
            line += f" | Validation loss: {self.validation_loss:.4f}"
            line += f" Accuracy: {self.validation_accuracy:.2%}"
        return line


class OptimizerFacts(Struct):
    """An optimizer's parameter groups, as they were when the log was first handed it."""

    name: str
    groups: list[dict[str, Any]]

    @classmethod
    def of(cls, optimizer: Any) -> OptimizerFacts:
        groups = [
            {key: plain(value) for key, value in group.items() if not key.startswith("param")}
            for group in optimizer.param_groups
        ]
        return cls(type(optimizer).__name__, groups)

    def __str__(self) -> str:
        groups = [
            ", ".join(
                f"{key}={short(value)}" for key, value in group.items() if value or key == "lr"
            )
            for group in self.groups
        ]
        return f"{self.name}({'; '.join(groups)})"


def plain(value: Any) -> Any:
    """A setting as JSON can hold it. A function, a module or any other object gives its name."""
    if hasattr(value, "tolist"):  # a tensor, or one of NumPy's numbers
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, int | float | str):
        return value
    value = getattr(value, "func", value)  # a partial's function
    return getattr(value, "__name__", type(value).__name__)


def short(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(short, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


class Candidate(Struct, omit_defaults=True):
    """One recipe of a sweep, at its best epoch. One that diverged has none."""

    lr: float  # these two are its optimizer's, if the log was handed that
    weight_decay: float
    diverged: bool
    chosen: bool
    epoch: int | None = None
    loss: float | None = None
    accuracy: float | None = None
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    name: str = ""  # in runs of 0.3: its place and its network
    images: int | None = None  # in a sweep over their number
    validation_groups: int | None = field(default=None, name="validation_things")
    differences: str = ""  # from the other candidates, but for the number of images
    history: list[Epoch] = field(default_factory=list)

    @property
    def settings(self) -> str:
        usual = f"{self.name}, lr {self.lr:g}, decay {self.weight_decay:g}".removeprefix(", ")
        return self.differences or usual

    def __str__(self) -> str:
        return f"{self.images:,} images, {self.settings}" if self.images else self.settings
