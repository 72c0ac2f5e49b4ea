"""From a picture file to the 28x28 that the model sees."""

import io
import struct
import sys
import zlib

import cv2
import numpy as np
import pandas as pd
import pillow_heif
import pytest
import seaborn
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image
from support import HEADER

from benchmarks import catalogue
from fashionlab import load_run
from fashionlab.encoders import framing, opening
from fashionlab.encoders.pixels import Pixels
from fashionlab.errors import UserError


@pytest.fixture(scope="module")
def classifier(trained):
    return load_run(trained)


@pytest.fixture
def boot(sample):
    """An ankle boot, dark on white and off centre."""
    item = Image.fromarray(255 - sample.test.images[0].reshape(28, 28))
    page = Image.new("L", (400, 320), 255)
    page.paste(item.resize((224, 224), Image.Resampling.BICUBIC), (30, 70))
    return page


def seen(picture):
    return Pixels().view(picture).ravel().astype(int)


def transparent(page):
    image = Image.new("RGBA", page.size, "black")
    image.putalpha(Image.eval(page, lambda level: 255 - level))
    return image


def rotated(page, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    page.rotate(90, expand=True).save(path, exif=exif, quality=95)


def oddly_tagged(page, path):
    """Turned, and with its resolution as text, as some cameras write it."""
    tags = struct.pack("<H HHIHH HHI4s I", 2, 274, 3, 1, 6, 0, 282, 2, 3, b"72", 0)
    page.rotate(90, expand=True).save(path, exif=b"Exif\0\0II*\0\x08\0\0\0" + tags, quality=95)


def with_bits(bits):
    return lambda page, path: Image.fromarray(np.uint16(page) << bits - 8).save(path)


SAVED_AS = {
    "odd-exif.jpg": oddly_tagged,
    "10-bit.png": with_bits(10),
    "12-bit.tif": with_bits(12),
    "over-one.tif": lambda page, path: Image.fromarray(np.float32(page) / 250).save(path),
    **{f"plain.{kind}": lambda page, path: page.save(path) for kind in ("pgm", "tga", "jp2")},
    "plain.jpg": lambda page, path: page.save(path, quality=95),
    "plain.webp": lambda page, path: page.save(path, quality=95),
    "plain.heic": lambda page, path: pillow_heif.from_pillow(page.convert("RGB")).save(path),
    "rotated.jpg": rotated,
    "rotated.tif": lambda page, path: page.rotate(90, expand=True).save(path, tiffinfo={274: 6}),
    "shallow.png": lambda page, path: Image.fromarray(np.asarray(page, np.uint16)).save(path),
    "transparent.png": lambda page, path: transparent(page).save(path),
    "palette.png": lambda page, path: page.convert("RGB").quantize(256).save(path),
    "deep.png": lambda page, path: Image.fromarray(np.asarray(page, np.uint16) * 257).save(path),
    "cmyk.jpg": lambda page, path: page.convert("CMYK").save(path, quality=95),
    "float.tiff": lambda page, path: Image.fromarray(np.asarray(page, np.float32) / 255).save(path),
    "framed.png": lambda page, path: ImageOps.expand(page, 2, "black").save(path),
    "large.jpg": lambda page, path: page.resize((4000, 3200)).save(path),
    "mirrored.png": lambda page, path: page.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_any_way_of_saving_gives_the_plain_pictures_answer(name, boot, classifier, tmp_path):
    SAVED_AS[name](boot, tmp_path / name)
    assert np.abs(seen(tmp_path / name) - seen(boot)).mean() < 3
    plain, saved = classifier.predict([boot, tmp_path / name])
    assert saved.label == plain.label


def test_one_picture_needs_no_list(boot, classifier):
    grey, colours = np.asarray(boot), np.asarray(boot.convert("RGB"))
    from_arrays = [boot, grey, grey[..., None], grey[None], colours, colours.transpose(2, 0, 1)]
    from_arrays += [
        torch.tensor(from_arrays[-1]) / 255,
        grey.astype(np.uint16),
        grey.astype(np.uint16) * 257,
    ]
    for picture in from_arrays:
        assert classifier.predict(picture) == classifier.predict([boot])


def test_dataset_images_in_any_array(sample, classifier):
    rows = sample.test.images[:3]
    expected = classifier.predict(list(rows))
    frame = pd.DataFrame(rows, columns=HEADER[1:])
    labelled = frame.assign(label=[9, 2, 1]).sort_index(axis=1)
    for shape in ((3, 784), (3, 28, 28), (3, 28, 28, 1), (3, 1, 28, 28)):
        assert classifier.predict(rows.reshape(shape)) == expected
    for table in (frame, labelled, pd.DataFrame(rows / 255)):
        assert classifier.predict(table) == expected
    for one in (frame.iloc[0], rows[0].reshape(28, 28, 1), rows[0].reshape(1, 28, 28).repeat(3, 0)):
        assert [each.label for each in classifier.predict(one)] == [expected[0].label]


@pytest.mark.parametrize(
    ("colour_map", "axes", "options"),
    [
        ("viridis", True, {}),
        ("gray", False, {}),
        ("binary", True, {"format": "jpg"}),
        ("jet", False, {"bbox_inches": "tight", "pad_inches": 0}),
        ("Blues", True, {"transparent": True}),
    ],
)
def test_a_plot_of_an_image_gives_the_image(colour_map, axes, options, sample):
    for image in sample.test.images[:5]:
        figure, content = Figure(), io.BytesIO()
        chart = figure.subplots()
        drawn = chart.imshow(image.reshape(28, 28), cmap=colour_map)
        figure.colorbar(drawn) if axes else chart.set_axis_off()
        figure.savefig(content, **options)
        assert np.abs(seen(Image.open(content)) - image).mean() < 2


def test_a_heat_map_and_a_plot_with_no_outline(sample):
    for image in sample.test.images[[1, 2, 3]]:
        for draw in ("heat map", "bar"):
            figure, content = Figure(), io.BytesIO()
            chart = figure.subplots()
            if draw == "bar":
                figure.colorbar(chart.imshow(image.reshape(28, 28), cmap="binary"))
                chart.set_axis_off()
            else:
                seaborn.heatmap(image.reshape(28, 28), ax=chart)
            figure.savefig(content)
            assert np.corrcoef(seen(Image.open(content)), image)[0, 1] > 0.9


def test_a_picture_that_cannot_be_cut_out_is_still_something(classifier):
    china = load_sample_image("china.jpg")
    stripes = np.tile(np.repeat([60, 190], 25), (300, 6))  # the same at the border as inside
    crops = [china[y : y + 120, x : x + 120] for y in (130, 300) for x in range(0, 500, 80)]
    for picture in (stripes, *crops):
        assert seen(picture).max() == 255
    assert None not in [each.label for each in classifier.predict([stripes, *crops])]


def test_only_heic_needs_pillow_heif(boot, classifier, tmp_path, monkeypatch):
    for name in ("plain.jpg", "plain.heic"):
        SAVED_AS[name](boot, tmp_path / name)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert classifier.predict(tmp_path / "plain.jpg")[0].name == "Ankle boot"
    with pytest.raises(UserError, match="pip install pillow-heif"):
        classifier.predict(tmp_path / "plain.heic")


def test_a_dataset_image_passes_through_unchanged(sample):
    for image in sample.test.images:
        for form in (image, image / 255, Image.fromarray(image.reshape(28, 28)).convert("RGB")):
            np.testing.assert_array_equal(seen(form), image)


def test_every_dataset_image_counts_as_an_item(full):
    assert framing.has_item(full.train.images).all()
    assert framing.has_item(full.test.images).all()


@pytest.mark.slow
@pytest.mark.parametrize("style", catalogue.STYLES)
def test_catalogue_pictures_score_nearly_as_the_test_set(style, classifier, sample):
    random, images = np.random.default_rng(1), sample.test.images[:500]
    pictures = (Image.open(io.BytesIO(catalogue.picture(i, style, random))) for i in images)
    ours, originals = (
        np.mean([p.label for p in classifier.predict(some)] == sample.test.labels[:500])
        for some in (pictures, images)
    )
    assert ours > originals - 0.04


def test_an_item_is_cut_out_of_a_patterned_floor(sample):
    trouser = sample.test.images[2].reshape(28, 28)
    shape = np.pad(np.kron(trouser > 60, np.ones((8, 8), bool)), 40)
    floor = np.random.default_rng(0).integers(-25, 25, (38, 38, 1)).repeat(8, 0).repeat(8, 1)
    photo = np.where(shape[..., None], [30, 40, 110], floor + np.array([190, 150, 100]))
    image = seen(photo)
    silhouette = Image.fromarray(~shape).resize((round(304 * framing.FLAT_TO_WORN), 304))
    assert np.corrcoef(image, seen(silhouette))[0, 1] > 0.95
    np.testing.assert_array_equal(seen(photo), image)


@pytest.mark.parametrize("size", [(1, 1), (28, 28), (40, 33), (300, 400), (1500, 2000)])
def test_blank_or_noise_is_no_item(size, classifier):
    random, shape = np.random.default_rng(0), (*size, 3)
    pictures = [np.full(shape, level) for level in (0, 30, 128, 255)]
    pictures += [random.integers(0, 256, shape), random.integers(0, 256, size)]
    pictures += [random.normal(200, 6, shape).clip(0, 255), np.zeros((*size, 4))]
    pictures.append(np.linspace(120, 220, size[1]) + random.normal(0, 2, size))  # a lit wall
    assert {(p.label, str(p)) for p in classifier.predict(pictures)} == {(None, "no item found")}


@pytest.mark.filterwarnings("error")
def test_over_250_megapixels_is_refused_from_the_header(tmp_path):
    def claiming(width, height):
        Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
        old = path.read_bytes()
        header = b"IHDR" + struct.pack(">II", width, height) + old[24:29]
        path.write_bytes(old[:12] + header + struct.pack(">I", zlib.crc32(header)) + old[33:])
        return path

    with pytest.raises(UserError, match="250 megapixels"):
        opening.opened(claiming(25_000, 10_001))
    with pytest.raises(UserError, match="cut short"):  # within the limit, so it is decoded
        opening.opened(claiming(25_000, 10_000))
    assert Image.MAX_IMAGE_PIXELS == 89_478_485  # Pillow's own


@pytest.mark.parametrize("array", [np.full((28, 28), np.nan), np.full((9, 9), -1), np.zeros(100)])
def test_an_array_that_is_no_picture(array, classifier):
    with pytest.raises(UserError, match="array"):
        classifier.predict([array])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_sixteen_bit_colour_of_any_depth(bits, suffix, tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (40, 30, 3))
    deep = np.uint16(colours * ((2**bits - 1) / 255))
    cv2.imwrite(str(tmp_path / f"a{suffix}"), deep[..., ::-1])
    np.testing.assert_allclose(opening.opened(tmp_path / f"a{suffix}"), colours, atol=1)
