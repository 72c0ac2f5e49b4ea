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

NO_ITEM = "no item found"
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
    resizes_once: bool = False  # runs before 0.4 first shrank a photograph to 448 pixels
    has_blanks: bool = False  # whether blank photographs were among those that it learned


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
    rejection: ClassVar[str]  # what is said of a picture that is out of distribution
    ranks_rejected: ClassVar[bool]  # whether its likeliest class is still worth knowing
    occlusion_steps: ClassVar[int]  # steps across a heat map

    def scale(self, rows: Rows) -> NDArray[np.float32]:
        """Rows as a model takes them."""
        X: NDArray[np.float32] = np.divide(rows, self.std, dtype=np.float32)
        if np.any(self.mean):
            X -= self.mean / self.std
        return X

    def standardising(self, rows: Rows, groups: Hashes) -> Self:
        """One with the `mean` and `std` that it would have if these were its training rows."""
        return self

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
        """Whether each is close enough to the training rows to be given a class."""

    @abstractmethod
    def describe(self) -> tuple[Input, Arrays]:
        """What a run must store to make this encoder again."""

    @abstractmethod
    def groups(self, prepared: list[Prepared], has_test_set: bool) -> Hashes:
        """A number for each picture, which its copies share."""

    @abstractmethod
    def suited_to(self, prepared: list[Prepared], are_clothes: bool) -> Self:
        """One that knows what kind of pictures it is given."""

    def first_weights(
        self, class_names: list[str], X: Rows, labels: Labels, groups: Hashes
    ) -> NDArray[np.float32] | None:
        """For a linear layer on these scaled rows, if it knows better than random ones."""
        return None

    def is_blank(self, prepared: Prepared) -> bool:
        """For an encoder whose rows cannot tell."""
        return False

    def are_duplicates(self, rows: Rows) -> NDArray[np.bool_]:
        """Whether each is a training picture that was saved again, and so has another hash."""
        return np.zeros(len(rows), bool)

    def transformation(self, rows: Images, labels: Labels | None) -> str:
        """How they were turned or inverted, beside the training rows, if that is plain."""
        return ""
