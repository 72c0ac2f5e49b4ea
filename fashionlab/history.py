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
    network: str = ""  # its name, if the candidates' networks differ

    def __str__(self) -> str:
        return f"{self.network} lr {self.lr:g}, decay {self.weight_decay:g}".strip()
