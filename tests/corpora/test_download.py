import random

import pytest

from nonlex.corpora.download import download
from nonlex.errors import NonlexError

DATA = random.Random(0).randbytes(10_000)


@pytest.fixture
def fetch(server, tmp_path):
    server.files["/a"] = DATA
    return lambda: download(f"{server.address}/a", tmp_path / "a.zip").read_bytes()


def test_a_dropped_connection_resumes_and_a_whole_file_is_kept(server, fetch, tmp_path, capsys):
    server.cuts = [1000] * 4
    assert fetch() == fetch() == DATA
    assert [span for _, span in server.requests] == [None] + [
        f"bytes={n}000-" for n in (1, 2, 3, 4)
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]
    assert "a.zip: " in capsys.readouterr().err


def test_a_server_that_cannot_resume_sends_it_all_again(server, fetch):
    server.cuts, server.ranges = [1000], False
    assert fetch() == DATA


@pytest.mark.parametrize("later", [DATA, DATA[::-1]], ids=["same", "changed"])
def test_a_later_run_resumes_only_the_same_file(server, fetch, tmp_path, later):
    server.cuts = [4000, 0, 0]
    with pytest.raises(NonlexError, match="closed after 4000 of 10000"):
        fetch()
    assert not (tmp_path / "a.zip").exists()
    server.files["/a"] = later
    assert fetch() == later
    assert server.requests[-1] == ("/a", "bytes=4000-")


def test_a_run_killed_after_the_last_byte_recovers(server, fetch, tmp_path):
    server.cuts = [4000, 0, 0]
    with pytest.raises(NonlexError):
        fetch()
    (tmp_path / "a.zip.part").write_bytes(DATA)
    assert fetch() == DATA


def test_a_missing_file_is_asked_for_once(server, tmp_path):
    with pytest.raises(NonlexError, match=r"/gone: .*404"):
        download(f"{server.address}/gone", tmp_path / "a.zip")
    assert len(server.requests) == 1


def test_a_web_page_is_not_taken_for_the_file(server, fetch):
    server.kind = "text/html"
    with pytest.raises(NonlexError, match="web page"):
        fetch()
