"""What training leaves behind for the plots and the record."""

from msgspec import Struct


class Epoch(Struct, omit_defaults=True):
    epoch: int
    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    images: int | None = None  # how many it saw, if it skipped some


class Candidate(Struct, omit_defaults=True):
    """One recipe of a sweep, at its best epoch. One that diverged has none."""

    lr: float
    weight_decay: float
    diverged: bool
    chosen: bool
    epoch: int | None = None
    loss: float | None = None
    accuracy: float | None = None
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    name: str = ""  # its place and its network, if more differs than the rate and the decay

    def __str__(self) -> str:
        settings = f"lr {self.lr:g}, decay {self.weight_decay:g}"
        return f"{self.name}, {settings}" if self.name else settings
