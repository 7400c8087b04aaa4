"""What the rules ask before any job runs: paths, grids, parameters and resources.

Snakemake reruns a job when the text of its parameters changes. So each job's parameters are its
own settings, with sorted keys, and fingerprints of its code and of the files behind its inputs.
"""

import math
import os
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

from nonlex import fingerprints
from nonlex.corpora.corpus import CorpusOptions
from nonlex.corpora.read import read_corpus
from nonlex.errors import NonlexError
from nonlex.features.sets import SETS
from nonlex.features.tracks import track_fingerprint
from nonlex.models.families import family_named
from nonlex.studies.brandt import design as brandt
from nonlex.studies.configuration import checked, refuse_repeated_keys
from nonlex.studies.index import shard_of
from nonlex.studies.jobs import read_json
from nonlex.studies.krikke import design as krikke
from nonlex.studies.results import ResultsFolder
from nonlex.studies.tables import TABLES
from nonlex.wording import readable

RECIPES = ("demo", "svc", "ami")
# An hour of 16-bit WAV at 16 kHz. Compressed audio holds more, which retries make up for.
_BYTES_PER_HOUR = 115e6
_MOST_SHARDS = 64
_BUNDLED = ("default", "light")


@dataclass(frozen=True)
class Origin:
    """Where a run's corpus comes from, and what can be known about it before any job.

    `place` is a recipe's name or a folder's resolved path. `hours` is a rough guess. `audio` has
    one fingerprint for each shard's files, and `annotations` one for everything else. A recipe's
    files are inputs of the jobs instead, so its fingerprints are constant. It keeps what it fetches
    in `store`, which all runs from the same source share.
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


def _states(path: Path) -> list[tuple[Path, os.stat_result]]:
    """A file, or every file in a folder, with its size and dates."""
    return [(each, each.stat()) for each in sorted([path, *path.rglob("*")]) if each.is_file()]


def _source_fingerprint(source: str | None) -> str:
    """A digest of an address, or of the state of a local archive or folder."""
    local = Path(source).expanduser() if source else None
    states = _states(local) if local and local.exists() else []
    return fingerprints.of_value([source, [(p, s.st_size, s.st_mtime_ns) for p, s in states]])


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


@dataclass(frozen=True)
class Compared:
    """An entry of `compare`: a model that `load` takes, or predictions.

    `fingerprint` changes with anything that could change what it finds. `shown` is a model as the
    report's command names it: with no folder outside the working one.
    """

    name: str
    source: str
    is_model: bool
    fingerprint: str
    shown: str


@cache
def _model_fingerprint(model: str) -> str:
    from nonlex.detection.detector import load

    detector = load(model)
    tracks = [track_fingerprint(t, detector.settings, detector.network) for t in detector.tracks]
    learnt = detector.training.get("fingerprints")
    rules = [repr(head.rules) for head in (*detector.heads, *detector.optional)]
    return fingerprints.of_value([detector.checksum, rules, tracks, learnt])


def _names(entries: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Each entry's stem, or as much more of its path as tells it from the others."""

    def options(entry: str) -> list[str]:
        if entry in _BUNDLED:
            return [entry, f"bundled {entry}"]
        path = Path(os.path.abspath(Path(entry).expanduser()))  # noqa: PTH100
        endings = [readable("/".join(path.parts[-n:])) for n in range(1, len(path.parts))]
        return [readable(path.name if path.is_dir() else path.stem), *endings]

    choices = list(map(options, entries))
    uses = Counter([*taken, *(name for own in choices for name in set(own))])
    names = [next((name for name in own if uses[name] == 1), None) for own in choices]
    if None in names:
        raise NonlexError(f"'compare': {entries[names.index(None)]} is listed twice.")
    return [name for name in names if name]


def compared(entries: Sequence[str], families: Sequence[str]) -> dict[str, Compared]:
    """The entries of `compare`, each under a key that is safe as a file's name."""
    found = {}
    for entry, name in zip(entries, _names(entries, families), strict=True):
        path = Path(entry).expanduser()
        source = entry if entry in _BUNDLED else str(path.absolute())
        if entry not in _BUNDLED and not path.exists():
            raise NonlexError(
                f"'compare': {entry} is no file or folder, nor the bundled 'default'."
            )
        if is_model := entry in _BUNDLED or path.suffix == ".nonlex" or zipfile.is_zipfile(path):
            fingerprint = _model_fingerprint(source)
        else:
            states = [(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in _states(path)]
            fingerprint = fingerprints.of_value(states)
        key = (
            name if re.fullmatch(r"\w[\w.-]{0,80}", name, re.ASCII) else fingerprints.of_value(name)
        )
        shown = path.name if path.is_absolute() or ".." in path.parts else path.as_posix()
        found[key] = Compared(name, source, is_model, fingerprint, shown * is_model)
    return found


@contextmanager
def stopping_plainly() -> Iterator[None]:
    """End Snakemake with a message and no traceback."""
    try:
        yield
    except (NonlexError, OSError) as error:
        sys.exit(f"nonlex: {error}")


def _hide_spaces_in_interpreter() -> None:
    """Snakemake does not quote the interpreter's path, so one with spaces is found by PATH."""
    if " " in sys.executable:
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]


class Plan:
    """The checked configuration, and the answers that follow from it."""

    def __init__(self, config: Mapping[str, Any], files: Iterable[str], root: str) -> None:
        """`files` are those that `config` was read from. `root` is the Snakefile's folder."""
        _hide_spaces_in_interpreter()
        self._root = Path(str(root))
        refuse_repeated_keys(files)
        self.config = checked(config, self._root / "workflow/schemas/config.schema.yaml")
        self._families = {name: family_named(name) for name in self.config["detectors"]}
        self.compared = compared(self.config["compare"], self.config["detectors"])
        self.origin = origin_of(self.config)
        self.results = ResultsFolder(self.config["name"] or self.origin.name, self.origin.place)
        own = [self.results.path / name for name in ("report.html", "run.json")]
        recipe = self.recipe_files("recordings.csv", "events.csv")
        self.results.refuse_foreign([*own, *recipe, *self.tables(*TABLES)])
        self.since = self.results.recorded_since()
        self.shards = range(len(self.origin.audio))
        self.gmm_labels = [label for label in krikke.FEATURES if label in self.origin.labels]
        self.svm_sets = self.config["svm"]["features"] if brandt.LABEL in self.origin.labels else []

    @property
    def corpus_folder(self) -> str:
        return str(self.results.path / "corpus") if self.origin.is_recipe else self.origin.place

    def recipe_files(self, *names: str) -> list[str]:
        """These tables of the corpus, if a rule makes them."""
        return [f"{self.corpus_folder}/{name}" for name in names if self.origin.is_recipe]

    def recipe(self) -> dict[str, Any]:
        """All that decides what a recipe makes."""
        settings = self.settings("corpus", self.config["corpus"], "seed")
        return {"settings": settings, "store": self.origin.store, "code": self.code("recipe")}

    def recipe_is_current(self) -> bool:
        """Whether the corpus was made with these settings. If so, the user's edits to it stay."""
        record = self.results.path / "work/recipe.json"
        return record.exists() and read_json(record) == self.recipe()

    def gmm_sets(self) -> list[tuple[str, str]]:
        """Each label with each of its configured feature sets."""
        wanted = self.config["gmm"]["features"]
        return [
            (label, f) for label in self.gmm_labels for f in wanted if f in krikke.FEATURES[label]
        ]

    def skipped(self, *labels: str) -> list[str]:
        """A line for each of these labels, by default the papers' three, that is not annotated."""
        return [
            f"Skipped {label}: the corpus does not annotate it."
            for label in labels or (*krikke.FEATURES, brandt.LABEL)
            if label not in self.origin.labels
        ]

    def gmm_tracks(self, *sets: str) -> list[str]:
        level = ["intensity"] if self.config["gmm"]["speech_only"] else []
        return sorted({*level, *(track for name in sets for track in SETS[name].tracks)})

    def svm_tracks(self, features: str) -> list[str]:
        return [*SETS[features].tracks, "vad"]

    def family_tracks(self, name: str) -> list[str]:
        """The tracks that are extracted for a family. Its own job runs the bundled network."""
        family = self._families[name]
        return [] if family.adapts else [*SETS[family.features].tracks, "audible"]

    def family_base(self, name: str) -> str:
        """A fingerprint of the bundled model, if the family starts from it."""
        return _model_fingerprint("default") if self._families[name].adapts else ""

    def extracted(self, tracks: Iterable[str]) -> list[str]:
        """The files that say that these tracks are in the cache."""
        folder = self.results.path / "work/tracks"
        return [f"{folder}/{track}/{shard}.json" for track in tracks for shard in self.shards]

    def tables(self, *names: str) -> list[str]:
        folder = self.results.path / "tables"
        return [f"{folder}/{name}.{form}" for name in names for form in ("csv", "md", "tex")]

    def settings(self, *keys: str) -> dict[str, Any]:
        """The values of dotted keys, each under its last word."""
        values = {
            key.rpartition(".")[2]: reduce(dict.__getitem__, key.split("."), self.config)
            for key in keys
        }
        return dict(sorted(values.items()))

    def code(self, script: str) -> str:
        """A fingerprint of a script and the library code behind it."""
        return fingerprints.of_code(self._root / f"workflow/scripts/{script}.py")

    def track(self, name: str) -> str:
        return track_fingerprint(name, self.config["tracks"])

    def scaled(
        self, base: float, per_hour: float = 0, *, sharded: bool = False
    ) -> Callable[..., int]:
        """A resource that grows with the corpus's hours, or a shard's, and with each attempt."""
        hours = self.origin.hours / (len(self.shards) if sharded else 1)
        return lambda wildcards, attempt: round(attempt * (base + per_hour * hours))
