"""data_prep.py, run and imported."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import (
    PREPARE,
    TEST_CSV,
    TRAIN,
    TRAIN_CSV,
    checkout,
    imported,
    process,
    refusal,
    write_csvs,
)


@pytest.fixture
def csvs(tmp_path, sample, monkeypatch):
    monkeypatch.setenv("FASHION_DATA", str(write_csvs(tmp_path, sample)))
    return tmp_path


def test_the_tutorials_names_hold_what_pandas_reads(csvs):
    from data_prep import DATA_DIR, X_test, X_train, load_csv, y_test, y_train

    assert csvs == DATA_DIR
    (csvs / "other.csv").write_bytes((csvs / TEST_CSV).read_bytes())
    for name, X, y in ((TRAIN_CSV, X_train, y_train), ("other.csv", X_test, y_test)):
        table = pd.read_csv(csvs / name)
        pixels = table.drop(columns="label")
        np.testing.assert_array_equal(X, pixels.to_numpy(np.float32) / 255.0, strict=True)
        pd.testing.assert_series_equal(y, table["label"])
        again, _, columns = load_csv(name)
        np.testing.assert_array_equal(again, X)
        assert columns.equals(pixels.columns)
    with pytest.raises(FileNotFoundError):
        load_csv("absent.csv")


def test_it_describes_the_data_without_torch():
    result = process("-X", "importtime", PREPARE)
    for fact in ("Source: sample", "bundled sample", "(6000, 784)", "0.0 to 1.0"):
        assert fact in result.stdout
    assert result.stdout.splitlines()[-1].split() == ["9:", "Ankle", "boot", "600", "100"]
    assert not imported(result) & {"torch", "transformers"}


def test_a_named_source_never_falls_back(tmp_path):
    assert "no folder" in refusal(PREPARE, "--data", "~absent/data")
    assert "lacks" in refusal(PREPARE, FASHION_DATA=tmp_path)


def test_help_and_import_load_and_write_nothing(home, tmp_path):
    project = checkout(tmp_path / "project")
    for arguments in (
        (PREPARE.name, "--help"),
        (TRAIN.name, "--help"),
        ("-c", "import train_multiclass; from data_prep import BASE_DIR"),
    ):
        process(*arguments, cwd=project, FASHION_DATA=tmp_path / "absent")
    assert not (project / "outputs").exists()
    assert not list(home.iterdir())


def test_show_draws_beside_the_script_from_any_folder(tmp_path):
    project = checkout(tmp_path / "project")
    script = project / PREPARE.name
    for rows, name, backend in (
        ((3, 17), "training_rows.png", "Agg"),
        ((), "classes.png", "module://a_notebooks_backend.inline"),  # inherited, and not installed
    ):
        assert (
            "no display"
            in process(script, "--show", *rows, cwd=tmp_path, MPLBACKEND=backend).stderr
        )
        assert Image.open(project / "outputs" / name).width > 900
    assert "0 to 5999" in refusal(PREPARE, "--show", 6000)


def test_a_cp1252_console_survives_any_folder_name(tmp_path, sample):
    folder = write_csvs(tmp_path / "данные", sample)
    assert "\\u0434" in process(PREPARE, "--data", folder, PYTHONIOENCODING="cp1252").stdout
