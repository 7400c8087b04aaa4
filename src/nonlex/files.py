"""Writing files: whole or not at all, never over an input, and over other files only if asked."""

import errno
import os
import shutil
import signal
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from nonlex.errors import NonlexError

AnyPath = str | os.PathLike[str]
# Says what an existing file holds that its replacement would not, such as "the tiers A and B".
Loss = Callable[[Path], str | None]


class Inputs:
    """The files that a command reads, known by identity, so that no link or spelling hides one.

    Make one for a command that writes many files: it looks at each input only once.
    """

    def __init__(self, paths: Iterable[AnyPath | None]) -> None:
        self._paths = [Path(path) for path in paths if path is not None]

    def __iter__(self) -> Iterator[Path]:
        return iter(self._paths)

    def holds(self, found: os.stat_result) -> bool:
        return (found.st_dev, found.st_ino) in self._identities

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        identities = set()
        for path in self._paths:
            with suppress(OSError):
                found = path.stat()
                identities.add((found.st_dev, found.st_ino))
        return identities


def check_writable(
    path: Path,
    *,
    replace: bool,
    inputs: Iterable[AnyPath | None] = (),
    loss: Loss | None = None,
) -> None:
    """Raise now what `atomic` would raise after the work. Nothing is created."""
    with _blaming(path):
        if not _is_device(path):
            _refuse(path, replace, inputs, loss)
            folder = next(parent for parent in _target(path).parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def atomic(
    path: Path,
    *,
    replace: bool = True,
    inputs: Iterable[AnyPath | None] = (),
    loss: Loss | None = None,
) -> Iterator[Path]:
    """A scratch path, with the suffix of `path`, that becomes `path` if the block succeeds.

    Without `replace` an existing file is refused, also one that appears meanwhile. One of the
    `inputs` is always refused. A replaced file keeps its permissions, and a symbolic link stays
    and leads to the new file. Missing folders are made. A device or a pipe is written into.
    """
    inputs = inputs if isinstance(inputs, Inputs) else Inputs(inputs)
    with _blaming(path):
        device, target = _is_device(path), _target(path)
        if not device:
            _refuse(path, replace, inputs, loss)
            target.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.gettempdir()) if device else target.parent
    scratch = folder / f".{os.urandom(16).hex()}{path.suffix}"
    try:
        try:
            yield scratch
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _failure(error, path, scratch) from error
        with _blaming(path):
            if device:
                with scratch.open("rb") as source, path.open("wb") as sink:
                    shutil.copyfileobj(source, sink)
            elif replace or not _linked(scratch, target):
                _refuse(path, replace, inputs, loss)
                _inherit(target, scratch)
                scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


def unwind_on_termination() -> None:
    """Make SIGTERM and SIGHUP end this process as Ctrl-C does, which removes its scratch files."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        # A signal that is ignored, as under nohup, stays so. Only the main thread may set one.
        if number and signal.getsignal(number) == signal.SIG_DFL:
            with suppress(ValueError):
                signal.signal(number, lambda received, _: sys.exit(128 + received))


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _refuse(path: Path, replace: bool, inputs: Iterable[AnyPath | None], loss: Loss | None) -> None:
    try:
        found = _target(path).stat()
    except FileNotFoundError:
        return
    if stat.S_ISDIR(found.st_mode):
        raise NonlexError(f"{path} is a folder. Name a file.")
    if (inputs if isinstance(inputs, Inputs) else Inputs(inputs)).holds(found):
        raise NonlexError(
            f"{path} is one of the inputs, and is never replaced. Choose another name."
        )
    if not replace:
        lost = loss and loss(path)
        advice = f": --force would replace it, and lose {lost}" if lost else ", or pass --force"
        raise NonlexError(f"{path} exists already. Choose another name{advice}.")


def _linked(scratch: Path, target: Path) -> bool:
    """Whether `target` was made in one step. It fails if the name is taken, and on FAT disks."""
    try:
        target.hardlink_to(scratch)
    except OSError:
        return False
    return True


def _inherit(old: Path, new: Path) -> None:
    """Give `new` the group, owner and permissions of `old`, as far as this user may."""
    if not old.exists():
        return
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)
    os.utime(new)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NonlexError(f"Cannot write {path}: {error.strerror or error}.") from error


def _failure(error: OSError, path: Path, scratch: Path) -> NonlexError:
    """The error for the place that failed, which may be another that the writer was using."""
    cause = error.strerror or error
    if isinstance(error.filename, str | Path) and scratch.name not in str(error.filename):
        return NonlexError(f"{error.filename}: {cause}.")
    if error.errno in (errno.ENOSPC, errno.EDQUOT) and _has_room(scratch):
        return NonlexError(
            f"{cause}, though there is room for {path}. Free the temporary folder "
            f"{tempfile.gettempdir()}, or name another in TMPDIR."
        )
    return NonlexError(f"Cannot write {path}: {cause}.")


def _has_room(scratch: Path) -> bool:
    """A failed write does not name its file, so try another."""
    try:
        with scratch.open("ab") as file:
            file.write(os.urandom(1 << 20))
    except OSError:
        return False
    return True
