"""A results folder: whose it is, who is writing to it, and why a run failed."""

import os
import re
import time
from pathlib import Path

import filelock

from nonlex.errors import NonlexError
from nonlex.files import atomic
from nonlex.studies.jobs import FAILURE

_SHARED = ("features", "downloads", "readme.md")


class ResultsFolder:
    def __init__(self, name: str, place: str) -> None:
        """Refuses a folder that holds the results of a corpus from another place."""
        # Braces would be wildcards to Snakemake, and a leading dot would hide or leave the folder.
        self.name = re.sub(r"[^\w.+ -]|^\W", "_", name) or "corpus"
        self.path = Path("results", self.name)
        self._place, self._owner = os.fsencode(place), self.path / "corpus_origin.txt"
        self._lock = filelock.FileLock(self.path / ".lock", thread_local=False)
        self._started = time.time()
        if self.name.lower() in _SHARED:
            raise NonlexError(
                f"'name': {self.path} is shared by all runs. Pass --config name=OTHER."
            )
        if self._owner.exists() and (owner := self._owner.read_bytes()) != self._place:
            raise NonlexError(
                f"{self.path} holds the results of {os.fsdecode(owner)}, not of {place}. Pass "
                f"--config name=OTHER to keep both, or delete {self._owner} if it has moved."
            )

    def claim(self) -> None:
        """Lock the folder until this process ends, however it ends."""
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise NonlexError(
                f"Another run is writing to {self.path}. Wait for it, or pass --config name=OTHER."
            ) from None
        if not self._owner.exists():
            with atomic(self._owner) as scratch:
                scratch.write_bytes(self._place)

    def failures(self) -> str:
        """The causes that this run's jobs logged."""
        causes: dict[str, Path] = {}
        for path in sorted(self.path.glob("logs/**/*.log")):
            if path.stat().st_mtime >= self._started - 1:
                _, failed, cause = path.read_text("utf-8", "replace").partition(FAILURE)
                if failed:
                    causes.setdefault(cause.partition("\nTraceback")[0].strip(), path)
        lines = [f"nonlex: {cause}\n  (from {path})" for cause, path in causes.items()]
        return "\n".join([*lines, "Finished work is kept. The same command carries on from here."])
