"""The one exception that nonlex raises on purpose, and the one warning that it gives."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class NonlexError(Exception):
    """A problem that the user can mend. The message names the place, the cause and the remedy."""


class NonlexWarning(UserWarning):
    """Something that the user should know about a result that is still right."""


_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Give the user a `NonlexWarning`. The command line prints it on standard error, once."""
    notes = _collected.get()
    if notes is None:
        warnings.warn(text, NonlexWarning, stacklevel=2)
    elif text not in notes:
        notes.append(text)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """A list that receives this thread's notes in place of the user, without repeats."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
