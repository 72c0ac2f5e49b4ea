"""From a picture file to the 28x28 that the model sees."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from benchmarks import catalogue
from fashionlab import load_run
from fashionlab.console import UserError
from fashionlab.pictures import preparing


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
    return preparing.prepare(preparing.opened(picture)).astype(int)


def transparent(page):
    image = Image.new("RGBA", page.size, "black")
    image.putalpha(Image.eval(page, lambda level: 255 - level))
    return image


def rotated(page, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    page.rotate(90, expand=True).save(path, exif=exif, quality=95)


SAVED_AS = {
    "plain.jpg": lambda page, path: page.save(path, quality=95),
    "plain.webp": lambda page, path: page.save(path, quality=95),
    "plain.heic": lambda page, path: pillow_heif.from_pillow(page.convert("RGB")).save(path),
    "rotated.jpg": rotated,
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
    for picture in (boot, np.asarray(boot.convert("RGB"))):
        assert classifier.predict(picture) == classifier.predict([boot])


def test_a_dataset_image_passes_through_unchanged(sample):
    for image in sample.test.images:
        for form in (image, image / 255, Image.fromarray(image.reshape(28, 28)).convert("RGB")):
            np.testing.assert_array_equal(seen(form), image)


def test_every_dataset_image_counts_as_an_item(full):
    assert preparing.has_item(full.train.images).all()
    assert preparing.has_item(full.test.images).all()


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
    silhouette = Image.fromarray(~shape).resize((round(304 * preparing.FLAT_TO_WORN), 304))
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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_over_250_megapixels_is_refused_from_the_header(tmp_path):
    def claiming(width, height):
        Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
        old = path.read_bytes()
        header = b"IHDR" + struct.pack(">II", width, height) + old[24:29]
        path.write_bytes(old[:12] + header + struct.pack(">I", zlib.crc32(header)) + old[33:])
        return path

    with pytest.raises(UserError, match="250 megapixels"):
        preparing.opened(claiming(25_000, 10_001))
    with pytest.raises(UserError, match="cut short"):  # within the limit, so it is decoded
        preparing.opened(claiming(25_000, 10_000))


@pytest.mark.parametrize("array", [np.full((28, 28), np.nan), np.full((9, 9), -1), np.zeros(100)])
def test_an_array_that_is_no_picture(array, classifier):
    with pytest.raises(UserError, match="array"):
        classifier.predict([array])
