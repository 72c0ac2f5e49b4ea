"""Group near duplicates: copies, crops, bursts, and mirrored or turned photographs.

Two are joined if their features are nearly the same, or if one can be laid over the other. Features
alone would miss most mirror images and bursts of a narrow subject, such as hands. The numbers were
chosen on bursts and copies made from training pictures of clothes and of hands.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab.arrays import Hashes, Rows, evenly_spaced, normalised
from fashionlab.encoders.opening import Colours, extra
from fashionlab.encoders.similarity import standardised

VERSION = 3  # raise it when the verdict on any picture changes, since verdicts are cached
SIZE, MARGIN = 32, 3
# Added to each centred row's squared length, as a share of the usual one. It lowers the cosines
# of a set that hardly varies, in which different objects are alike too.
NOISE = 0.025
HIGHEST_BAR = 0.965
BLOCK = 250  # pictures compared with all the others at once, which keeps the memory small


def thumbnail(view: Colours) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(view).convert("L").resize((SIZE, SIZE)))


def groups(
    rows: Rows, hashes: Hashes, thumbnails: NDArray[np.uint8], same: float, has_test_set: bool
) -> Hashes:
    """For each picture, the lowest hash in its group."""
    found = hashes.copy()

    def join(row: int, others: Any) -> None:
        if (found[others] != found[row]).any():
            joined = np.append(found[others], found[row])
            found[np.isin(found, joined)] = joined.min()

    centred = rows - rows.mean(axis=0)
    squares = (centred**2).sum(axis=1, keepdims=True) + NOISE * (rows**2).sum(axis=1).mean()
    centred /= np.sqrt(squares)
    for start in range(0, len(rows), BLOCK):
        for row, cosines in enumerate(centred[start : start + BLOCK] @ centred.T, start):
            join(row, cosines > same)

    # Most shots of one burst overlay at over 0.96, and 99% of others under 0.92. But all that a
    # fixed camera takes is alike, so the bar rises with the overlay of pictures taken at random.
    some = thumbnails[np.argsort(hashes)[evenly_spaced(len(hashes), 50)]]
    usual = np.median(
        [_overlay(one, other) for one, other in zip(some, np.roll(some, 1, 0), strict=True)]
    )
    bar = 0.94 + 0.065 * float(usual)
    if not has_test_set:  # then a still scene must not be tested against itself
        bar = min(bar, HIGHEST_BAR)
    views = [thumbnails, np.array([_middle(each) for each in thumbnails])]
    views += [view[:, :, ::-1] for view in views]
    views += [np.rot90(view, turns, (1, 2)) for view in views[::2] for turns in (1, 2, 3)]
    coarse = [_coarse(view) for view in views]
    for view, candidates in zip(views, coarse, strict=True):
        for start in range(0, len(rows), BLOCK):
            for row, fits in enumerate(coarse[0][start : start + BLOCK] @ candidates.T, start):
                other = int(np.where(found == found[row], -1, fits).argmax())
                if fits[other] > 0.5 and _overlay(thumbnails[row], view[other]) > bar:
                    join(row, [other])
    return found


def _middle(small: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """As a crop would show it."""
    box = MARGIN, MARGIN, SIZE - MARGIN, SIZE - MARGIN
    return np.asarray(Image.fromarray(small).resize((SIZE, SIZE), box=box))


def _coarse(thumbnails: NDArray[np.uint8]) -> Rows:
    return standardised(thumbnails.reshape(-1, SIZE // 2, 2, SIZE // 2, 2).sum(axis=(2, 4)))


def _overlay(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> float:
    """The correlation of their detail, once the other is moved, turned and stretched to fit."""
    cv2 = extra("cv2")
    inner, whole = (
        one[MARGIN:-MARGIN, MARGIN:-MARGIN].astype(np.float32),
        np.array(other, np.float32, order="C"),
    )
    start = np.array([[1, 0, MARGIN], [0, 1, MARGIN]], np.float32)
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3
    try:
        _, warp = cv2.findTransformECC(inner, whole, start, cv2.MOTION_AFFINE, until, None, 3)
    except cv2.error:  # they have nothing in common
        return 0
    how = {"flags": cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    moved = cv2.warpAffine(whole, warp, inner.shape, **how)
    first, second = (normalised((each - cv2.blur(each, (7, 7))).ravel()) for each in (inner, moved))
    return float(first @ second)
