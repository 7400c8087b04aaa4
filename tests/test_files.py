import errno
import os
import signal
import subprocess
import sys
import threading

import pytest

from nonlex import files
from nonlex.errors import NonlexError, NonlexWarning, collected_notes, note
from nonlex.files import atomic, check_writable


def write(path, text="new", **rules):
    with atomic(path, **rules) as scratch:
        scratch.write_text(text)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    return tmp_path / "old.txt"


def test_a_failed_write_changes_nothing(old):
    with pytest.raises(ZeroDivisionError), atomic(old) as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept(tmp_path, monkeypatch, hard_links):
    if not hard_links:
        monkeypatch.setattr(files, "_linked", lambda *paths: False)
    write(tmp_path / "sub" / "free.txt", replace=False)
    path = tmp_path / "sub" / "a.txt"
    with pytest.raises(NonlexError, match="exists already"), atomic(path, replace=False) as scratch:
        scratch.write_text("mine")
        path.write_text("theirs")
    assert sorted(path.read_text() for path in path.parent.iterdir()) == ["new", "theirs"]


@pytest.mark.parametrize("name", ["old.txt", "soft.txt", "hard.txt", "missing/../old.txt"])
def test_an_input_is_never_replaced_under_any_name(old, name):
    (old.parent / "soft.txt").symlink_to(old)
    (old.parent / "hard.txt").hardlink_to(old)
    for attempt in (check_writable, write):
        with pytest.raises(NonlexError, match="one of the inputs"):
            attempt(old.parent / name, replace=True, inputs=iter([None, "gone.wav", old]))
    assert old.read_text() == "old"


def test_replacing_keeps_the_link_and_the_permissions(old):
    old.chmod(0o640)
    os.utime(old, (0, 0))
    link = old.parent / "link.txt"
    link.symlink_to(old.name)
    write(link)
    assert link.is_symlink()
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o640)
    assert old.stat().st_mtime > 0


def test_the_refusal_says_what_would_be_lost(old):
    with pytest.raises(NonlexError, match="--force would replace it, and lose the text old"):
        check_writable(old, replace=False, loss=lambda path: f"the text {path.read_text()}")


@pytest.mark.parametrize("name", ["old.txt/a.csv", "old.txt/sub/a.csv", "x" * 300, "."])
def test_a_place_that_cannot_be_written_is_found_early(old, name):
    with pytest.raises(NonlexError, match=r"Cannot write|is a folder"):
        check_writable(old.parent / name, replace=True)


def test_the_early_check_creates_nothing(tmp_path):
    check_writable(tmp_path / "a" / "b.csv", replace=False)
    assert not list(tmp_path.iterdir())


def test_a_pipe_is_written_into(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    write(pipe, replace=False)
    reader.join(10)
    assert (received, pipe.is_fifo()) == (["new"], True)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), "Free the temporary folder"),
        (OSError(errno.EACCES, "Denied", "other.wav"), "^other.wav: Denied"),
        (OSError(errno.EIO, "Bad disk"), "^Cannot write .*a.csv: Bad disk"),
    ],
)
def test_a_failure_is_blamed_on_its_own_place(tmp_path, error, message):
    with pytest.raises(NonlexError, match=message), atomic(tmp_path / "a.csv"):
        raise error
    assert not list(tmp_path.iterdir())


def test_termination_leaves_no_scratch_file(tmp_path):
    script = """
import pathlib, signal, sys
from nonlex.files import atomic, unwind_on_termination
unwind_on_termination()
with atomic(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    signal.raise_signal(signal.SIGTERM)
"""
    status = subprocess.call([sys.executable, "-c", script, tmp_path / "a.csv"])
    assert (status, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_a_note_is_a_warning_unless_it_is_collected():
    with pytest.warns(NonlexWarning) as given:
        with collected_notes() as notes:
            note("kept")
            note("kept")
        note("given")
    assert (notes, [str(warning.message) for warning in given]) == (["kept"], ["given"])
