"""Pictures and tables as people keep them. Small grey pictures need no pretrained network."""

import shutil
import sys
import zipfile

import numpy as np
import pytest
from support import (
    TRAIN,
    cells,
    dataset_of,
    digits,
    idx_bytes,
    record,
    run,
    save,
    text,
    write_digits,
)

from fashionlab import folds, load_run
from fashionlab.data import files, layout
from fashionlab.errors import UserError

IMAGES, DIGITS = digits(300)
OWN = {"hat": IMAGES[DIGITS == 0], "top hat": IMAGES[DIGITS == 1]}


def load(place):
    return dataset_of(str(place))


def lay_out(top, *patterns):
    """Six pictures of each class for the first pattern, and six more for each other."""
    listed = []
    for at, pattern in enumerate(patterns):
        listed.append([])
        for kind, (name, images) in enumerate(OWN.items()):
            for n in range(6):
                path = top / pattern.format(name=name, n=2 * n + kind, m=at * 12 + 2 * n + kind)
                save(path, images[at * 6 + n])
                listed[-1].append((path, name))
    return listed


def assert_is_hats(dataset, has_test):
    assert dataset.classes.names == list(OWN)
    assert (len(dataset.train), len(dataset.test), dataset.folds is None) == (12, 12, has_test)
    for split, start in ((dataset.train, 0), (dataset.test, 6 * has_test)):
        for label, images in enumerate(OWN.values()):
            found = split.images[split.labels == label]
            assert sorted(found.tolist()) == sorted(images[start : start + 6].tolist())


@pytest.mark.parametrize(
    "patterns",
    [
        ["{name}/{n}.png"],
        ["a/b/{name}/{n}/shot.png"],
        ["train/{name}.{n}.png"],
        ["images/{name}_{n}.png"],
        ["{name} ({n}).png"],
        ["{name}-!-{n}.png"],
        ["training_set/{name}/{n}.png", "test_set/{name}/{n}.png"],
        ["seg_train/seg_train/{name}/{n}.png", "seg_test/{name}/{n}.png", "seg_pred/{n}.png"],
        ["my data/TrainSet/{name}/{n}.png", "my data/Valid/{name}/{n}.png", "docs/{n}.png"],
        ["train/{name}/{n}.png", "val/{name}/{n}.png", "test/unknown/{n}.png"],
        ["train/{name}/{n}.png", "test/{name}/{n}.png", "validation/{name}/{n}.png"],
        ["trainval/{name}/{n}.png", "evaluation/{name}/{n}.png"],
        ["{name}_train/{n}.png", "{name}_test/{n}.png"],
        ["{name}/train/{n}.png", "{name}/test/{n}.png"],
        ["train/{name}.{n}.png", "valid/{name}.{n}.png", "test1/{n}.png"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("packed", [False, True])
def test_folders_and_names(patterns, packed, tmp_path, capsys):
    lay_out(place := tmp_path / "data", *patterns)
    if packed:
        place = shutil.make_archive(tmp_path / "all", "zip", place)
    assert_is_hats(load(place), has_test=len(patterns) > 1)
    said = capsys.readouterr().err
    assert "2 classes: hat 6, top hat 6." in said
    assert ("12 picture(s) are unused" in said) == (len(patterns) == 3)


ROWS = {
    "image,label\n": lambda path, name: f"{path.name},{name}\n",
    "": lambda path, name: f"{path.name}\t{name}\n",
    "\ufeffkind;id\r\n": lambda path, name: f'"{name}";{path.stem}\r\n',
    ",id,label\n": lambda path, name: (
        f"{11 - int(path.stem.lstrip('x')) % 12},{path.stem},{name}\n"
    ),
    "size,path,class\n": lambda path, name: f"7,C:\\data\\{path.parent.name}\\{path.name},{name}\n",
    "filename, hat, top hat\n": lambda p, name: (
        f"{p.name}, {int(name == 'hat')}, {int(name != 'hat')}\n"
    ),
}


@pytest.mark.parametrize("header", ROWS)
@pytest.mark.parametrize(
    "tables",
    [
        {"labels.csv": "images/x{n}.png"},
        {"train.csv": "images/{m}.png", "test.csv": "images/{m}.png"},
        {"train.csv": "train/{n}.png", "test.csv": "test/{n}.png"},
        {"train/_classes.csv": "train/{n}.png", "valid/_classes.csv": "valid/{n}.png"},
    ],
    ids=" ".join,
)
def test_labels_in_a_table(header, tables, tmp_path):
    for table, listed in zip(tables, lay_out(tmp_path, *tables.values()), strict=True):
        lines = header + "".join(ROWS[header](*each) for each in listed)
        (tmp_path / table).write_bytes(lines.encode())
    (tmp_path / "sample_submission.csv").write_text("id,label\n1.png,hat\n")
    assert_is_hats(load(tmp_path), has_test=len(tables) > 1)


@pytest.mark.parametrize(
    ("patterns", "table", "cause"),
    [
        (["IMG_{n}.png", "DSC_{n}.png"], "", r"24 pictures \(DSC_0.png"),
        (["training_set/{n}.png", "test_set/{n}.png"], "", "Nothing gives two or more classes"),
        (["test/{name}/{n}.png", "val/{name}/{n}.png"], "", "no folder for training"),
        (["train/{name}/{n}.png", "test/{name}s/{n}.png"], "", "hats is a class of the test set"),
        (["{name}.{n}.png"], "file,author\nhat.0.png,Ann\nhat.2.png,Bob", "a table says ann, bob"),
        (["{n}.png"], "file,a,b\n0.png,1,1\n1.png,1,1", "several classes"),
        (["{n}.png"], "file,a,b\n0.png,x,y\n1.png,w,z", "cannot tell which column"),
        (["{n}.png"], "file,label\n0.png,x\n0.png,y", "both as x and as y"),
        (["{name}/{n}.png"], "file,label\n0.png,red\n2.png,blue", "a table says blue, red"),
    ],
)
def test_what_cannot_be_told_is_refused_by_name(patterns, table, cause, tmp_path):
    lay_out(tmp_path, *patterns)
    if table:
        (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(UserError, match=cause):
        load(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["1.1", "1.10", "007", "7"],
        ["bus", "train"],
        ["freight train", "toy train"],
        ["a test", "b"],
        ["test tube", "toy train", "valve"],
    ],
)
def test_each_folder_is_a_class_of_its_own(names, tmp_path):
    for row in range(20):
        save(tmp_path / names[row % len(names)] / f"{row}.png", IMAGES[row])
    (tmp_path / "here").symlink_to(".")
    dataset = load(tmp_path)
    assert dataset.classes.names == names
    assert [names[label] for label in dataset.train.labels] == [
        f.parent.name for f in dataset.train.files
    ]


def test_what_lies_beside_the_classes_is_never_one(tmp_path):
    lay_out(tmp_path / "data", "{name}/{n}.png", "again/{name}/{n}.png")
    (tmp_path / "data" / "credits.csv").write_text("file,author,site\nhat/0.png,a,b\nhat/2.png,a,b")
    assert_is_hats(load(tmp_path / "data"), has_test=False)
    shutil.rmtree(tmp_path / "data" / "again")
    save(tmp_path / "docs" / "figure.png", IMAGES[5])
    with pytest.raises(UserError, match="are the classes data, docs, or hat, top hat"):
        load(tmp_path)


def test_a_table_may_give_the_split_or_only_the_tests_labels(tmp_path):
    training, testing = lay_out(tmp_path / "one", "{m}.png", "{m}.png")
    lines = [
        f"{p.name},{part},{name}"
        for part, some in (("train", training), ("test", testing))
        for p, name in some
    ]
    (tmp_path / "one" / "all.csv").write_text("\n".join(["file,split,kind", *lines]))
    assert_is_hats(load(tmp_path / "one"), has_test=True)
    _, testing = lay_out(tmp_path / "two", "train/{name}/{m}.png", "test/{m}.png")
    (tmp_path / "two" / "test.csv").write_text("\n".join(f"{p.name},{name}" for p, name in testing))
    assert_is_hats(load(tmp_path / "two"), has_test=True)


def test_a_class_in_a_files_name_may_end_in_a_digit(tmp_path):
    for row in range(9):
        save(tmp_path / f"{['A1', 'A2', '3'][row % 3]}_{row}.png", IMAGES[row])
    assert load(tmp_path).classes.names == ["3", "A1", "A2"]


def test_a_zip_writes_only_into_the_cache_and_within_the_limits(tmp_path, home, monkeypatch):
    with zipfile.ZipFile(tmp_path / "project.tm", "w") as archive:
        for path, _ in lay_out(home / "loose", "{name}-!-{n}.png")[0]:
            archive.writestr(f"../../../{path.name}", path.read_bytes())
    assert_is_hats(dataset := load(tmp_path / "project.tm"), has_test=False)
    assert {file.parent.parent for file in dataset.train.files} == {
        home / "cache/fashionlab/unpacked"
    }
    dataset.train.files[0].unlink()
    assert_is_hats(load(tmp_path), has_test=False)
    monkeypatch.setattr(files, "MAX_UNPACKED", 1e-6)
    with pytest.raises(UserError, match="The limits are"):
        load(tmp_path / "project.tm")
    monkeypatch.setattr(layout, "MAX_FILES", 11)
    with pytest.raises(UserError, match="limit of 11 files"):
        load(home / "loose")


def test_small_grey_pictures_are_pixels_and_a_run_among_them_is_no_class(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    data = write_digits(tmp_path / "data", range(300), inverted=True)  # dark on light
    test = load(data).first_fold().test
    assert [int(file.parent.name) for file in test.files] == test.labels.tolist()
    np.testing.assert_array_equal(test.images, [255 - IMAGES[int(f.stem)] for f in test.files])
    assert np.bincount(test.labels).tolist() == np.ceil(np.bincount(DIGITS) / 5).tolist()

    for output in (data / "3", data / "3", data / "outputs"):
        run(TRAIN, "--data", data, "--recipe", "fast", "--epochs", 30, "--output", output)
        assert record(output)["data"]["train_counts"] == np.bincount(DIGITS).tolist()
    assert load_run(output).predict(test.files) == load_run(output).predict(test.images)


def test_new_pictures_move_few_across_and_copies_stay_together(tmp_path):
    def held_out():
        return {file.name for file in load(tmp_path).first_fold().test.files}

    write_digits(tmp_path, range(290))
    before = held_out()
    write_digits(tmp_path, range(290, 300))
    after = held_out()
    assert len(before - after) <= 10
    assert len(before ^ after) <= 15
    for file in list(tmp_path.glob("*/*.png")):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    assert held_out() == after | {name.replace(".png", " copy.png") for name in after}


def test_an_unreadable_file_is_named_and_clutter_is_not(tmp_path, capsys):
    write_digits(tmp_path, range(50))
    for name in ("cut.jpg", "Thumbs.db", ".DS_Store", "._1.png"):
        (tmp_path / "3" / name).write_text("junk")
    assert len(load(tmp_path).train) == 50
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "Left out" in line]
    assert "cut.jpg is not a picture" in line


def test_a_picture_filed_twice_is_named_twice(tmp_path):
    write_digits(tmp_path, range(50))
    shutil.copy(tmp_path / "3" / "3.png", tmp_path / "4" / "again.png")
    (warning,) = load(tmp_path).warnings
    assert "3/3.png and 4/again.png" in warning


SQUARES = IMAGES.reshape(-1, 28, 28)


@pytest.mark.parametrize(
    ("names", "images", "labels"),
    [
        ("train_images train_labels test_images test_labels", SQUARES, DIGITS[:, None]),
        ("x_train y_train x_test y_test", SQUARES, DIGITS),
        ("X_train Y_train X_val Y_val", IMAGES / 255, np.eye(10)[DIGITS]),
        ("train_images train_labels test_images test_labels", np.stack([SQUARES] * 3, 3), DIGITS),
    ],
)
def test_an_npz(names, images, labels, tmp_path):
    parts = images[:200], labels[:200], images[200:], labels[200:]
    others = {"x_extra": SQUARES[:9], "y_extra": DIGITS[:9], "label_names": np.array(["a"])}
    np.savez_compressed(
        tmp_path / "a.npz", **dict(zip(names.split(), parts, strict=True)), **others
    )
    for place in (tmp_path, tmp_path / "a.npz"):
        test = load(place).test
        np.testing.assert_array_equal(test.images, IMAGES[200:], strict=True)
        np.testing.assert_array_equal(test.labels, DIGITS[200:])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arr_0": SQUARES}, "holds arr_0"),
        ({"x": np.zeros((300, 32, 32)), "y": DIGITS}, r"\(300, 32, 32\)"),
        ({"x": SQUARES / 80, "y": DIGITS}, "look standardised"),
        ({"x": np.where(np.arange(300)[:, None] == 6, np.nan, IMAGES), "y": DIGITS}, "item 7: "),
        ({"x": SQUARES, "y": DIGITS, "x_test": [], "y_test": []}, "test: there are no images"),
        ({"x": SQUARES, "y": np.ones((300, 4))}, "several labels"),
        ({"x": SQUARES, "y": DIGITS.astype(object)}, "plain arrays"),
    ],
)
def test_an_npz_of_something_else(arrays, cause, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=cause):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize("rows", [IMAGES, IMAGES / 255, np.uint8(IMAGES > 100), IMAGES > 100])
@pytest.mark.parametrize("name", ["digits", "emnist-digits"])
def test_an_npz_is_read_as_a_csv_of_the_same_numbers(name, rows, tmp_path):
    np.savez(tmp_path / f"{name}.npz", x=rows, y=DIGITS)
    (tmp_path / f"{name}.csv").write_text(text(cells(rows * 1, DIGITS)))
    ours, theirs = load(tmp_path / f"{name}.npz"), load(tmp_path / f"{name}.csv")
    np.testing.assert_array_equal(ours.train.images, theirs.train.images, strict=True)
    assert ours.train.images.max() > 200
    assert ours.notes == theirs.notes


def test_an_npz_with_one_test_image_or_with_unlabelled_ones(tmp_path):
    arrays = {"x_train": SQUARES[1:], "y_train": DIGITS[1:], "x_test": SQUARES[:1]}
    np.savez(tmp_path / "one.npz", **arrays, y_test=DIGITS[:1])
    np.testing.assert_array_equal(load(tmp_path / "one.npz").test.images, IMAGES[:1])
    np.savez(tmp_path / "unlabelled.npz", **arrays)
    for _ in ("parsed", "cached"):
        assert "x_test is unused" in " ".join(load(tmp_path / "unlabelled.npz").notes)


def test_a_run_saved_beside_one_table_does_not_hide_it(tmp_path):
    np.savez(tmp_path / "a.npz", x=SQUARES[:50], y=DIGITS[:50])
    for _ in range(2):
        run(TRAIN, "--data", tmp_path, "--epochs", 1, "--output", tmp_path)
    assert sum(record(tmp_path)["data"]["train_counts"]) == 50
    write_digits(tmp_path, range(30))  # pictures go before a table that was not named
    assert len(load(tmp_path).train) == 30


def test_one_csv_is_split_as_a_folder_is(tmp_path, monkeypatch):
    (tmp_path / "all.csv").write_text(text(cells(IMAGES, DIGITS)))
    as_files = load(write_digits(tmp_path / "files", range(300))).first_fold().test
    assert len(load(tmp_path / "all.csv").test) == 300
    monkeypatch.setattr(folds, "MOST_IN_FOLDS", 299)
    assert sorted(load(tmp_path / "all.csv").test.hashes) == sorted(as_files.hashes)


@pytest.mark.parametrize("label_at", [0, 784])
def test_a_short_test_file_takes_the_training_files_label_column(label_at, tmp_path):
    busy = IMAGES // 2 + np.random.default_rng(0).integers(1, 128, IMAGES.shape)
    table = np.insert(busy, label_at, DIGITS, axis=1)
    for name, rows in (("train", table[5:]), ("test", table[:5])):
        np.savetxt(tmp_path / f"{name}.csv", rows, "%d", ",")
    np.testing.assert_array_equal(load(tmp_path).test.images, busy[:5])


def test_emnist_is_turned_upright(tmp_path):
    for part, rows in (("train", slice(200)), ("test", slice(200, None))):
        stem, sideways = tmp_path / f"emnist-digits-{part}", SQUARES[rows].swapaxes(1, 2)
        stem.with_name(f"{stem.name}-images-idx3-ubyte").write_bytes(idx_bytes(sideways))
        stem.with_name(f"{stem.name}-labels-idx1-ubyte").write_bytes(idx_bytes(DIGITS[rows]))
        (tmp_path / "csv").mkdir(exist_ok=True)
        table = cells(sideways.reshape(-1, 784), DIGITS[rows])[1:]
        (tmp_path / "csv" / f"{stem.name}.csv").write_text(text(table))
    for place in (tmp_path, tmp_path / "csv"):
        np.testing.assert_array_equal(load(place).train.images, IMAGES[:200])
