"""python -m fashionlab predict, and the loading of weights."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import TEST_CSV, TRAIN_CSV, cells, fashionlab, record, refusal, text, write_csvs

from fashionlab import load_run, plots
from fashionlab.data.classes import CLOTHING_NAMES as CLASS_NAMES
from fashionlab.errors import UserError

WEIGHTS = "fashion_logistic_model.pth"


@pytest.fixture
def pictures(tmp_path, sample):
    folder = tmp_path / "pictures"
    folder.mkdir()
    trouser = Image.fromarray(255 - sample.test.images[2].reshape(28, 28)).resize((200, 200))
    trouser.save(folder / "=1+1 $x^$.JPG")
    Image.new("RGB", (90, 60), "white").save(folder / "blank.png")
    (folder / "notes.txt").write_text("not a picture, and not meant as one")
    return folder


def test_a_folder_with_one_unreadable_file(pictures, trained, tmp_path):
    (pictures / "cut.jpg").write_bytes((pictures / "=1+1 $x^$.JPG").read_bytes()[:900])
    table, preview = tmp_path / "answers.csv", tmp_path / "preview.png"
    flags = "--run", trained, "--csv", table, "--preview", preview
    result = fashionlab("predict", ".", *flags, cwd=pictures, status=1)
    assert str(trained) in result.stdout
    assert re.search(r"JPG: Trouser [\d.]+%, .+%, .+%\nblank.png: no item found", result.stdout)
    assert result.stderr.startswith("error: cut.jpg: damaged")

    answers = pd.read_csv(table)
    assert list(answers) == ["source", "label", "class", "probability", *CLASS_NAMES]
    assert list(answers["source"]) == ["./=1+1 $x^$.JPG", "blank.png"]
    assert list(answers["class"]) == ["Trouser", "no item found"]
    assert answers.loc[0, CLASS_NAMES].sum() == pytest.approx(1, abs=1e-4)
    assert Image.open(preview).format == "PNG"

    (pictures / "cut.jpg").unlink()
    fashionlab("predict", pictures, *flags)  # its own earlier output may be replaced
    table.write_bytes(table.read_bytes() + b"checked by me\r\n")
    fashionlab("predict", pictures, *flags)
    assert (tmp_path / "answers.old1.csv").read_bytes().endswith(b"checked by me\r\n")


def test_folders_named_for_classes_are_scored_and_links_followed(trained, sample, tmp_path):
    rows = {"given/Trouser": sample.test.images[2], "elsewhere": sample.train.images[1]}
    for folder, row in rows.items():
        (tmp_path / folder).mkdir(parents=True)
        Image.fromarray(row.reshape(28, 28)).save(tmp_path / folder / "a.png")
    (tmp_path / "given" / "T-shirt_top").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "given" / "Trouser" / "loop").symlink_to(tmp_path / "given")
    printed = fashionlab("predict", "given", "--run", trained, cwd=tmp_path).stdout
    assert "Accuracy on given: 100% (2 of 2)\n1 of these 2 pictures were in the" in printed
    assert re.search(r"T-shirt/top +1 +1 +100%", printed)


def test_the_outermost_class_folder_decides_as_in_training(trained, sample, tmp_path):
    for name, row in (("Trouser/Bag", 2), ("Trouser/Coat", 3), ("Ankle boot/Trouser", 0)):
        (tmp_path / name).mkdir(parents=True)
        Image.fromarray(sample.test.images[row].reshape(28, 28)).save(tmp_path / name / "a.png")
    for given, count in ((".", 3), ("Trouser", 2)):
        printed = fashionlab("predict", given, "--run", trained, cwd=tmp_path).stdout
        assert f"100% ({count} of {count})" in printed


def test_deleting_the_cache_makes_no_command_refuse(pictures, trained, tmp_path, home):
    flags = "--run", trained, "--csv", tmp_path / "a.csv"
    fashionlab("predict", pictures, *flags)
    first = (tmp_path / "a.csv").read_bytes()
    shutil.rmtree(home / "cache")
    fashionlab("predict", pictures, *flags)
    assert [file.read_bytes() for file in tmp_path.glob("*.csv")] == [first]


def test_a_heat_map_finds_the_one_patch_that_a_model_depends_on(trained):
    classifier, picture = load_run(trained), np.pad(np.full((26, 26), 200, np.uint8), 1)
    layer = classifier.network.linear.requires_grad_(False)
    layer.weight.zero_()[3].view(28, 28)[4:8, 18:22] = 1
    seen, heat, name = classifier.where_it_looked(picture)
    assert (name, seen.tolist()) == ("Dress", picture.tolist())
    assert heat[4:8, 18:22].min() == pytest.approx(heat.max())
    assert heat.max() > 1
    heat[2:10, 16:24] = 0
    assert np.abs(heat).max() < 1e-5
    shown = plots.heat_map(*classifier.where_it_looked(picture)).axes[1].images[1].get_array()
    assert shown[5, 19] == pytest.approx(1)


def test_an_inverted_csv_is_called_that(trained, sample, tmp_path):
    rows = cells(255 - sample.test.images[:50], sample.test.labels[:50])
    for content in (rows, [row[1:] for row in rows]):
        (tmp_path / "a.csv").write_text(text(content))
        printed = fashionlab("predict", tmp_path / "a.csv", "--run", trained).stdout
        assert "look inverted" in printed
        assert ("not clearly better" in printed) == (content is rows)


def test_csvs_with_and_without_labels(trained, sample, tmp_path):
    write_csvs(tmp_path, sample, test=slice(None))
    rows = cells(sample.test.images[:3], sample.test.labels[:3])
    (tmp_path / "bare.csv").write_text(text([row[1:] for row in rows]))
    printed = fashionlab(
        "predict", TEST_CSV, TRAIN_CSV, "bare.csv", "--run", trained, cwd=tmp_path
    ).stdout
    accuracy = record(trained)["metrics"]["accuracy"]
    assert re.search(rf"{TEST_CSV}: {accuracy:.2%} .*\nNone of these rows", printed)
    assert "300 of these 300 rows were in the model's training data" in printed
    assert "bare.csv row 2: Trouser" in printed
    assert "Accuracy on bare.csv" not in printed
    assert "Warning" not in printed


def test_no_output_replaces_an_input_or_a_users_file(pictures, trained):
    command = "-m", "fashionlab", "predict", "--run", trained
    blank, notes = pictures / "blank.png", pictures / "notes.txt"
    before = blank.read_bytes(), notes.read_bytes()
    assert "one of the inputs" in refusal(*command, pictures, "--preview", blank)
    assert "did not write it" in refusal(*command, blank, "--csv", notes)
    assert (blank.read_bytes(), notes.read_bytes()) == before


def test_a_missing_extra_gives_the_install_command(pictures, trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    error = refusal("-m", "fashionlab", "predict", pictures, "--run", trained)
    assert "pip install opencv-python-headless" in error


def test_bare_weights_work_as_a_file_or_in_a_folder(trained, sample, tmp_path):
    shutil.copy(trained / WEIGHTS, tmp_path)
    expected = load_run(trained).predict(sample.test.images[:5])
    for place in (tmp_path, tmp_path / WEIGHTS):
        assert load_run(place).predict(sample.test.images[:5]) == expected
        assert "plain softmax" in str(load_run(place))


@pytest.mark.parametrize("words", [["predict", ""], ["predict", "a", "--csv", ""], ["compare", ""]])
def test_an_empty_path_is_not_the_working_folder(words):
    assert "it is empty" in refusal("-m", "fashionlab", *words)


def test_any_sound_state_dict_loads_whatever_its_name(trained, sample, tmp_path):
    good, path = torch.load(trained / WEIGHTS), tmp_path / "best.pt"
    expected = load_run(trained).predict(sample.test.images[:5])
    for content, options in (
        ({name.removeprefix("linear."): value for name, value in good.items()}, {}),
        ({f"module.{name}": value for name, value in good.items()}, {}),
        ({"epoch": 3, "optimizer": {"lr": 0.1}, "model_state_dict": good}, {}),
    ):
        torch.save(content, path, **options)
        classifier = load_run(path)
        assert classifier.predict(sample.test.images[:5]) == expected
        assert f"{record(trained)['metrics']['accuracy']:.1%}" in str(classifier)


def test_torchs_oldest_format_is_named_and_the_advice_works(trained, tmp_path):
    old, new = tmp_path / "old.pth", tmp_path / "new.pth"
    torch.save(torch.load(trained / WEIGHTS), old, _use_new_zipfile_serialization=False)
    with pytest.raises(UserError, match="oldest format") as refused:
        load_run(old)
    advice = str(refused.value).rpartition(": ")[2].rstrip(".")
    exec(advice, {"torch": torch, "FILE": old, "NEW_FILE": new})
    assert load_run(new).network.linear.bias.equal(load_run(trained).network.linear.bias)


def test_a_path_that_does_not_exist_is_named():
    with pytest.raises(UserError, match=r"no file or folder typo\.pth"):
        load_run("typo.pth")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_weights_are_refused(trained, tmp_path):
    path, good = tmp_path / WEIGHTS, torch.load(trained / WEIGHTS)
    for content, cause in (
        (good | {"linear.bias": torch.full((10,), torch.nan)}, "not finite"),
        ({"fc.weight": torch.zeros(3)}, "not the plain state_dict"),
        ({"fc.weight": torch.zeros(26, 784)}, r"holds fc.weight \(26, 784\)"),
        ({name: value.roll(1, 0) for name, value in good.items()}, "near chance"),
        (torch.nn.Linear(784, 10), "holds a torch.nn.*Linear"),
        (torch.zeros(3), "holds a Tensor"),
        (Trap(tmp_path / "sprung"), "not the plain state_dict"),
    ):
        torch.save(content, path)
        with pytest.raises(UserError, match=cause):
            load_run(path)
    assert not (tmp_path / "sprung").exists()

    flipped = bytearray((trained / WEIGHTS).read_bytes())
    flipped[10_000] ^= 1
    path.write_bytes(flipped)
    with pytest.raises(UserError, match="damaged"):
        load_run(path)

    shutil.copy(trained / "run.json", tmp_path)
    torch.save(good | {"linear.bias": torch.zeros(10)}, path)
    for place in (tmp_path, path):
        with pytest.raises(UserError, match="from another run"):
            load_run(place)
