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
    """Finds a name as written, else the only one that differs in case, suffix or first folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        matches = self.alike(name)
        return matches[0] if len(matches) == 1 else None

    def alike(self, name: str) -> list[str]:
        parts = _parts(name)
        matches = self._by_parts.get(parts) or self._by_ending.get(parts)
        for skipped in range(1, len(parts)):
            matches = matches or self._by_parts.get(parts[skipped:])
        return sorted(matches or ())

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], list[str]]:
        index = defaultdict(list)
        for name in self._names:
            index[_parts(name)].append(name)
        return index

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[str]]:
        index: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for parts, names in self._by_parts.items():
            for skipped in range(1, len(parts)):
                index[parts[skipped:]] += names
        return index


def _parts(name: str) -> tuple[str, ...]:
    # RTTM has no spaces in names, and writes underscores for them.
    return tuple(folded(without_audio_suffix(name)).replace(" ", "_").replace("\\", "/").split("/"))
