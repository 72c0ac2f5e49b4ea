"""The intervals of a difference, against a published example and by simulation."""

import numpy as np
import pytest
from scipy.stats import ttest_ind, ttest_rel

from fashionlab import intervals


def test_newcombes_own_example():
    below, above = intervals.unpaired_margins((56 / 70, 70), (48 / 80, 80))
    assert (0.2 - below, 0.2 + above) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_on_many_images_the_paired_interval_is_the_t_tests():
    one, other = np.random.default_rng(0).random((2, 5000)) < [[0.9], [0.85]]
    gaps, expected = 1.0 * one - other, ttest_rel(1.0 * one, 1.0 * other).confidence_interval()
    below, above = intervals.paired_margins(gaps)
    assert (gaps.mean() - below, gaps.mean() + above) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("images", [8, 40, 1000])
def test_equal_models_seldom_look_different(images):
    draws = np.random.default_rng(0).random((1000, 2, images)) < 0.85
    gaps = [1.0 * one - other for one, other in draws]
    margins = map(intervals.paired_margins, gaps)
    covered = [-above <= g.mean() <= below for g, (below, above) in zip(gaps, margins, strict=True)]
    assert np.mean(covered) > 0.93


def test_the_seeds_margin_is_students():
    one, other = [0.91, 0.93, 0.92], [0.9, 0.88]
    low, high = ttest_ind(one, other).confidence_interval()
    assert intervals.seed_margin(one, other) == pytest.approx((high - low) / 2)
    assert intervals.seed_margin([0.9], [0.8]) == 0
