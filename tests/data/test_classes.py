"""Classes come from the data and stay with the run, and odd data is called odd."""

import re
import string
import unicodedata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics
from support import (
    TRAIN,
    assert_repeats_its_test,
    dataset_of,
    digits,
    fashionlab,
    record,
    run,
    without_code,
    write_idx,
    write_pair,
)

from fashionlab import evaluate, load_run, save_run
from fashionlab.data.classes import CLOTHING_NAMES
from fashionlab.errors import UserError

IMAGES, DIGITS = digits()
WORDS = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])


def load(folder, images, labels, listing=None):
    write_pair(folder, images, labels, len(images) * 3 // 4)
    if listing:
        (folder / "classes.txt").write_text("\r\n".join(listing) + "\r\n\r\n", "utf-8-sig")
    return dataset_of(str(folder))


def names_of(dataset):
    labels = np.concatenate([dataset.train.labels, dataset.test.labels])
    return [dataset.classes.names[label] for label in labels]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (DIGITS, list("0123456789")),
        (DIGITS * 7 - 10, [str(n * 7 - 10) for n in range(10)]),
        (WORDS[DIGITS], sorted(WORDS)),
        (np.where(DIGITS < 5, "b", "B"), ["B", "b"]),
    ],
)
def test_numbers_sort_as_numbers_and_words_by_alphabet(labels, expected, tmp_path, capsys):
    dataset = load(tmp_path, IMAGES[:200], labels[:200])
    assert dataset.classes.names == expected
    assert names_of(dataset) == list(map(str, labels[:200]))
    assert ("classes.txt" in capsys.readouterr().err) == (labels.dtype.kind == "i")


def test_a_word_in_another_case_is_the_same_class(tmp_path):
    labels = np.resize(["Cat", "dog", "cat ", "DOG"], 100)
    assert load(tmp_path, IMAGES[:100], labels).classes.names == ["Cat", "dog"]


@pytest.mark.parametrize(
    ("labels", "listing"),
    [(DIGITS, WORDS), (DIGITS + 1, WORDS), (WORDS[DIGITS], WORDS), (DIGITS, [*WORDS, "ten"])],
)
def test_classes_txt_names_them(labels, listing, tmp_path):
    load(tmp_path, IMAGES[:100], labels[:100])  # a cached result must not hide the file
    dataset = load(tmp_path, IMAGES[:100], labels[:100], list(listing))
    assert dataset.classes.names == list(listing)
    assert names_of(dataset) == list(WORDS[DIGITS[:100]])


@pytest.mark.parametrize(
    ("labels", "listing", "cause"),
    [
        (DIGITS * 0, None, "2 to 100"),
        (np.arange(600) % 101, None, "more than 100 classes"),
        (DIGITS, ["a", "b"], "names 2 classes"),
        (np.where(DIGITS < 5, "hats", "shoes"), ["shoe", "hat"], "does not say which"),
        (DIGITS, ["a", *"abcdefghi"], "twice"),
    ],
)
def test_classes_that_cannot_be(labels, listing, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        load(tmp_path, IMAGES[:200], labels[:200], listing)


def test_words_are_named_in_pairs_and_in_either_unicode_form(tmp_path):
    labels = np.resize([unicodedata.normalize("NFD", "모자"), "shoes"], 40)
    dataset = load(tmp_path, IMAGES[:40], labels, ["shoes: shoe", "모자 = hat"])
    assert names_of(dataset) == ["hat", "shoe"] * 20
    assert (
        names_of(load(tmp_path, IMAGES[:40], labels, ["shoes", "모자"])) == ["모자", "shoes"] * 20
    )


def test_a_class_that_is_never_found_is_a_warning_whatever_the_accuracy(sample, tmp_path):
    labels = np.repeat([0, 1], [95, 5])
    dataset = load(tmp_path, IMAGES[:400], np.r_[np.repeat([0, 1], [100, 200]), labels])
    save_run(tmp_path / "out", evaluate(labels, np.eye(2)[[0] * 100], ["0", "1"]), dataset, "One")
    text = (tmp_path / "out" / "evaluation.txt").read_text()
    assert text.startswith("Test accuracy: 0.95\nBaseline accuracy: 0.05\n")
    assert "hardly ever gets these right: 1 (recall 0%)" in text
    assert "not clearly better than the baseline of 95%" in text


def test_clothing_names_are_for_clothes_alone(sample, tmp_path):
    images, labels = sample.train.images[:1000], sample.train.labels[:1000]
    pair, sandals = np.isin(labels, [0, 6]), labels == 5
    for case, (pixels, kinds, expected) in enumerate(
        [
            (images[:20], labels[:20], True),
            (images[sandals], labels[sandals], True),
            (images, (labels + 1) % 10, False),
            (255 - images[:200], labels[:200], False),
            (images[pair], labels[pair] // 6, False),  # here, 1 is not Trouser
            (images, np.char.replace(np.array(CLOTHING_NAMES), "Bag", "Purse")[labels], False),
            (IMAGES[DIGITS < 2], DIGITS[DIGITS < 2], False),
        ]
    ):
        assert (
            load(tmp_path / str(case), pixels, kinds).classes.names == CLOTHING_NAMES
        ) == expected


def test_a_stray_label_among_clothes_is_an_error(sample, tmp_path):
    labels = sample.train.labels[:100].copy()
    labels[90] = 10
    with pytest.raises(UserError, match=r"test\.csv, line 17, column label: found '10'"):
        load(tmp_path, sample.train.images[:100], labels)


def test_idx_labels_may_start_anywhere(tmp_path):
    parts = [SimpleNamespace(images=IMAGES[n:], labels=DIGITS[n:] + 11) for n in (0, 50)]
    dataset = dataset_of(str(write_idx(tmp_path, SimpleNamespace(train=parts[0], test=parts[1]))))
    assert names_of(dataset) == list(map(str, DIGITS[:100] + 11))


def test_digits_keep_their_names_through_every_command(tmp_path):
    names = [*WORDS[:7], "label", "=1+1", "<b>;nine"]
    load(tmp_path, IMAGES, DIGITS + 1, names)
    output = tmp_path / "out"
    run(TRAIN, "--data", tmp_path, "--recipe", "fast", "--epochs", 60, "--output", output)
    assert record(output)["class_names"] == names
    fashionlab("report", output)
    page = (output / "report.html").read_text("utf-8")
    assert not re.search("Zalando|Fashion-MNIST|Coat|<b>", without_code(page))

    flags = "--run", output, "--csv", tmp_path / "answers.csv"
    printed = fashionlab("predict", tmp_path / "test.csv", *flags).stdout
    assert f"test.csv: {record(output)['metrics']['accuracy']:.1%}" in printed
    assert list(pd.read_csv(tmp_path / "answers.csv"))[-3:] == [
        "label (class)",
        "'=1+1",
        "<b>;nine",
    ]

    # Dark on paper and large: cut out, but neither narrowed nor mirrored as clothes are.
    drawn = [
        Image.fromarray(np.pad(255 - row.reshape(28, 28), 9, constant_values=255))
        for row in IMAGES[:50]
    ]
    answers = load_run(output).predict([picture.resize((200, 200)) for picture in drawn])
    assert np.mean([answer.label for answer in answers] == DIGITS[:50]) > 0.85


def test_a_cnn_on_letters_does_not_mirror(tmp_path):
    images = IMAGES[DIGITS == 7].reshape(-1, 28, 28)
    images = np.stack([images, images[:, :, ::-1]], axis=1).reshape(-1, 784)
    write_pair(tmp_path, images, np.resize(["b", "d"], len(images)), 80)
    run(TRAIN, "--data", tmp_path, "--recipe", "cnn", "--output", tmp_path / "out")
    assert record(tmp_path / "out")["metrics"]["accuracy"] > 0.9
    assert_repeats_its_test(load_run(tmp_path / "out"), images[80:])


@pytest.mark.parametrize("recipe", ["ovr", "mlp", "tinyvgg"])
def test_every_recipe_takes_26_classes(recipe, tmp_path):
    write_pair(tmp_path, IMAGES, np.resize(list(string.ascii_uppercase), 600), 520)
    run(
        TRAIN,
        "--data",
        tmp_path,
        "--recipe",
        recipe,
        "--epochs",
        1,
        "--output",
        tmp_path / "out",
        drawn=recipe == "ovr",
    )
    assert len(load_run(tmp_path / "out").predict(IMAGES[0])[0].probabilities) == 26


def test_absent_classes_are_left_out_of_averages_and_tables(sample, tmp_path):
    shoes = np.flatnonzero(np.isin(sample.train.labels, [5, 7, 9]))[:300]
    write_pair(tmp_path, sample.train.images[shoes], sample.train.labels[shoes], 200)
    printed = run(TRAIN, "--data", tmp_path, "--output", tmp_path).stdout
    saved = np.load(tmp_path / "run.npz")
    f1 = metrics.f1_score(saved["labels"], saved["scores"].argmax(1), average="macro")
    assert re.search(rf"macro avg +\S+ +\S+ +{f1:.2f}", printed)
    assert "Trouser" not in printed + (tmp_path / "evaluation.txt").read_text()


def test_odd_test_data_is_named_in_the_terminal_and_the_file(sample, tmp_path):
    train = np.flatnonzero(sample.train.labels != 8)[:300]
    turned = sample.test.images[:95].reshape(-1, 28, 28).swapaxes(1, 2).reshape(-1, 784)
    images = np.concatenate([sample.train.images[train], sample.train.images[train[:5]], turned])
    labels = sample.train.labels[[*train, *train[:5]]].tolist() + sample.test.labels[:95].tolist()
    printed = run(
        TRAIN, "--data", write_pair(tmp_path, images, labels, 300), "--output", tmp_path
    ).stdout
    for text in (printed, (tmp_path / "evaluation.txt").read_text()):
        assert "5 of the 100 test images are also training images" in text
        assert "the test set has Bag, but no training image does" in text
        assert "the test images look transposed" in text
        assert "not clearly better than the baseline" in text


def test_sound_data_draws_no_warning(trained):
    assert "Warning" not in (trained / "evaluation.txt").read_text()
