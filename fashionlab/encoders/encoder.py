"""All that the rest of the package may ask about a row. Only an encoder knows what is in one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fashionlab.arrays import Arrays, Hashes, Images, Labels, Rows
from fashionlab.errors import UserError

if TYPE_CHECKING:
    from torch import nn

type Background = Literal["dark", "light", "none"]


class Input(Struct):
    """An encoder, as run.json describes it."""

    shape: tuple[int]
    dtype: str
    scaling: str
    features: str = ""  # the network that made them; empty for pixels
    stranger_below: float | None = None
    background: Background = "dark"
    item_size: int = 28


class Prepared(NamedTuple):
    row: NDArray[Any]
    content_hash: np.uint64  # the same picture always gets the same number
    thumbnail: NDArray[np.uint8]


class Encoder(ABC):
    column: ClassVar[str]  # what each number in a row is
    view_shape: tuple[int, ...]
    prefix: str  # of the weights' file
    mean: Any
    std: Any
    recipe_changes: ClassVar[dict[str, Any]]  # what training on such rows needs
    rejection: ClassVar[str]  # what a picture is called that is not fit to classify
    ranks_rejected: ClassVar[bool]  # whether its likeliest class is still worth knowing
    occlusion_steps: ClassVar[int]  # steps across a heat map

    def scale(self, rows: Rows) -> NDArray[np.float32]:
        """Rows as a model takes them."""
        X: NDArray[np.float32] = np.divide(rows, self.std, dtype=np.float32)
        if np.any(self.mean):
            X -= self.mean / self.std
        return X

    def mean_and_std(self, rows: Rows) -> tuple[Any, Any]:
        """The `mean` and the `spread` that it would scale by, if these were its training rows."""
        return self.mean, self.std

    @abstractmethod
    def view(self, picture: Any) -> NDArray[np.uint8]:
        """What the model is shown of a path, a Pillow image or an array."""

    @abstractmethod
    def layers(self) -> nn.Module:
        """From a batch of views to their rows."""

    @abstractmethod
    def prepare(self, pictures: Sequence[Any]) -> Iterator[Prepared | UserError]:
        """Each picture's row, or why it has none."""

    @abstractmethod
    def fitted(self, rows: Rows, labels: Labels, groups: Hashes | None) -> Self:
        """One that knows these training rows, and so can scale and judge others."""

    @abstractmethod
    def in_distribution(self, rows: Rows) -> NDArray[np.bool_]:
        """Whether each is like enough to the training rows to be given a class."""

    @abstractmethod
    def describe(self) -> tuple[Input, Arrays]:
        """What a run must store to make this encoder again."""

    def groups(self, prepared: list[Prepared]) -> Hashes | None:
        """A number for each picture that its copies share, unless equal rows tell well enough."""
        return None

    def are_duplicates(self, rows: Rows) -> NDArray[np.bool_]:
        """Whether each is a training picture that is known by another number."""
        return np.zeros(len(rows), bool)

    def transformation(self, rows: Images, labels: Labels | None) -> str:
        """How they were turned or inverted, beside the training rows, if that is plain."""
        return ""
