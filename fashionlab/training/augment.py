"""Random changes to training images that leave their class as it was."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fashionlab.arrays import SIDE


@dataclass(frozen=True, kw_only=True)
class Augment:
    """Called on a batch of shape (N, 1, 28, 28), returns a varied one."""

    shift: int  # move each image by up to this many pixels
    distort: float  # make this share of them more like photographs
    mirror: bool = True  # mirror half of them

    @property
    def views(self) -> int:
        """Of a picture, that a network trained so may average over."""
        return (6 if self.shift else 2) if self.mirror else 1

    def __call__(self, images: Tensor) -> Tensor:
        if self.mirror:
            images = torch.where(_uniform(images, 1, 1, 1) < 0, images.flip(3), images)
        if self.shift:
            images = _shift(images, self.shift)
        # The batch is shuffled, so its first images are as random a choice as any.
        if count := int(self.distort * len(images)):
            images = torch.cat([_distort(images[:count]), images[count:]])
        return images


def _shift(images: Tensor, most: int) -> Tensor:
    padded = functional.pad(images, (most, most, most, most))
    windows = padded.unfold(2, SIDE, 1).unfold(3, SIDE, 1)  # every 28x28 part of each image
    down, across = torch.randint(2 * most + 1, (2, len(images)), device=images.device)
    return windows[torch.arange(len(images), device=images.device), :, down, across]


def _distort(images: Tensor) -> Tensor:
    """More like a photograph taken at home."""
    turn, wide, tall, right, down = _uniform(images, 5).unbind(dim=1)
    flare, flatness, wrinkles, gamma = (_uniform(images, 4, 1, 1, 1) / 2 + 0.5).unbind(dim=1)

    # The shape: turned, stretched, bent, and with sleeves or legs spread toward the bottom.
    cos, sin = (0.17 * turn).cos(), (0.17 * turn).sin()
    wide, tall = (-0.15 - 0.3 * wide).exp(), 1 + 0.12 * tall.abs()
    rows = [wide * cos, -wide * sin, 0.07 * right, tall * sin, tall * cos, 0.07 * down]
    grid = functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(images.shape), False)
    x, y = (grid + _smooth(0.12 * _uniform(images, 2, 4, 4)).permute(0, 2, 3, 1)).split(1, dim=3)
    x = x * (-0.3 * flare * (y.clamp(-1, 1) + 0.5)).exp()
    images = functional.grid_sample(images, torch.cat([x, y], dim=3), align_corners=False)

    # The light: uneven, flatter, wrinkled, and brighter or darker.
    images = images * (1 + _smooth(0.2 * _uniform(images, 1, 7, 7)))
    images = images + 0.5 * flatness * (5 * images).clamp(max=1)
    images = images * (1 + _smooth(0.3 * wrinkles * _uniform(images, 1, 14, 14)))
    images = images / images.amax((2, 3), keepdim=True).clamp_min(0.01)
    # Pixels below 0, as after standardising, have no fractional power.
    return images.sign() * images.abs().pow((gamma - 0.5).exp())


def _uniform(images: Tensor, *shape: int) -> Tensor:
    """Random numbers from -1 to 1, for each image."""
    return torch.rand(len(images), *shape, device=images.device) * 2 - 1


def _smooth(coarse: Tensor) -> Tensor:
    return functional.interpolate(coarse, SIDE, mode="bicubic", align_corners=True)
