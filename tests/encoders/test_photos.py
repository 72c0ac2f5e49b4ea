"""Photographs, through the real pretrained networks: mostly the quick one."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance, ImageOps
from sklearn.datasets import load_sample_image
from support import (
    KINDS,
    TRAIN,
    block,
    dataset_of,
    fashionlab,
    imported,
    process,
    record,
    refusal,
    run,
    write_photos,
)

from fashionlab import load_run
from fashionlab.encoders import duplicates, siglip
from fashionlab.encoders.features import Features
from fashionlab.encoders.pretrained import DINOV2, NETWORKS, SIGLIP, download

QUICK = "--features", "dinov2"


def load(folder):
    return dataset_of(str(folder), "dinov2")


@pytest.fixture(scope="module", params=["dinov2", pytest.param("siglip", marks=pytest.mark.slow)])
def output(request, tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp(request.param) / "outputs"
    run(TRAIN, "--data", photos, "--output", folder, *QUICK * (request.param == "dinov2"))
    return folder


def test_photographs_train_the_tutorials_layer_to_honest_probabilities(output):
    saved, network = (
        record(output),
        output.parent.name.rstrip("0123456789").replace("dinov", "dinov2"),
    )
    assert (saved["class_names"], saved["model"]["key"]) == (list(KINDS), "softmax")
    assert saved["input"]["features"] == str(NETWORKS[network])
    assert saved["data"]["test_counts"] == saved["data"]["train_counts"] == [10] * 3
    assert saved["metrics"]["accuracy"] > 0.85
    confidence = np.load(output / "run.npz")["probabilities"].max(axis=1).mean()
    assert confidence == pytest.approx(saved["metrics"]["accuracy"], abs=0.1)
    # So that a program written for other features cannot load them by mistake.
    assert [file.name for file in output.glob("*.pth")] == [f"{network}_logistic_model.pth"]


def test_a_blank_picture_is_no_item(output):
    (said,) = load_run(output).predict(Image.new("RGB", (300, 200), "white"))
    assert (said.label, said.name, said.probabilities) == (None, "no item found", {})


@pytest.mark.slow
def test_siglips_two_halves_are_those_of_transformers(pretrained):
    import torch
    from transformers import SiglipModel

    folder = download(SIGLIP)
    theirs = SiglipModel.from_pretrained(folder)
    for ours, half, given in (
        (siglip.Vision, theirs.vision_model, torch.randn(2, 3, 224, 224)),
        (siglip.Text, theirs.text_model, torch.randint(1000, (2, 64))),
    ):
        rows = ours(folder / "model.safetensors")(given)
        torch.testing.assert_close(rows, half(given).pooler_output, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_true_names_teach_from_one_picture_a_class_and_wrong_ones_are_ignored(photos, tmp_path):
    for case, names in (("true", KINDS), ("wrong", ["sneaker", "trouser", "bag"])):
        for kind, name in zip(KINDS, names, strict=True):
            (tmp_path / case / name).mkdir(parents=True)
            shutil.copy(photos / kind / "0.jpg", tmp_path / case / name)
        # With no learning to speak of, the weights are the first ones.
        flags = "--data", tmp_path / case, "--lr", 1e-30, "--output", tmp_path / case / "out"
        printed = run(TRAIN, *flags).stdout
        classifier = load_run(tmp_path / case / "out")
        if case == "true":
            assert "The class names helped" in printed
            files = sorted(photos.glob("*/[1-4].jpg"))
            said = [each.name for each in classifier.predict(files)]
            assert np.mean(np.array(said) == [file.parent.name for file in files]) > 0.9
        else:
            assert "The class names did not help" in printed
            assert classifier.network.linear.weight.abs().max() < 1e-20


def test_only_a_folds_training_pictures_judge_the_names(photos, tmp_path, monkeypatch):
    judged, real = [], Features.first_weights
    monkeypatch.setattr(Features, "first_weights", lambda *a: judged.append(len(a[2])) or real(*a))
    run(TRAIN, "--data", photos, *QUICK, "--epochs", 1, "--output", tmp_path)
    assert judged == [30, *(30 - np.bincount(load(photos).folds))]


def test_a_cnn_needs_pixels(photos, tmp_path):
    flags = "--data", photos, *QUICK, "--recipe", "cnn", "--output", tmp_path
    assert "needs 28x28 pixels" in refusal(TRAIN, *flags)


def test_the_same_command_again_imports_no_network(photos):
    load(photos)
    result = process("-X", "importtime", "data_prep.py", "--data", photos, *QUICK)
    assert "(24, 768)" in result.stdout
    assert not imported(result) & {"transformers", "torch", "cv2"}


def another_shot(file, random):
    image = Image.open(file).rotate(random.uniform(-4, 4), Image.Resampling.BICUBIC)
    left, top, right, bottom = random.uniform(0.03, 0.08, 4) * (*image.size, *image.size)
    image = image.crop((left, top, image.width - right, image.height - bottom))
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.8, 1.1))


def test_only_new_pictures_cost_and_copies_are_one_group(photos, tmp_path, monkeypatch):
    load(photos)
    data = shutil.copytree(photos, tmp_path / "moved")
    viewed, real = [], Features.view
    monkeypatch.setattr(Features, "view", lambda *both: viewed.append(both) or real(*both))
    random = np.random.default_rng(0)
    for n in range(3):
        file = data / "bag" / f"{n}.jpg"
        Image.open(file).reduce(2).save(file.with_stem(f"{n} small"), quality=70)
        ImageOps.mirror(Image.open(file)).save(file.with_stem(f"{n} mirrored"))
        Image.open(file).rotate(90 * (n + 1), expand=True).save(file.with_stem(f"{n} turned"))
        another_shot(file, random).save(file.with_stem(f"{n} again"))
    dataset = load(data)
    assert len(viewed) == 12
    group = dict(zip(dataset.train.files, dataset.train.groups, strict=True))
    assert all(group[file] == group[file.with_stem(file.stem.split()[0])] for file in group)
    assert len(set(group.values())) >= 28  # of the 30: some silhouettes are very alike


def test_near_copies_that_cross_the_users_own_split_are_counted(photos, sample, tmp_path):
    shutil.copytree(photos, tmp_path / "train")
    write_photos(tmp_path / "test", sample, each=1, start=50)
    ImageOps.mirror(Image.open(photos / "bag" / "0.jpg")).save(tmp_path / "test" / "bag" / "m.jpg")
    (warning,) = load(tmp_path).warnings
    assert warning.startswith("1 of the 4 test images share a group")
    assert "bag/m.jpg" in warning


def test_a_still_scene_is_one_group_unless_it_has_a_test_set():
    random, scene = np.random.default_rng(0), load_sample_image("china.jpg")
    views = np.repeat(scene[None], 12, axis=0)
    for view, (top, left) in zip(views, random.integers(100, 300, (12, 2)), strict=True):
        view[top : top + 8, left : left + 8] = 255
    rows = np.float32(random.normal(size=768) + 0.05 * random.normal(size=(2, 768)).repeat(6, 0))
    thumbnails, hashes = (
        np.array(list(map(duplicates.thumbnail, views))),
        np.arange(12, dtype=np.uint64),
    )
    for has_test_set, count in ((True, 12), (False, 1)):
        assert len(set(duplicates.groups(rows, hashes, thumbnails, 0.78, has_test_set))) == count


def test_a_picture_is_known_by_its_file_however_it_is_resized(photos, home, monkeypatch, tmp_path):
    def known():
        return [each.content_hash for each in Features(DINOV2).prepare([photos / "bag" / "0.jpg"])]

    before, real = known(), Features.view
    shutil.rmtree(home / "cache")
    monkeypatch.setattr(Features, "view", lambda *both: real(*both) ^ 1)
    assert known() == before


def test_a_damaged_deleted_or_read_only_cache_changes_nothing(photos, home):
    def row():
        return next(Features(DINOV2).prepare(sorted(photos.glob("bag/*"))[:count])).row

    count = 1
    first = row()
    (entry,) = home.glob("cache/fashionlab/dinov2/*")
    whole = entry.read_bytes()
    for damaged in (whole.replace(first[:4].tobytes(), bytes(16)), b"junk" * 999):
        entry.write_bytes(damaged)
        np.testing.assert_array_equal(row(), first)
        assert first.tobytes() in entry.read_bytes()
    shutil.rmtree(home / "cache")
    (home / "cache").touch()
    count = 3
    np.testing.assert_array_equal(row(), first)


def test_predict_scores_folders_and_a_stranger_keeps_its_probabilities(output, photos, tmp_path):
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "temple.jpg")
    (tmp_path / "bag").mkdir()
    shutil.copy(photos / "bag" / "1.jpg", tmp_path / "bag")
    Image.open(photos / "bag" / "2.jpg").save(tmp_path / "bag" / "saved again.png")
    flags = "--run", output, "--csv", tmp_path / "a.csv", "--preview", tmp_path / "a.png"
    printed = fashionlab("predict", tmp_path / "temple.jpg", tmp_path / "bag", *flags).stdout
    assert "temple.jpg: unlike the training pictures (" in printed
    assert "2 of these 2 pictures were in the model's training data" in printed
    answers = pd.read_csv(tmp_path / "a.csv")
    assert answers["label"].isna().tolist() == [True, False, False]
    assert answers["class"].tolist() == [
        answers.loc[0, list(KINDS)].astype(float).idxmax(),
        "bag",
        "bag",
    ]


@pytest.mark.slow
def test_the_docs_snippet_needs_no_fashionlab(photos, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(TRAIN, "--data", photos, "--output", "outputs")
    Image.fromarray(np.tile(load_sample_image("flower.jpg"), (4, 4, 1))).save("photo.jpg")  # unsure
    (ours,) = load_run("outputs").predict("photo.jpg")
    code, names = block("docs/your-data.md", "SiglipVisionModel"), {}
    assert "fashionlab" not in code
    exec(code, names)
    expected = [ours.probabilities[name] for name in KINDS]
    np.testing.assert_allclose(names["probabilities"], expected, atol=1e-3)


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_several_shots_of_each_item_do_not_make_strangers_of_new_items(network):
    random = np.random.default_rng(0)
    kinds, labels = random.normal(size=(4, 768)), np.arange(60) % 3
    items, new_items = kinds[labels] + 0.7 * random.normal(size=(2, 60, 768))
    shots = items.repeat(5, axis=0) + 0.3 * random.normal(size=(300, 768))
    encoder = Features(network).fitted(shots, labels.repeat(5), np.arange(60).repeat(5))
    assert encoder.in_distribution(new_items).mean() > 0.9
    assert not encoder.in_distribution(kinds[3:]).any()


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
@pytest.mark.parametrize(("classes", "each"), [(2, 5), (3, 6), (3, 10)])
def test_a_few_pictures_are_enough_to_turn_strangers_away(network, classes, each):
    random, labels, passed = np.random.default_rng(0), np.arange(classes * each) % classes, []
    for _ in range(50):
        kinds = random.normal(size=(classes + 20, 768))
        items, new_items = kinds[labels] + 2 * random.normal(size=(2, len(labels), 768))
        encoder = Features(network).fitted(items, labels, np.arange(len(labels)))
        passed.append(
            [encoder.in_distribution(rows).mean() for rows in (new_items, kinds[classes:])]
        )
    own, strangers = np.mean(passed, axis=0)
    assert 1 - own < 1.5 / len(labels)  # a new one is the least typical of N + 1 once in N + 1
    assert strangers < 0.1
