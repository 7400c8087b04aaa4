"""Recognising one recording under the names that different files give it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from nonlex.annotations.labelling import folded
from nonlex.audio.find import AUDIO_SUFFIXES


def without_audio_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name


class NameIndex:
    """Finds a name as written, else the only one that differs in case, suffix or leading folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        parts = _parts(name)
        alike = self._by_last_part.get(parts[-1], [])
        matches = [known for known, own in alike if own == parts] or [
            known for known, own in alike if own[-len(parts) :] == parts[-len(own) :]
        ]
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_last_part(self) -> dict[str, list[tuple[str, list[str]]]]:
        index = defaultdict(list)
        for name in self._names:
            parts = _parts(name)
            index[parts[-1]].append((name, parts))
        return index


def _parts(name: str) -> list[str]:
    # RTTM has no spaces in names, and writes underscores for them.
    return folded(without_audio_suffix(name)).replace(" ", "_").replace("\\", "/").split("/")
