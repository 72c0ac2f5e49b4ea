"""Write the bundled sample from Zalando's current release."""

import gzip

import numpy as np

from fashionlab.arrays import SIDE
from fashionlab.data import clothes, idx, reading, sources


def main() -> None:
    full = sources.read(sources.find("zalando"))
    arrays = []
    for split, per_class in ((full.train, 600), (full.test, 100)):
        firsts = [np.flatnonzero(split.labels == label)[:per_class] for label in range(10)]
        rows = np.sort(np.concatenate(firsts))
        arrays += [split.images[rows].reshape(-1, SIDE, SIDE), split.labels[rows].astype(np.uint8)]
    for name, array in zip(reading.IDX_NAMES, arrays, strict=True):
        header = np.array([idx.UNSIGNED_BYTES + array.ndim, *array.shape], ">u4")
        packed = gzip.compress(header.tobytes() + array.tobytes(), mtime=0)
        (clothes.SAMPLE_DIR / f"{name}.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
