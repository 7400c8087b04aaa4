import importlib
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def _missing(reason):
    """A missing prerequisite skips a test on a user's machine, and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        _missing("needs the real corpora in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def need_module():
    def load(name):
        try:
            return importlib.import_module(name)
        except (ImportError, OSError):
            return _missing(f"needs the Python package {name}")

    return load


@pytest.fixture(scope="session")
def need_program():
    return lambda name: shutil.which(name) or _missing(f"needs the program {name}")


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """A folder with two minutes of synthetic speech from six voices. Copy it before changing it."""
    from nonlex.corpora.demo import generate

    folder = tmp_path_factory.mktemp("corpus") / "small"
    generate(folder, seed=1, recordings=18, duration_s=7.0, speakers=6)
    return folder
