"""Are these Fashion-MNIST's kind of image? Labels from 0 to 9 cannot say: digits have them too."""

from pathlib import Path

import numpy as np

from fashionlab.arrays import Images, Labels
from fashionlab.data import idx
from fashionlab.data.files import DataFile
from fashionlab.encoders.similarity import CLEARLY, class_means, correlations, standardised

SAMPLE_DIR = Path(__file__).parent / "sample"
# Clothes are as like their class's mean as the sample's are. A blurry 0 is 0.8 as like a T-shirt.
LEAST_SHARE = 0.88


def some_clothes() -> tuple[Images, Labels]:
    names = "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"
    table = idx.read(*(DataFile(SAMPLE_DIR / name) for name in names))
    return table.images, table.codes


def are_clothes(images: Images, labels: Labels) -> bool:
    """Whether they look like the bundled sample's images of the same labels."""
    clothes, kinds = some_clothes()
    means = class_means(clothes, kinds, 10)
    usual = np.bincount(kinds, correlations(standardised(clothes), kinds, means)) / np.bincount(
        kinds
    )
    luck = 0.25 / np.sqrt(len(labels))
    least = (LEAST_SHARE - luck) * usual[labels].mean()
    if correlations(standardised(images), labels, means).mean() < least:
        return False
    # Garments are all somewhat alike, so see also that no class is plainly another one.
    common = np.flatnonzero(np.bincount(labels) >= 20)
    similarity = standardised(class_means(images, labels, 10)) @ standardised(means).T
    return all(similarity[label, label] > similarity[label].max() - CLEARLY / 2 for label in common)
