"""What training leaves behind for the plots and the record. What was not reported is None."""

from msgspec import Struct, field


class Epoch(Struct, omit_defaults=True):
    epoch: int  # 0 stands for the end of a loop that reported no epochs
    loss: float | None
    accuracy: float | None
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    images: int | None = None  # how many it saw, if it skipped some
    stands_for_all: bool = False  # whether the skipped ones are counted in its loss

    def line(self, epochs: int) -> str:
        line = f"Epoch [{self.epoch:02d}/{epochs}]" if self.epoch else "At the end"
        if self.loss is not None:
            line += f" Loss: {self.loss:.4f}"
            if self.validation_loss is not None:
                line += f" Accuracy: {self.accuracy:.2%}"
        if self.images:
            how = "estimated from" if self.stands_for_all else "on"
            line += f" ({how} {self.images:,} images, mostly hard ones)"
        if self.validation_loss is not None:
            line += f" | Validation loss: {self.validation_loss:.4f}"
            line += f" Accuracy: {self.validation_accuracy:.2%}"
        return line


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
    name: str = ""  # its place and its network, if more differs than what is here
    images: int | None = None  # in a sweep over their number
    validation_groups: int | None = field(default=None, name="validation_things")

    @property
    def settings(self) -> str:
        return f"{self.name}, lr {self.lr:g}, decay {self.weight_decay:g}".removeprefix(", ")

    def __str__(self) -> str:
        return f"{self.images:,} images, {self.settings}" if self.images else self.settings
