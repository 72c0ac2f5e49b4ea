import importlib
import os
import sys
from pathlib import Path

# Before torch is imported: tests run side by side, and threads that wait for a core are very slow.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "Agg"

import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from support import TRAIN, dataset_of, run, write_csvs, write_photos

from fashionlab.data import sources
from fashionlab.encoders.pretrained import NETWORKS

os.environ["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # its list of fonts is slow to make again

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def isolate(patch, home):
    """Name the data, and keep caches, logins and proxies of the real user out of reach."""
    for name in list(os.environ):
        if name.startswith("KAGGLE") or name.lower().endswith("_proxy"):
            patch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        patch.setenv(name, str(home))
    patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    patch.setenv("FASHION_DATA", "sample")


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture
def home(monkeypatch, tmp_path_factory):
    """A home folder with empty caches."""
    folder = tmp_path_factory.mktemp("home")
    isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def sample():
    return dataset_of("sample")


@pytest.fixture(scope="session")
def small(tmp_path_factory, sample):
    """A folder with 300 training and 100 test rows. Copy it before changing it."""
    return write_csvs(tmp_path_factory.mktemp("small"), sample)


def need(group):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {group}")


def onnx_runtime():
    if sys.version_info >= (3, 15):
        pytest.skip("the export ran, but onnxruntime has no build for Python 3.15 to run the file")
    return importlib.import_module("onnxruntime")


@pytest.fixture(scope="session")
def pretrained():
    from huggingface_hub import try_to_load_from_cache

    for network in NETWORKS.values():
        name = network.repository
        if not try_to_load_from_cache(name, "model.safetensors", revision=network.revision):
            need(f"{name} on disk: train with --features {network.key} once, to download it")


@pytest.fixture(scope="session")
def photos(tmp_path_factory, sample, pretrained):
    """Ten simulated photographs of each of three classes. Copy it before changing it."""
    return write_photos(tmp_path_factory.mktemp("photos") / "data", sample, each=10)


@pytest.fixture(scope="session")
def full():
    if not sources.DEBIAN_DIR.is_dir():
        need("the full data: apt-get install dataset-fashion-mnist")
    return dataset_of(str(sources.DEBIAN_DIR))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run on the sample. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("trained") / "outputs"
    run(TRAIN, "--recipe", "fast", "--output", folder, drawn=True)
    return folder
