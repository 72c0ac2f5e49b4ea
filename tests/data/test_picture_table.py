"""The one table of pictures: written, corrected and handed back; and guesses that must stop."""

import csv
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import PREPARE, TRAIN, dataset_of, digits, record, run, save

from fashionlab.data import label_tables
from fashionlab.errors import UserError

IMAGES, _ = digits(300)
KINDS = "rust", "mildew", "well"


def lay_out(top, pattern, header=None, line=None, kinds=KINDS):
    """Thirty pictures, ten of each kind, and perhaps a labels.csv."""
    words = [
        {"n": n, "k": n % 3, "kind": kinds[n % 3], "m": n // 3, "half": n % 2} for n in range(30)
    ]
    for each in words:
        each["who"] = ("anna", "ben")[each["half"]]
        save(top / pattern.format(**each), IMAGES[each["n"]])
    if header:
        lines = [line(**each) if callable(line) else line.format(**each) for each in words]
        (top / "labels.csv").write_text("\n".join([header, *lines]), "utf-8")
    return top


def listed(data, table):
    result = run(PREPARE, "--data", data, "--list", table)
    return list(csv.DictReader(table.read_text("utf-8").splitlines())), result.stderr


def rewrite(table, rows, encoding="utf-8", **dialect):
    with table.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return str(table)


def assert_right(dataset, kinds=KINDS):
    names = [dataset.classes.names[label] for label in dataset.train.labels]
    numbers = [(row == IMAGES).all(axis=1).argmax() for row in dataset.train.images]
    assert names == [kinds[n % 3] for n in numbers]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "saved",
    [{}, {"encoding": "utf-8-sig", "delimiter": ";"}, {"encoding": "utf-16", "delimiter": "\t"}],
)
def test_the_table_as_written_gives_the_same_data(packed, saved, tmp_path):
    data = lay_out(tmp_path / "data", "{kind}/={n}.png", kinds=("=1+1", "猫, or not", "007"))
    shutil.copy(data / "007" / "=2.png", data / "007" / "copy.png")
    data = shutil.make_archive(tmp_path / "all", "zip", data) if packed else data
    (tmp_path / "lists").mkdir()
    rows, _ = listed(data, table := tmp_path / "lists" / "mine.csv")
    assert list(rows[0]) == ["file", "label", "split", "group"]
    assert rows[0]["file"].startswith("../all.zip/" if packed else "../data/")
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
    assert (len(rows), len({row["group"] for row in rows})) == (31, 30)
    ours, theirs = dataset_of(rewrite(table, rows, **saved)), dataset_of(str(data))
    assert (ours.fingerprint, ours.classes) == (theirs.fingerprint, theirs.classes)
    np.testing.assert_array_equal(ours.folds, theirs.folds)


def test_a_zip_is_relabelled_and_patients_stay_on_one_side(tmp_path, home):
    data = shutil.make_archive(tmp_path / "all", "zip", lay_out(home / "data", "{kind}/{n}.png"))
    rows, _ = listed(data, table := tmp_path / "mine.csv")
    for at, row in enumerate(rows):
        row |= {"label": row["label"].replace("mildew", "rust"), "group": f"patient {at // 5}"}
    rows[0]["split"] = "exclude"
    shutil.rmtree(home / "cache")
    dataset = dataset_of(rewrite(table, rows))
    assert (dataset.classes.names, len(dataset.train)) == (["rust", "well"], 29)
    assert len(set(zip(dataset.train.groups, dataset.folds, strict=True))) == 6
    run(TRAIN, "--data", table, "--epochs", 1, "--output", tmp_path / "out")
    assert record(tmp_path / "out")["data"]["test_things"] == 6
    assert "all.zip" in (tmp_path / "out" / "mistakes.csv").read_text().splitlines()[1]
    rows[1]["split"] = "test"
    with pytest.raises(UserError, match="patient 0 is in both train and test"):
        dataset_of(rewrite(table, rows))


def test_our_labels_csv_overrules_the_folders_and_says_so(tmp_path, capsys):
    lay_out(tmp_path, "{half}/{n}.png", "file,label,split,group", "{half}/{n}.png,{kind},,")
    save(tmp_path / "0" / "new.png", IMAGES[99])
    assert_right(dataset := dataset_of(str(tmp_path)))
    assert "test sets: 0/new.png." in capsys.readouterr().err.replace("\\", "/")
    assert "chosen for being hard" in dataset.warnings[0]


@pytest.mark.parametrize(
    "case",
    [
        ("{kind}/{m}.png", "file,label", "{m}.png,{kind}"),
        ("{n}.png", "file label", "{n}.png   {kind}"),
        ("images/{n:03}.png", "image ID,class", "{n},{kind}"),
        (
            "{n}.png",
            "file,kind,fold",
            lambda n, kind, **_: f"{n}.png,{kind},{'train' if n < 24 else 'test'}",
        ),
        (
            "{kind}/{n}.png",
            "file,split",
            lambda n, **_: f"{n}.png,{'train' if n < 24 else 'exclude'}",
        ),
    ],
)
def test_ordinary_tables(case, tmp_path):
    dataset = dataset_of(str(lay_out(tmp_path, *case)))
    assert_right(dataset)
    assert len(dataset.train) == (24 if callable(case[2]) else 30)


def test_one_and_one_point_zero_and_a_numbered_list(tmp_path):
    lay_out(
        tmp_path, "{n}.png", "file,label", lambda n, k, **_: f"{n}.png,{k if n < 15 else k / 1}"
    )
    (tmp_path / "classes.txt").write_text("2 well\n0 rust\n1 mildew\n")
    assert_right(dataset := dataset_of(str(tmp_path)))
    assert dataset.classes.names == list(KINDS)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (("Batch {half}/{n}.png", "file,label", "{n}.png,{kind}"), "a table says"),
        (
            (
                "{kind}/{n}.png",
                "file,label",
                lambda n, kind, **_: f"{n}.png,{kind if n else 'well'}",
            ),
            "both as rust and as well",
        ),
        (
            ("{n}.png", "file,label", lambda n, k, kind, **_: f"{'x' * (k == 1)}{n}.png,{kind}"),
            "none of mildew",
        ),
        (("{kind}/{n}.png", "file,label", "other{n}.png,{kind}"), "names none"),
        (("{n}.png", "file,label,split", "{n}.png,{kind},fold{half}"), "the split 'fold0'"),
        (("part{half}/{kind}/{n}.png",), "or mildew, rust, well"),
        (("{who}/{kind}_{n}.png",), "or mildew, rust, well"),
        (("{kind}/{n}.png", None, None, ("set1/cats", "set1/dogs", "set2/cat")), "or cats, dogs"),
        (("part{half}/{n}.png", "id,dx,age", "{n},{kind},{m}"), "which column"),
        (("day {half}/{kind}_{n}.png",), "or mildew, rust, well"),
        (
            ("{kind}/{n}.png", None, None, ("bus", "train/steam", "train/diesel")),
            "or diesel, steam",
        ),
        (("{kind}/{n}.png", None, None, ("cat", "dog", "Validation_Images")), "a class"),
        (("{kind}_{n}.png", None, None, ("phone_12", "phone_13", "tablet_7")), "or phone_12"),
        (("{kind}", None, None, ("a/{}.jpg", "a/{}.png", "b/{}.png")), "mask"),
        (("{kind}", None, None, ("a/{}.png", "a/{}-d.png", "b/{}.png")), "mask"),
        (("{kind}", None, None, ("a/{}.png", "a_truth/{}.png", "b/{}.png")), "mask"),
    ],
)
def test_two_readings_stop_with_the_cause_and_can_still_be_listed(case, cause, tmp_path):
    if case[0] == "{kind}":
        for n in range(30):
            picture = np.uint8(IMAGES[n] > 99) * 255 if n % 3 == 1 else IMAGES[n]
            save(tmp_path / "data" / case[3][n % 3].format(n // 3), picture)
    else:
        lay_out(tmp_path / "data", *case)
    with pytest.raises(UserError, match=f"{cause}.*--list FILE.csv"):
        dataset_of(str(tmp_path / "data"))
    rows, said = listed(tmp_path / "data", tmp_path / "all.csv")
    assert (len(rows), cause in said) == (30, True)


def test_a_named_table_goes_before_the_folders(tmp_path):
    lay_out(tmp_path, "Batch {half}/{n:03}.png", "image ID,class", "{n},{kind}")
    assert_right(dataset_of(str(tmp_path / "labels.csv")))


def test_a_holdout_is_a_test_and_strangers_are_no_class(tmp_path, capsys):
    lay_out(tmp_path, "train/{kind}/{n}.png")
    for n, folder in enumerate(
        ["holdout/rust", "holdout/well", "train/strangers", "train/Unsorted"]
    ):
        save(tmp_path / folder / "x.png", IMAGES[100 + n])
    assert_right(dataset := dataset_of(str(tmp_path)))
    assert len(dataset.test) == 2
    assert "2 picture(s) are unused" in capsys.readouterr().err


def test_a_csv_beside_each_picture_is_not_opened(tmp_path, monkeypatch, capsys):
    for picture in list(lay_out(tmp_path, "{kind}/{n}.png").rglob("*.png")):
        picture.with_suffix(".csv").write_text("1,2\n3,4")
    monkeypatch.setattr(label_tables, "read", lambda *_: pytest.fail("it was read"))
    assert_right(dataset_of(str(tmp_path)))
    assert "and 27 more" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "encoding"), [("猫", "utf-8"), ("Äpfel", "cp437")])
@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_zips_true_names(name, encoding, separator, tmp_path):
    stand_in = "Q" * len(name.encode(encoding))
    lay_out(tmp_path / "loose", "{kind}/{n}.png", kinds=(stand_in, "b", "c"))
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for file in Path(tmp_path / "loose").glob("*/*"):
            archive.writestr(separator.join(file.parts[-3:]), file.read_bytes())
    old, new = (f"{separator}{each}{separator}".encode(encoding) for each in (stand_in, name))
    path.write_bytes(path.read_bytes().replace(old, new))
    assert_right(dataset_of(str(path)), (name, "b", "c"))


def test_the_table_may_gain_columns_and_lose_rows_in_pandas(tmp_path):
    listed(lay_out(tmp_path, "{kind}/{n}.png"), table := tmp_path / "labels.csv")
    frame = pd.read_csv(table).assign(notes="seen", split=None)[3:]
    frame[frame.columns[::-1]].to_csv(table)
    assert_right(dataset := dataset_of(str(tmp_path)))
    assert len(dataset.train) == 27


def test_tables_beside_the_classes(tmp_path, capsys):
    lay_out(tmp_path, "{kind}/{n}.png", "id,patient,dx", "{n},{m},{k}", ("face", "face_mask", "x"))
    (tmp_path / "class_dict.csv").write_text("class_index,class\nA,face\nB,x")
    assert_right(dataset_of(str(tmp_path)), ("face", "face_mask", "x"))
    assert re.search("not using patient.*class_dict.csv", capsys.readouterr().err, re.DOTALL)


def test_a_legend_is_no_table_of_pictures_and_a_name_may_be_a_split(tmp_path):
    lay_out(tmp_path / "a", "{n}.png", "id,label", lambda n, k, **_: f"{n},{k}" * (n > 2))
    (tmp_path / "a" / "map.csv").write_text("id,name\n0,rust\n1,mildew\n2,well")
    with pytest.raises(UserError, match="no class in common"):
        dataset_of(str(tmp_path / "a"))
    lay_out(tmp_path / "b", "Train_{n}.png", "image_id,dx", "Train_{n},{kind}")
    for n in range(3):
        save(tmp_path / "b" / f"Test_{n}.png", IMAGES[50 + n])
    assert_right(dataset_of(str(tmp_path / "b")))
