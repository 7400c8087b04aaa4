"""The corpus as the jobs see it: split, with each recording's length and place in the cache."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array
from nonlex.corpora.corpus import Corpus, Recording
from nonlex.features.cache import Cache, Source
from nonlex.features.grid import frame_truth
from nonlex.features.tracks import Tracks
from nonlex.studies.jobs import read_json


@dataclass(frozen=True)
class Index:
    corpus: Corpus
    digests: Mapping[str, str]
    n_frames: Mapping[str, int]

    @classmethod
    def load(cls, path: str | Path) -> "Index":
        stored = read_json(path)
        entries = stored["recordings"]
        digests = {entry["name"]: entry.pop("digest") for entry in entries}
        n_frames = {entry["name"]: entry.pop("n_frames") for entry in entries}
        for entry in entries:
            entry.update(path=Path(entry["path"]), events=tuple(Event(*e) for e in entry["events"]))
        recordings = tuple(Recording(**entry) for entry in entries)
        labels, notes = tuple(stored["labels"]), tuple(stored["notes"])
        return cls(
            Corpus(stored["name"], recordings, labels, stored["synthetic"], notes),
            digests,
            n_frames,
        )

    def partition(self, name: str) -> list[Recording]:
        return [recording for recording in self.corpus.recordings if recording.partition == name]

    def tracks(self, recording: Recording, cache: Cache, names: Iterable[str]) -> Tracks:
        source = Source(recording.path, recording.channel, self.digests[recording.name])
        return cache.tracks(source, names)

    def lengths(self, recordings: Sequence[Recording]) -> Array:
        return np.array([self.n_frames[recording.name] for recording in recordings], int)

    def truth(self, recordings: Sequence[Recording], label: str) -> Array:
        """Each frame's truth, with the recordings laid end to end."""
        pieces = [frame_truth(r.events, label, self.n_frames[r.name]) for r in recordings]
        return np.concatenate([np.empty(0, np.int8), *pieces])


def unit_numbers(recordings: Sequence[Recording]) -> Array:
    """Each recording's group, counted from 0."""
    return np.unique([r.unit for r in recordings], return_inverse=True)[1].astype(np.int32)
