"""A picture as its 784 grey levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import (
    PIXELS,
    SIDE,
    Arrays,
    Hashes,
    Images,
    Labels,
    Rows,
    lowest_hashes,
    row_hashes,
)
from fashionlab.encoders import framing, opening, similarity
from fashionlab.encoders.encoder import NO_ITEM, Encoder, Input, Prepared
from fashionlab.errors import UserError

if TYPE_CHECKING:
    from torch import nn


@dataclass(eq=False)
class Pixels(Encoder):
    style: framing.ImageStyle = field(default_factory=framing.ImageStyle)
    class_means: Images = field(default_factory=lambda: np.zeros((0, PIXELS), np.uint8))

    column, prefix, view_shape = "pixel", "fashion", (SIDE, SIDE)
    mean, std = 0, 255
    recipe_changes: ClassVar = {}
    rejection, ranks_rejected = NO_ITEM, False
    occlusion_steps = 14

    def describe(self) -> tuple[Input, Arrays]:
        stored = Input((PIXELS,), "float32", "pixel / 255")
        stored.background, stored.item_size = self.style.background, self.style.size
        return stored, {"class_means": self.class_means}

    def view(self, picture: Any) -> NDArray[np.uint8]:
        return framing.levels(opening.opened(picture), self.style).reshape(SIDE, SIDE)

    def layers(self) -> nn.Module:
        from torch import nn

        return nn.Flatten()

    def prepare(self, pictures: Sequence[Any]) -> Iterator[Prepared | UserError]:
        for view in opening.each(self.view, pictures):
            yield view if isinstance(view, UserError) else as_prepared(view)

    def groups(self, prepared: list[Prepared], has_test_set: bool) -> Hashes:
        rows, hashes, _ = map(np.array, zip(*prepared, strict=True))
        return groups_in(rows, hashes)

    def suited_to(self, prepared: list[Prepared], are_clothes: bool) -> Self:
        return replace(self, style=framing.ImageStyle(are_clothes))

    def fitted(self, rows: Rows, labels: Labels, groups: Hashes | None) -> Self:
        style = self.style if self.style.are_clothes else framing.style_of(rows)
        means = similarity.class_means(rows, labels, int(labels.max()) + 1)
        return replace(self, style=style, class_means=means)

    def in_distribution(self, rows: Rows) -> NDArray[np.bool_]:
        return framing.has_item(rows, may_be_noisy=not self.style.are_clothes)

    def transformation(self, rows: Images, labels: Labels | None) -> str:
        if labels is not None and labels.max() >= len(self.class_means):
            labels = None  # some are of a class that training lacked
        return similarity.transformation(rows, labels, self.class_means)


def as_prepared(view: NDArray[np.uint8]) -> Prepared:
    row = view.reshape(PIXELS)
    return Prepared(row, row_hashes(row[None])[0], view)


def groups_in(rows: Rows, hashes: Hashes) -> Hashes:
    """Equal for copies, also when they are mirrored or turned by right angles."""
    if rows.shape[1] != PIXELS:
        return hashes
    square = np.arange(PIXELS).reshape(SIDE, SIDE)
    orders = [np.rot90(each, turns).ravel() for each in (square, square.T) for turns in range(4)]
    # Of an image's eight views, hash the one with the lowest product with some fixed noise.
    noise = np.random.default_rng(0).random(PIXELS, np.float32)
    weights = np.stack([noise[order.argsort()] for order in orders], axis=1)
    blocks = np.array_split(rows, len(rows) // 1000 + 1)
    lowest = np.concatenate([(block @ weights).argmin(axis=1) for block in blocks])
    groups = hashes.copy()
    for view, order in enumerate(orders[1:], 1):
        groups[lowest == view] = row_hashes(rows[lowest == view].take(order, axis=1))
    return lowest_hashes(groups, hashes)
