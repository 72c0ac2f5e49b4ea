"""Folders, archives, IDX files, the cache, and the name of the release."""

import gzip
import os
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import TEST_CSV, TRAIN_CSV, cells, idx_bytes, read, text, write_csvs, write_idx

from fashionlab.data import csv_file
from fashionlab.data.dataset import KAGGLE, ZALANDO, Dataset, Split
from fashionlab.errors import UserError

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def csvs(tmp_path, sample):
    return write_csvs(tmp_path / "data", sample, slice(50), slice(50))


def assert_is_start_of(dataset, sample):
    for ours, theirs in ((dataset.train, sample.train), (dataset.test, sample.test)):
        np.testing.assert_array_equal(ours.images, theirs.images[:50], strict=True)
        np.testing.assert_array_equal(ours.labels, theirs.labels[:50], strict=True)


@pytest.mark.parametrize(
    "name",
    [
        *("{}.csv", "Fashion-MNIST_{}.CSV", "{}.csv.gz", "{}.csv.zip", "fashion_mnist_{} (1).csv"),
        *("fashion_{}.csv", "{}ing set.csv", "latest-{}Data.tsv"),
    ],
)
def test_file_names(name, csvs, sample):
    for split, old in (("train", csvs / TRAIN_CSV), ("test", csvs / TEST_CSV)):
        new, content = csvs / name.format(split), old.read_bytes()
        old.unlink()
        if new.suffix == ".zip":
            with zipfile.ZipFile(new, "w") as archive:
                archive.writestr(new.stem, content)
                archive.writestr(f"__MACOSX/._{new.stem}", "junk")
        else:
            new.write_bytes(gzip.compress(content) if new.suffix == ".gz" else content)
    assert_is_start_of(read(csvs), sample)


def test_kaggles_archive_alone_named_or_beside_its_files(csvs, sample, tmp_path):
    write_idx(csvs, sample)
    archive = shutil.make_archive(tmp_path / "downloads" / "archive", "zip", csvs)
    (tmp_path / "downloads" / "unrelated.zip").write_text("not a zip")
    shutil.copy(archive, csvs)
    for place in (tmp_path / "downloads", tmp_path / "downloads" / "archive.zip", csvs):
        assert_is_start_of(read(place), sample)


@pytest.mark.parametrize("inside", ["", "raw", "FashionMNIST/raw"])
@pytest.mark.parametrize("packings", [[False], [True], [False, True]])
def test_idx_layouts(inside, packings, tmp_path, sample):
    for packed in packings:
        write_idx(tmp_path / inside, sample, packed)
    assert_is_start_of(read(tmp_path), sample)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("train-labels-idx1", lambda _: idx_bytes(np.zeros(49)), "50 images, but .* 49 labels"),
        ("train-labels-idx1", lambda old: old[:-1] + b"\x0a", "item 50: found '10'"),
        ("t10k-images-idx3", lambda old: old[:-1], "truncated"),
        ("t10k-images-idx3", lambda old: old[:9], "truncated"),
        ("t10k-images-idx3", lambda old: old + b"\0", "holds more"),
        ("t10k-images-idx3", lambda _: idx_bytes(np.zeros((50, 32, 32))), "28x28"),
        ("t10k-images-idx3", lambda _: struct.pack(">4I", 0x803, 2**32 - 1, 28, 28), "1,000,000"),
    ],
)
def test_idx_faults(name, damage, message, tmp_path, sample):
    path = write_idx(tmp_path, sample) / f"{name}-ubyte"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_a_missing_file_is_named(csvs):
    (csvs / TEST_CSV).unlink()
    with pytest.raises(UserError, match=f"lacks {TEST_CSV}"):
        read(csvs)


def test_a_workbook_in_place_of_a_csv(csvs):
    (csvs / TEST_CSV).unlink()
    with zipfile.ZipFile(csvs / "test.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(UserError, match=r"test\.xlsx is an Excel workbook"):
        read(csvs)


@pytest.mark.parametrize("rival", ["train.csv", f"{TRAIN_CSV}.gz"])
def test_two_candidates(rival, csvs):
    (csvs / rival).write_text("".join((csvs / TRAIN_CSV).read_text().splitlines(True)[:-1]))
    with pytest.raises(UserError, match=f"two candidates.*{rival}"):
        read(csvs)


def test_a_test_set_that_repeats_the_training_set(csvs):
    train, test = ((csvs / name).read_text().splitlines(True) for name in (TRAIN_CSV, TEST_CSV))
    (csvs / TEST_CSV).write_text("".join(test + train[1:3]))
    assert len(read(csvs).test) == 52
    for _ in ("parsed", "cached"):
        assert read(csvs).warnings[0].startswith("2 of the 52 test images are also")
    (csvs / TEST_CSV).write_text("".join(test[:11] + train[1:41]))
    with pytest.raises(UserError, match="40 of the 50 test images"):
        read(csvs)


def test_a_second_read_parses_nothing(csvs, sample, monkeypatch):
    opened, real = [], csv_file._lines
    monkeypatch.setattr(csv_file, "_lines", lambda file: opened.append(file) or real(file))
    read(csvs)
    first = len(opened)
    assert_is_start_of(read(csvs), sample)
    assert len(opened) == first > 0


@pytest.mark.parametrize("place", ["{0}/{0}.csv", "{0}.npz", "{0}/{0}.npz"])
@pytest.mark.parametrize("keys", ["x y", "{0}_images {0}_labels"])
def test_a_file_for_each_split(place, keys, sample, tmp_path):
    for name, split in (("train", sample.train), ("test", sample.test)):
        file, arrays = tmp_path / place.format(name), (split.images[:50], split.labels[:50])
        file.parent.mkdir(exist_ok=True)
        if file.suffix == ".csv":
            file.write_text(text(cells(*arrays)))
        else:
            np.savez(file, **dict(zip(keys.format(name).split(), arrays, strict=True)))
    assert_is_start_of(read(tmp_path), sample)


def test_an_edit_is_seen_though_size_and_time_are_kept(csvs):
    assert read(csvs).train.labels[0] == 9
    path = csvs / TRAIN_CSV
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"\n9,", b"\n4,", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(csvs).train.labels[0] == 4


def test_a_cache_damaged_anywhere_changes_nothing(csvs, sample, home):
    names = read(csvs).classes.names
    (entry,) = filter(Path.is_file, home.rglob("*"))
    whole = entry.read_bytes()
    labels_at = whole.index(b"codes0.npy") + 200
    for at in (
        *np.linspace(0, len(whole) - 1, 12, dtype=int),
        labels_at,
        len(whole) - 900,
        whole.index(b"(50, 784)") + 1,
    ):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            dataset = read(csvs)
            assert_is_start_of(dataset, sample)
            assert dataset.classes.names == names


def test_an_unwritable_cache_changes_nothing(csvs, sample, home):
    (home / "cache").write_text("a file where the folder should be")
    assert_is_start_of(read(csvs), sample)


def test_the_sample_is_balanced_and_each_part_from_its_own_split(sample, full):
    assert full.release == ZALANDO
    assert sample.is_sample
    for part, whole, count in ((sample.train, full.train, 600), (sample.test, full.test, 100)):
        for label in range(10):
            expected = whole.images[whole.labels == label][:count]
            np.testing.assert_array_equal(part.images[part.labels == label], expected, strict=True)


def test_kaggles_release_is_known_by_its_first_labels_and_size(tmp_path):
    def release(train, test):
        splits = (
            Split(np.zeros((count, 784), np.uint8), np.resize(first, count))
            for first, count in (([2, 9, 6, 0, 3], train), ([0, 1, 2, 2, 3], test))
        )
        return Dataset(*splits, tmp_path).release

    assert release(60_000, 10_000) == KAGGLE
    assert release(500, 10_000) == f"partial or altered copy of {KAGGLE}"
    assert release(3, 3) == "not a known release"
