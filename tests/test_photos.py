"""A folder of pictures for each class: as pixels, or through the real pretrained network."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image
from support import TRAIN, block, digits, fashionlab, imported, process, record, refusal, run

from benchmarks import catalogue
from fashionlab import load_run
from fashionlab.data import photos, sources
from fashionlab.errors import UserError
from fashionlab.pictures import features, strangers

IMAGES, DIGITS = digits(300)
KINDS = {"bag": 8, "sneaker": 7, "trouser": 1}


def write_digits(folder, rows, images=IMAGES):
    for row in rows:
        (folder / str(DIGITS[row])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[row].reshape(28, 28)).save(folder / f"{DIGITS[row]}/{row}.png")
    return folder


def write_photos(folder, sample, each):
    random = np.random.default_rng(0)
    for name, label in KINDS.items():
        (folder / name).mkdir(parents=True)
        for n, image in enumerate(sample.train.images[sample.train.labels == label][:each]):
            (folder / name / f"{n}.jpg").write_bytes(catalogue.picture(image, "tinted", random))
    return folder


def load(folder):
    return sources.load(str(folder))


def held_out(folder):
    return {file.name for file in load(folder).test.files}


def test_small_grey_pictures_are_pixels_and_need_no_network(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    data = write_digits(tmp_path / "data", range(300), 255 - IMAGES)  # dark on light
    test = load(data).test
    assert [int(file.parent.name) for file in test.files] == test.labels.tolist()
    np.testing.assert_array_equal(test.images, [255 - IMAGES[int(f.stem)] for f in test.files])
    assert np.bincount(test.labels).tolist() == np.round(np.bincount(DIGITS) / 5).tolist()

    run(TRAIN, "--data", data, "--output", data / "outputs")
    answers = load_run(data / "outputs").predict(test.files)
    saved = np.load(data / "outputs" / "run.npz")["scores"].argmax(axis=1)
    assert [answer.label for answer in answers] == saved.tolist()
    assert len(load(data).classes.names) == 10  # the run's plots are no class


def test_new_pictures_move_few_across_and_copies_stay_together(tmp_path):
    before = held_out(write_digits(tmp_path, range(290)))
    after = held_out(write_digits(tmp_path, range(290, 300)))
    assert len(before - after) <= 10
    assert len(before ^ after) <= 15
    for file in list(tmp_path.glob("*/*.png")):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    assert held_out(tmp_path) == after | {name.replace(".png", " copy.png") for name in after}


@pytest.mark.parametrize(
    ("parts", "used", "said"),
    [
        (["test"], "test", ""),
        (["Valid"], "Valid", "Valid serves as the test set"),
        (["test", "validation"], "test", "validation is unused"),
    ],
)
def test_a_given_split_is_kept(parts, used, said, tmp_path, capsys):
    for n, part in enumerate(["train", *parts]):
        write_digits(tmp_path / part, range(n * 50, n * 50 + 50))
    dataset = load(tmp_path)
    assert {file.parent.parent.name for file in dataset.test.files} == {used}
    assert (len(dataset.train), len(dataset.test)) == (50, 50)
    assert said in capsys.readouterr().err


def test_an_unreadable_file_is_named_and_clutter_is_not(tmp_path, capsys):
    write_digits(tmp_path, range(50))
    for name in ("cut.jpg", "Thumbs.db", ".DS_Store", "._1.png"):
        (tmp_path / "3" / name).write_text("junk")
    dataset = load(tmp_path)
    assert len(dataset.train) + len(dataset.test) == 50
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "Left out" in line]
    assert "cut.jpg is not a picture" in line


def test_classes_that_cannot_be_trained(tmp_path, monkeypatch):
    small = write_digits(tmp_path / "small", range(19))
    with pytest.raises(UserError, match="too few pictures of 9 to split"):
        load(small)
    shutil.copy(small / "9" / "9.png", small / "9" / "again.png")
    with pytest.raises(UserError, match="too few pictures of 9 to split"):
        load(small)

    write_digits(tmp_path / "split" / "train", range(9))
    write_digits(tmp_path / "split" / "test", range(10, 20))
    with pytest.raises(UserError, match="9 is a class of the test set only"):
        load(tmp_path / "split")

    monkeypatch.setattr(photos, "MAX_PICTURES", 19)
    with pytest.raises(UserError, match="past 19 pictures"):
        load(small)


@pytest.fixture(scope="module")
def project(tmp_path_factory, sample, pretrained):
    project = tmp_path_factory.mktemp("photos")
    write_photos(project / "data", sample, each=15)
    run(TRAIN, "--data", project / "data", "--output", project / "outputs")
    return project


def test_photographs_train_the_tutorials_layer(project, tmp_path):
    saved = record(project / "outputs")
    assert (saved["class_names"], saved["model"]["key"]) == (list(KINDS), "softmax")
    assert saved["metrics"]["accuracy"] > 0.85
    assert "needs 28x28 pixels" in refusal(
        TRAIN, "--data", project / "data", "--recipe", "cnn", "--output", tmp_path
    )


def test_the_same_command_again_imports_no_transformers(project):
    result = process("-X", "importtime", "data_prep.py", "--data", project / "data")
    assert "(36, 768)" in result.stdout
    assert not imported(result) & {"transformers", "torch"}


def test_only_new_pictures_cost_and_resized_copies_stay_together(project, tmp_path, monkeypatch):
    data, counts, real = (
        shutil.copytree(project / "data", tmp_path / "moved"),
        [],
        features._features,
    )
    monkeypatch.setattr(features, "_features", lambda new: counts.append(len(new)) or real(new))
    for file in list(data.glob("bag/*.jpg")):
        picture = Image.open(file)
        smaller = picture.resize((picture.width * 2 // 3, picture.height * 2 // 3))
        smaller.save(file.with_stem(f"{file.stem} small"), quality=70)
    held = {file.stem for file in load(data).test.files if file.parent.name == "bag"}
    assert sum(counts) == 15
    assert len(held) == 6
    assert len({name.split()[0] for name in held}) == 3
    printed = fashionlab("predict", *sorted(data.iterdir()), "--run", project / "outputs").stdout
    assert "48 of these 60 pictures were in the model's training data" in printed


def test_a_part_of_the_test_rows_is_shown_with_its_own_files(project):
    dataset = load(project / "data")
    assert (
        dataset.pictures(dataset.test.images[4:], dataset.test.labels[4:]) == dataset.test.files[4:]
    )


def test_a_damaged_cache_of_features_changes_nothing(project, home):
    picture = [project / "data" / "bag" / "0.jpg"]
    (first,) = features.describe(picture)
    (cache,) = home.rglob("*.sqlite")
    whole = cache.read_bytes()
    for damaged in (whole.replace(first.row[:4].tobytes(), bytes(16)), b"junk" * 999):
        cache.write_bytes(damaged)
        np.testing.assert_array_equal(next(features.describe(picture)).row, first.row)


def test_predict_scores_folders_and_turns_a_stranger_away(project, tmp_path):
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "temple.jpg")
    flags = (
        "--run",
        project / "outputs",
        "--csv",
        tmp_path / "a.csv",
        "--preview",
        tmp_path / "a.png",
    )
    printed = fashionlab(
        "predict", tmp_path / "temple.jpg", project / "data" / "bag", *flags
    ).stdout
    assert "temple.jpg: unlike the training pictures" in printed
    assert "12 of these 15 pictures were in the model's training data" in printed
    answers = pd.read_csv(tmp_path / "a.csv")
    assert answers["label"].isna()[0]
    assert (answers["class"][1:] == "bag").sum() >= 14


def test_the_docs_snippet_needs_no_fashionlab(project, monkeypatch):
    monkeypatch.chdir(project)
    shutil.copy("data/sneaker/0.jpg", "photo.jpg")
    (ours,) = load_run("outputs").predict("photo.jpg")
    code, names = block("docs/your-data.md", "AutoModel"), {}
    assert "fashionlab" not in code
    exec(code, names)
    expected = [ours.probabilities[name] for name in KINDS]
    np.testing.assert_allclose(names["probabilities"], expected, atol=0.02)


def test_without_the_network_on_disk_or_a_connection(sample, tmp_path, home):
    data = write_photos(tmp_path / "data", sample, each=2)
    result = process("data_prep.py", "--data", data, status=1, HF_HOME=home, HF_HUB_CACHE=home)
    assert "Downloading" in result.stderr
    assert "download failed" in result.stderr


def test_several_shots_of_each_item_do_not_make_strangers_of_new_items():
    random = np.random.default_rng(0)
    kind, other_kind = random.normal(size=(2, 768))
    items, new_items = kind + 0.7 * random.normal(size=(2, 40, 768))
    shots = items.repeat(5, axis=0) + 0.3 * random.normal(size=(200, 768))
    known = strangers.directions(shots)
    bar = strangers.threshold(known)
    assert strangers.nearest(new_items, known).min() > bar
    assert strangers.nearest(other_kind[None], known).max() < bar
