import random

import pytest

from nonlex.corpora.download import download
from nonlex.errors import NonlexError

DATA = random.Random(0).randbytes(10_000)


@pytest.fixture
def fetch(server, tmp_path):
    server.files["/a"] = DATA
    return lambda: download(f"{server.address}/a", tmp_path / "a.zip").read_bytes()


def test_a_dropped_connection_is_tried_again_and_a_whole_file_is_kept(server, fetch, tmp_path):
    server.cuts = [1000] * 2
    assert fetch() == fetch() == DATA
    assert len(server.requests) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_half_a_file_is_never_kept(server, fetch, tmp_path):
    server.cuts = [4000] * 9
    with pytest.raises(NonlexError, match="Cannot download"):
        fetch()
    assert not list(tmp_path.iterdir())


def test_a_missing_file_is_named(server, tmp_path):
    with pytest.raises(NonlexError, match=r"/gone: .*404"):
        download(f"{server.address}/gone", tmp_path / "a.zip")
