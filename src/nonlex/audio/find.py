"""Finding files in folders, without opening them."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from nonlex.errors import NonlexError

AUDIO_SUFFIXES = frozenset(
    {
        *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".au"),
        *(".caf", ".sph", ".wv", ".ape", ".mp2", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".m4b"),
        *(".aac", ".ac3", ".amr", ".wma", ".mka", ".weba", ".mp4", ".m4v", ".mov", ".mkv"),
        *(".webm", ".avi", ".wmv", ".flv", ".mpg", ".mpeg", ".mts", ".m2ts", ".3gp", ".ogv"),
    }
)


def files_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Files at any depth with one of the lower-case `suffixes`, in a fixed order, none hidden."""

    def fail(error: OSError) -> None:
        raise NonlexError(f"Cannot list {error.filename}: {error.strerror}.")

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        base = Path(parent)
        if (real := base.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and name[name.rfind(".") :].lower() in suffixes:
                yield base / name


def find_audio(paths: Iterable[str | Path]) -> list[Path]:
    """Replace each folder by the audio in it, and drop repeats.

    Any other path stays, even a missing one, so that it fails alone when it is read.
    """
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        files = list(files_under(path, AUDIO_SUFFIXES)) if path.is_dir() else [path]
        if not files:
            raise NonlexError(f"{path} holds no audio files, such as .wav, .flac, .mp3 or .mp4.")
        for file in files:
            found.setdefault(file.absolute(), file)
    return list(found.values())
