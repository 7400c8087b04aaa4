"""The corpus as the jobs see it: surveyed and extracted shard by shard, checked and split."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nonlex import fingerprints
from nonlex.annotations.events import Event
from nonlex.arrays import Array
from nonlex.audio import decode
from nonlex.corpora.corpus import Corpus, CorpusOptions, Recording
from nonlex.corpora.read import read_corpus
from nonlex.corpora.splits import partitioned
from nonlex.errors import collected_notes
from nonlex.features.cache import AudioFile, Cache
from nonlex.features.grid import frame_count, frame_truth
from nonlex.features.tracks import Tracks
from nonlex.studies.jobs import Row, log, read_json, write_json


def _key(event: Event) -> str:
    """The event as fingerprints have always spelled it, whatever fields it gains."""
    return f"Event(start={event.start!r}, end={event.end!r}, label={event.label!r}, score=None)"


@dataclass(frozen=True)
class Index:
    """The split corpus, with each recording's audio digest and number of frames, by its name."""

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
        source = AudioFile(recording.path, recording.channel, self.digests[recording.name])
        return cache.tracks(source, names)

    def lengths(self, recordings: Sequence[Recording]) -> Array:
        return np.array([self.n_frames[recording.name] for recording in recordings], int)

    def truth(self, recordings: Sequence[Recording], label: str) -> Array:
        """Each frame's truth, with the recordings laid end to end."""
        pieces = [frame_truth(r.events, label, self.n_frames[r.name]) for r in recordings]
        return np.concatenate([np.empty(0, np.int8), *pieces])

    def record(self) -> Row:
        """The corpus for `run.json`. Its fingerprint covers audio, labels and split, no path."""
        corpus = self.corpus
        content = [
            (
                r.name,
                self.digests[r.name],
                r.channel,
                r.unit,
                r.partition,
                list(map(_key, r.events)),
            )
            for r in corpus.recordings
        ]
        return {
            "name": corpus.name,
            "fingerprint": fingerprints.of_value([content, corpus.labels]),
            "recordings": len(corpus.recordings),
            "labels": corpus.labels,
            "grouped_by": corpus.grouped_by,
            "synthetic": corpus.synthetic,
            "notes": corpus.notes,
        }


def unit_numbers(recordings: Sequence[Recording]) -> Array:
    """Each recording's group, counted from 0."""
    return np.unique([r.unit for r in recordings], return_inverse=True)[1].astype(np.int32)


def shard_of(name: str, shards: int) -> int:
    """A recording's shard. It is stable, so that adding a recording disturbs one shard."""
    return zlib.crc32(name.encode(errors="replace")) % shards


def survey(
    folder: str, annotations: Mapping[str, Any], shard: int, shards: int, output: str
) -> None:
    """Decode every file once, so that an unreadable one stops the run before any training."""
    corpus = read_corpus(folder, CorpusOptions(**annotations), probe_audio=False)
    found = {}
    for r in corpus.recordings:
        if shard_of(r.name, shards) == shard:
            with collected_notes() as notes:
                n_frames = frame_count(sum(map(len, decode.blocks(r.path, r.channel))))
            found[r.name] = {
                "path": str(r.path),
                "channel": r.channel,
                "digest": fingerprints.of_file(r.path),
                "n_frames": n_frames,
                # The report shows them, and gives away no path.
                "notes": [note.replace(str(r.path), r.path.name) for note in notes],
            }
    log.info("Read %d recordings.", len(found))
    write_json(output, found)


def fill_cache(survey: str, cache: Cache, track: str, output: str) -> None:
    """Extract one track for those recordings of a surveyed shard that the cache lacks."""
    sources = [
        AudioFile(Path(a["path"]), a["channel"], a["digest"]) for a in read_json(survey).values()
    ]
    extracted = sum(cache.fill(source, track) for source in sources)
    log.info("Extracted %d recordings; %d were in the cache.", extracted, len(sources) - extracted)
    write_json(output, [str(cache.path(source, track)) for source in sources])


def write_index(
    folder: str,
    surveys: Sequence[str],
    output: str,
    *,
    name: str,
    annotations: Mapping[str, Any],
    dev_share: float,
    seed: int,
) -> None:
    """Check the annotations against the audio and split the corpus, once for all jobs."""
    corpus = read_corpus(folder, CorpusOptions(**annotations))
    notes = list(corpus.notes)
    if not any(recording.partition == "dev" for recording in corpus.recordings):
        notes.append(f"The corpus names no dev set, so one was drawn by {corpus.grouped_by}.")
    audio = {name: found for path in surveys for name, found in read_json(path).items()}
    recordings = []
    for r in partitioned(corpus, dev_share, seed).recordings:
        notes += audio[r.name].pop("notes")
        if not audio[r.name]["n_frames"]:
            notes.append(f"The recording {r.name} has no samples, and was left out.")
            continue
        events = [(event.start, event.end, event.label) for event in r.events]
        fields = {"speaker": r.speaker, "group": r.group, "partition": r.partition or "train"}
        recordings.append({"name": r.name, "events": events, **fields, **audio[r.name]})
    for note in notes:
        log.info("%s", note)
    about = {"name": name, "labels": corpus.labels, "synthetic": corpus.synthetic, "notes": notes}
    write_json(output, {**about, "recordings": recordings})
