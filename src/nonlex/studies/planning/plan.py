"""What the rules ask before any job runs: paths, grids, parameters and resources.

Snakemake reruns a job when the text of its parameters changes. So each job's parameters are its
own settings, with sorted keys, and fingerprints of its code and of the files behind its inputs.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from nonlex import fingerprints
from nonlex.errors import NonlexError
from nonlex.features.sets import SETS
from nonlex.features.tracks import track_fingerprint
from nonlex.studies.brandt import design as brandt
from nonlex.studies.krikke import design as krikke
from nonlex.studies.planning.configuration import checked
from nonlex.studies.planning.origin import origin_of
from nonlex.studies.planning.results import ResultsFolder
from nonlex.training.families import FAMILIES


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
    def __init__(self, config: Mapping[str, Any], root: str) -> None:
        """`root` is the folder of the Snakefile."""
        _hide_spaces_in_interpreter()
        self._root = Path(str(root))
        self.config = checked(config, self._root / "workflow/schemas/config.schema.yaml")
        self.origin = origin_of(self.config)
        self.results = ResultsFolder(self.config["name"] or self.origin.name, self.origin.place)
        self.shards = range(len(self.origin.audio))
        self.gmm_labels = [label for label in krikke.FEATURES if label in self.origin.labels]
        self.svm_sets = self.config["svm"]["features"] if brandt.LABEL in self.origin.labels else []

    @property
    def corpus_folder(self) -> str:
        return str(self.results.path / "corpus") if self.origin.is_recipe else self.origin.place

    def recipe_files(self, *names: str) -> list[str]:
        """These tables of the corpus, if a rule makes them."""
        return [f"{self.corpus_folder}/{name}" for name in names if self.origin.is_recipe]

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

    def family_tracks(self, family: str) -> list[str]:
        return [*SETS[FAMILIES[family].features].tracks, "audible"]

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
