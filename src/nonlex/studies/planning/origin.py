"""Where a run's corpus comes from, and what can be known about it before any job."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nonlex import fingerprints
from nonlex.corpora.corpus import CorpusOptions
from nonlex.corpora.read import read_corpus
from nonlex.errors import NonlexError
from nonlex.studies.survey import shard_of

RECIPES = ("demo", "svc", "ami")
# An hour of 16-bit WAV at 16 kHz. Compressed audio holds more, which retries make up for.
_BYTES_PER_HOUR = 115e6
_MOST_SHARDS = 64


@dataclass(frozen=True)
class Origin:
    """`place` is a recipe's name or a folder's resolved path. `hours` is a rough guess.

    `audio` has one fingerprint for each shard's files, and `annotations` one for everything else.
    A recipe's files are inputs of the jobs instead, so its fingerprints are constant. It keeps
    what it fetches in `store`, which all runs from the same source share.
    """

    place: str
    name: str
    labels: tuple[str, ...]
    hours: float
    audio: tuple[str, ...]
    annotations: str = ""
    store: str = ""

    @property
    def is_recipe(self) -> bool:
        return self.place in RECIPES


def _shard_count(hours: float) -> int:
    """A power of two, so that it seldom changes, with up to two hours in each."""
    return min(_MOST_SHARDS, 2 ** math.ceil(math.log2(max(1, hours / 2))))


def _source_fingerprint(source: str | None) -> str:
    """Of an address, or of the state of a local archive or folder."""
    local = Path(source).expanduser() if source else None
    files = [] if local is None else sorted([local, *local.rglob("*")] if local.exists() else [])
    states = [(path, *fingerprints.of_state(path)) for path in files if path.is_file()]
    return fingerprints.of_value([source, states])


def _of_recipe(recipe: str, config: Mapping[str, Any]) -> Origin:
    labels: tuple[str, ...] = ("confirmation", "filler", "laughter")
    if recipe == "demo":
        hours = config["demo"]["recordings"] * config["demo"]["duration_s"] / 3600
    elif recipe == "svc":
        labels, hours = ("filler", "laughter"), 8.4
    else:
        # Four headsets for half an hour; a series such as ES2002 has four meetings.
        meetings = config["ami"]["meetings"]
        hours = sum(400 if m == "all" else 8 if len(m) == 6 else 2 for m in meetings)
    labels = tuple(config["annotations"]["labels"]) or labels
    store = f"results/downloads/{recipe}-{_source_fingerprint(config[recipe].get('source'))[:8]}"
    return Origin(recipe, recipe, labels, hours, ("",) * _shard_count(hours), store=store)


def _of_folder(folder: Path, options: CorpusOptions) -> Origin:
    corpus = read_corpus(folder, options, probe_audio=False)
    states = [recording.path.stat() for recording in corpus.recordings]
    hours = sum(state.st_size for state in states) / _BYTES_PER_HOUR
    shards: list[list[object]] = [[] for _ in range(_shard_count(hours))]
    for r, state in zip(corpus.recordings, states, strict=True):
        # The change time betrays a replacement that kept the old file's size and date.
        shards[shard_of(r.name, len(shards))].append(
            (r.name, r.path, r.channel, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        )
    annotations = [(r.name, r.speaker, r.group, r.partition, r.events) for r in corpus.recordings]
    return Origin(
        str(folder.resolve()),
        corpus.name,
        corpus.labels,
        hours,
        tuple(map(fingerprints.of_value, shards)),
        fingerprints.of_value([annotations, corpus.labels, corpus.synthetic, corpus.notes]),
    )


def origin_of(config: Mapping[str, Any]) -> Origin:
    corpus = config["corpus"]
    if corpus in RECIPES:
        return _of_recipe(corpus, config)
    folder = Path(corpus).expanduser()
    if not folder.is_dir():
        raise NonlexError(
            f"'corpus': {corpus} is neither a folder nor one of {', '.join(RECIPES)}."
        )
    return _of_folder(folder.resolve(), CorpusOptions(**config["annotations"]))
