"""Writing files so that a reader never sees half of one."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nonlex.errors import NonlexError


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise NonlexError(f"{path} exists already. Choose another name, or pass --force.")


@contextmanager
def atomic(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    if not replace:
        refuse_existing(path)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise NonlexError(f"Cannot write {path}: {error.strerror or error}.") from error
