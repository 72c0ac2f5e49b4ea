"""95% confidence intervals, of an accuracy and of the difference between two."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Any

from numpy.typing import NDArray

Z = 1.959964
type Interval = tuple[float, float]


def wilson_interval(accuracy: float, trials: int) -> Interval:
    """Where the accuracy on endless such images lies."""
    if not trials:
        return 0, 1
    centre = (accuracy * trials + Z**2 / 2) / (trials + Z**2)
    margin = Z * math.sqrt(accuracy * (1 - accuracy) * trials + Z**2 / 4) / (trials + Z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def is_near_baseline(accuracy: float, trials: int, baseline: float) -> bool:
    """Whether an accuracy could be luck, or closes little of the gap from the baseline to 100%."""
    could_be_luck = wilson_interval(accuracy, trials)[0] <= baseline
    return could_be_luck or accuracy < baseline + 0.2 * (1 - baseline)


def unpaired_margins(one: tuple[float, int], other: tuple[float, int]) -> Interval:
    """Below and above one (accuracy, trials) less the other, by Newcombe's method."""
    (low, high), (its_low, its_high) = wilson_interval(*one), wilson_interval(*other)
    below = math.hypot(one[0] - low, its_high - other[0])
    return below, math.hypot(high - one[0], other[0] - its_low)


def paired_margins(differences: NDArray[Any]) -> Interval:
    """Below and above the mean of two models' differences on the same images."""
    # Agresti and Min's adjustment adds two images, so that full agreement on few proves nothing.
    count = len(differences) + 2
    centre = differences.sum() / count
    margin = Z * math.sqrt(((differences**2).sum() + 1) / count - centre**2) / math.sqrt(count)
    shift = differences.mean() - centre
    return float(margin + shift), float(margin - shift)


def seed_margin(one: Sequence[float], other: Sequence[float]) -> float:
    """Around the difference of their means, by Student's t. It is 0 if each has a single seed."""
    from scipy.special import stdtrit  # slow to import

    several = [each for each in (one, other) if len(each) > 1]
    if not several:
        return 0
    freedom = [len(each) - 1 for each in several]
    pooled = fmean(map(variance, several), freedom)
    return float(stdtrit(sum(freedom), 0.975)) * math.sqrt(pooled / len(one) + pooled / len(other))
