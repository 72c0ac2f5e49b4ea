"""A CSV in any ordinary form gives the clean arrays, and a broken one an error with its cause."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import HEADER, cells, text

from fashionlab.data import csv_file, table
from fashionlab.data.classes import CLOTHES
from fashionlab.data.files import DataFile
from fashionlab.errors import UserError

CLASS_NAMES = CLOTHES.names


@pytest.fixture
def clean(sample):
    return sample.train.images[:12], sample.train.labels[:12]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "train.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = csv_file.read(DataFile(path))
        return found._replace(labels=CLOTHES.labels_of(found))

    return read


def assert_holds(split, images, labels):
    np.testing.assert_array_equal(split.images, images, strict=True)
    np.testing.assert_array_equal(split.labels, labels, strict=True)


def headed(names):
    return lambda rows: text([names, *rows[1:]])


def pixels_as(spell, separator=","):
    return lambda rows: text(
        [rows[0], *([row[0], *(spell(int(c)) for c in row[1:])] for row in rows[1:])], separator
    )


def labels_as(spell):
    return lambda rows: text([rows[0], *([spell(int(row[0])), *row[1:]] for row in rows[1:])])


def frame(rows):
    return pd.DataFrame(np.array(rows[1:], int), columns=rows[0])


def changed(line, column, value):
    def change(rows):
        rows[line - 1][column] = value
        return text(rows)

    return change


def savetxt(rows):
    out = io.StringIO()
    np.savetxt(out, np.array(rows[1:], float), delimiter=",", header=",".join(rows[0]))
    return out.getvalue()


FORMS = {
    "clean": text,
    "no final newline": lambda rows: text(rows).rstrip(),
    "utf-16 without a BOM": lambda rows: text(rows, "\t").encode("utf-16-le"),
    "title in cp1252": lambda rows: ("Données, été; 2017\n\n" + text(rows)).encode("cp1252"),
    "title padded by Excel": lambda rows: "Fashion" + "," * 784 + "\n" + text(rows),
    "a rule of hashes": lambda rows: "#," * 30 + "\n" + text(rows),
    "sep line": lambda rows: "sep=;\n" + text(rows, ";"),
    "rows of separators": lambda rows: text([*rows[:3], [""] * 785, *rows[3:], [""] * 785]),
    "trailing separator on data only": lambda rows: text(rows[:1]) + text(rows[1:], end=",\n"),
    "trailing separator on header only": lambda rows: text(rows[:1], end=",\n") + text(rows[1:]),
    "upper case": headed([name.upper() for name in HEADER]),
    "from pixel0": headed(["label", *(f"pixel{i}" for i in range(784))]),
    "1x1": headed(["label", *(f"{r}x{c}" for r in range(1, 29) for c in range(1, 29))]),
    "R's X1x1": headed(["label", *(f"X{r}x{c}" for r in range(1, 29) for c in range(1, 29))]),
    "R's V1": headed([f"V{i}" for i in range(1, 786)]),
    "R's y": lambda rows: text(
        [[*(f"V{i}" for i in range(1, 785)), "y"], *([*row[1:], row[0]] for row in rows[1:])]
    ),
    "any label name, and an index": lambda rows: (
        frame(rows).rename(columns={"label": "Art"}).to_csv()
    ),
    "OpenML": headed(["class", *HEADER[1:]]),
    "alphabetical": lambda rows: frame(rows).sort_index(axis=1).to_csv(index=False),
    "pandas index": lambda rows: frame(rows).to_csv(),
    "pandas index twice": lambda rows: pd.read_csv(io.StringIO(frame(rows).to_csv())).to_csv(),
    "pandas without names": lambda rows: pd.DataFrame(frame(rows).to_numpy()).to_csv(),
    "pandas index, no header": lambda rows: frame(rows).to_csv(header=False),
    "text id": lambda rows: text([[f"img{n}" if n else "id", *r] for n, r in enumerate(rows)]),
    "numpy savetxt": savetxt,
    "no header": lambda rows: text(rows[1:]),
    "no header, label last": lambda rows: text([[*row[1:], row[0]] for row in rows[1:]]),
    "no header, names": lambda rows: text([[CLASS_NAMES[int(r[0])], *r[1:]] for r in rows[1:]]),
    "labels 3.0": labels_as("{}.0".format),
    "labels as names": labels_as(lambda label: CLASS_NAMES[label].upper()),
    "quoted decimal commas": pixels_as('"{},0"'.format),
    "fractions": pixels_as(lambda level: f"{max(level - 0.4, 0):.1f}"),
    "scaled": pixels_as(lambda level: f"{level / 255:.6f}"),
    "scaled with commas": pixels_as(lambda level: f"{level / 255:.6f}".replace(".", ","), ";"),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_clean_arrays(form, clean, read):
    split = read(FORMS[form](cells(*clean)))
    assert_holds(split, *clean)
    assert ("already scaled" in split.remark) == form.startswith("scaled")


def workbook(_):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    return out.getvalue()


def scaled_but_for_one_cell(rows):
    lines = [line.split(",") for line in FORMS["scaled"](rows).splitlines()]
    return changed(5, 9, "1.7")(lines)


FAULTS = {
    "line 4, column pixel37: found an empty cell": changed(4, 37, ""),
    "line 4, column pixel784: found an empty cell": changed(4, 784, ""),
    "line 4, column pixel37: found 'n/a'": changed(4, 37, "n/a"),
    "line 2, column pixel1: found 'nan'": changed(2, 1, "nan"),
    "line 3, column pixel5: found '256'": changed(3, 5, "256"),
    "line 3, column pixel5: found '-1'": changed(3, 5, "-1"),
    "line 3, column pixel5: found '1_0'": changed(3, 5, "1_0"),
    "line 5, column label: found '10'": changed(5, 0, "10"),
    "line 5, column label: found '2.5'": changed(5, 0, "2.5"),
    "line 5, column label: found 'Hat'": changed(5, 0, "Hat"),
    "line 5, column label: found an empty cell": changed(5, 0, ""),
    "line 5, column label: found 'NA'": changed(5, 0, "NA"),
    "line 3, column pixel5: found '300'": changed(3, 5, "300"),
    "no pixel columns, only id, label": lambda rows: "id,label\n" + "0,3\n" * 30,
    "no pixel columns, only file, kind": lambda rows: "file,kind\n" + "a.jpg,cat\n" * 30,
    "which column holds the labels: a, b": lambda rows: text(
        [["a", "b", *HEADER[1:]], *([row[0], *row] for row in rows[1:])]
    ),
    "line 6: found 786 cells .* longer": changed(6, 3, "1,2"),
    "line 2: found 786 cells .* longer": lambda rows: text(rows[:1]) + text(rows[1:], end=",7\n"),
    "line 13: .* shorter. Is the file truncated": lambda rows: text(rows)[:-300],
    "duplicate column name 'pixel1'": changed(1, 2, "Pixel1"),
    "783 pixel columns, none for pixel 2": changed(1, 2, "colour"),
    "found 4 columns": lambda rows: "Dress,0,0,0\n" + text(rows[1:]),
    "is empty": lambda _: "",
    "is empty\\.": lambda _: "\n \n",
    "empty below its header": lambda rows: text(rows[:1]),
    "has no labels": lambda rows: text([row[1:] for row in rows]),
    "has no labels\\.": lambda rows: text([row[1:] for row in rows[1:]]),
    "cannot tell": lambda rows: text([[*row[:-1], "3"] for row in rows[1:]]),
    "cannot tell whether": lambda rows: text([[str(n), *r[1:]] for n, r in enumerate(rows[1:9])]),
    "look standardised: ": pixels_as(lambda level: f"{(level - 73) / 90:.4f}"),
    "look standardised\\.": pixels_as(lambda level: f"{level / 90:.4f}"),
    "line 5, column pixel9: .* mixes rows": scaled_but_for_one_cell,
    "Git LFS pointer": lambda _: "version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "HTML page": lambda _: "\n<!DOCTYPE html><title>Sign in</title>",
    "Excel workbook": workbook,
    "truncated or damaged": lambda rows: gzip.compress(text(rows).encode())[:-500],
    "too long": lambda _: gzip.compress(b"0" * 10_000_000),
    "does not start with a table": lambda rows: text(rows, "|"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault_is_named(message, clean, read):
    with pytest.raises(UserError, match=f"train.csv.*{message}"):
        read(FAULTS[message](cells(*clean)))


def test_the_whole_file_decides_the_scale(clean, read, monkeypatch):
    monkeypatch.setattr(csv_file, "CHUNK", 2)
    images, labels = clean[0].copy(), clean[1]
    images[:4] = images[:4] > 100  # two chunks that look scaled on their own
    assert_holds(read(text(cells(images, labels))), images, labels)


def test_a_sorted_file_without_a_header_is_judged_by_its_whole_column(sample, read):
    rows = np.argsort(sample.train.labels[:3000], kind="stable")  # 300 of label 0 come first
    images, labels = sample.train.images[rows], sample.train.labels[rows]
    assert_holds(read(text(cells(images, labels)[1:])), images, labels)


def test_one_fraction_among_whole_numbers_is_rounded_on_any_numpy(clean, read):
    assert read(changed(3, 5, "12.7")(cells(*clean))).images[1, 4] == 13


def test_the_row_limit_is_exact(clean, read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 11)
    assert len(read(text(cells(*clean)[:-1], end="\n\n")).labels) == 11
    with pytest.raises(UserError, match="more than 11 rows"):
        read(text(cells(*clean)))


@st.composite
def arrays(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.integers(1, 5))
    images = random.integers(0, 256, (count, 784), np.uint8)
    images[random.random(images.shape) < draw(st.sampled_from([0, 0.5, 0.95]))] = 0
    return images, random.integers(0, 10, count)


@given(data=st.data(), given_arrays=arrays())
def test_any_arrays_in_any_form_read_back_equal(read, data, given_arrays):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    separator, cell = pick(",", ";", "\t"), pick("{}", '"{}"', " {} ", ' "{}"')
    point = "." if separator == "," and '"' not in cell else pick(".", ",")
    spell = pick(str, "{:.1f}".format, lambda level: f"{level / 255:.6f}")
    name = pick(str, "{:.1f}".format, CLASS_NAMES.__getitem__)
    rows = [HEADER] + [
        [name(label), *(spell(level).replace(".", point) for level in pixels.tolist())]
        for pixels, label in zip(*given_arrays, strict=True)
    ]
    order = pick(range(785), [*range(1, 785), 0], np.random.default_rng(0).permutation(785))
    rows = [[row[at] for at in order] for row in rows]
    if pick(False, True):
        rows = [[str(n * 300) if n else "id", *row] for n, row in enumerate(rows)]
    end = pick("", separator) + pick("\n", "\r\n", "\r", "\n\n")
    content = pick("", "My data\n") + text([map(cell.format, row) for row in rows], separator, end)
    encoded = content.encode(pick("utf-8", "utf-8-sig", "utf-16"))
    assert_holds(read(pick(bytes, gzip.compress)(encoded)), *given_arrays)


@given(data=st.data(), given_arrays=arrays())
def test_a_damaged_file_gives_the_right_arrays_or_our_error(read, data, given_arrays):
    content = text(cells(*given_arrays)).encode()
    at = data.draw(st.sampled_from([n for n, byte in enumerate(content) if byte in b",\n"]))
    junk = data.draw(st.sampled_from([b"", b",,", b"\n", b'"', b";", b"\0", b",x,", b"\xff", None]))
    damaged = content[:at] if junk is None else content[:at] + junk + content[at + 1 :]
    try:
        split = read(damaged)
    except UserError:
        return
    # A file cut at the end of a row is a valid shorter file.
    rows = damaged.count(b"\n") if junk is None else None
    assert_holds(split, *(array[:rows] for array in given_arrays))
