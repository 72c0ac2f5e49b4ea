"""A picture as its 784 grey levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import PIXELS, SIDE, Arrays, Hashes, Images, Labels, Rows, row_hashes
from fashionlab.encoders import framing, likeness, opening
from fashionlab.encoders.encoder import Encoder, Input, Prepared
from fashionlab.errors import UserError

if TYPE_CHECKING:
    from torch import nn


@dataclass(eq=False)
class Pixels(Encoder):
    look: framing.Look = field(default_factory=framing.Look)
    class_means: Images = field(default_factory=lambda: np.zeros((0, PIXELS), np.uint8))

    column, prefix, view_shape = "pixel", "fashion", (SIDE, SIDE)
    mean, spread = 0, 255
    recipe_changes: ClassVar = {}
    unfit, ranks_unfit = "no item found", False
    covers = 14

    def describe(self) -> tuple[Input, Arrays]:
        stored = Input((PIXELS,), "float32", "pixel / 255")
        stored.background, stored.item_size = self.look.background, self.look.size
        return stored, {"class_means": self.class_means}

    def view(self, picture: Any) -> NDArray[np.uint8]:
        return framing.levels(opening.opened(picture), self.look).reshape(SIDE, SIDE)

    def layers(self) -> nn.Module:
        from torch import nn

        return nn.Flatten()

    def prepare(self, pictures: Sequence[Any]) -> Iterator[Prepared | UserError]:
        for view in opening.each(self.view, pictures):
            yield view if isinstance(view, UserError) else as_prepared(view)

    def fitted(self, rows: Rows, labels: Labels, things: Hashes | None) -> Self:
        look = self.look if self.look.are_clothes else framing.look_of(rows)
        means = likeness.class_means(rows, labels, int(labels.max()) + 1)
        return replace(self, look=look, class_means=means)

    def are_fit(self, rows: Rows) -> NDArray[np.bool_]:
        return framing.has_item(rows, may_be_noisy=not self.look.are_clothes)

    def oddity(self, rows: Images, labels: Labels | None) -> str:
        if labels is not None and labels.max() >= len(self.class_means):
            labels = None  # some are of a class that training lacked
        return likeness.oddity(rows, labels, self.class_means)


def as_prepared(view: NDArray[np.uint8]) -> Prepared:
    row = view.reshape(PIXELS)
    return Prepared(row, row_hashes(row[None])[0], view)


def things_in(rows: Rows, hashes: Hashes) -> Hashes:
    """Equal for copies and for mirror images."""
    if rows.shape[1] != PIXELS:
        return hashes
    mirrored = rows.reshape(-1, SIDE, SIDE)[:, :, ::-1]
    return np.minimum(hashes, row_hashes(np.ascontiguousarray(mirrored)))
