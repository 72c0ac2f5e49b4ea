import os

import pytest
from hypothesis import HealthCheck, settings
from support import TRAIN, run

from fashionlab.data import sources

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
        patch.setenv("MPLCONFIGDIR", str(tmp_path_factory.mktemp("matplotlib")))
        patch.setenv("MPLBACKEND", "Agg")
        patch.setenv("OMP_NUM_THREADS", "1")  # tests run side by side
        yield


@pytest.fixture
def home(monkeypatch, tmp_path_factory):
    """A home folder with empty caches."""
    folder = tmp_path_factory.mktemp("home")
    isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def sample():
    return sources.load("sample")


@pytest.fixture(scope="session")
def full():
    if not sources.DEBIAN_DIR.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs the full data: apt-get install dataset-fashion-mnist")
    return sources.load(str(sources.DEBIAN_DIR))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run on the sample. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("trained") / "outputs"
    run(TRAIN, "--recipe", "fast", "--output", folder)
    return folder
