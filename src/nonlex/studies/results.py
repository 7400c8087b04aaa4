"""A results folder: whose it is, who writes to it, which files are ours, and how a run ended."""

import os
import platform
import re
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import filelock

from nonlex import fingerprints
from nonlex.errors import NonlexError
from nonlex.files import atomic
from nonlex.studies.jobs import FAILURE, read_json, write_json

_SHARED = ("features", "downloads", "readme.md")


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _not_ours(path: Path) -> NonlexError:
    return NonlexError(
        f"{path} is not as the workflow made it, and would be replaced. "
        "Move it, or pass --config name=OTHER."
    )


class ResultsFolder:
    """`results/<name>/`. It refuses to hold the results of corpora from two places."""

    def __init__(self, name: str, place: str) -> None:
        # Braces would be wildcards to Snakemake, and a leading dot would hide or leave the folder.
        self.name = re.sub(r"[^\w.+ -]|^\W", "_", name) or "corpus"
        self.path = Path("results", self.name)
        self._place, self._owner = os.fsencode(place), self.path / "corpus_origin.txt"
        self._lock = filelock.FileLock(self.path / ".lock", thread_local=False)
        self._records = Path(".snakemake/metadata/nonlex", self.name)
        self._last_run = (self.path / "work/last_run", self._records / "last_run")
        self._started = time.time()
        if self.name.lower() in _SHARED:
            raise NonlexError(
                f"'name': {self.path} is shared by all runs. Pass --config name=OTHER."
            )
        if (owner := _content(self._owner)) not in (None, self._place):
            raise NonlexError(
                f"{self.path} holds the results of {os.fsdecode(owner or b'')}, not of {place}. "
                f"Pass --config name=OTHER to keep both, or delete {self._owner} if it has moved."
            )

    def refuse_foreign(self, outputs: Iterable[str | Path]) -> None:
        """Raise if one of these files exists although no run has used the folder."""
        if not self._owner.exists() and not (self.path / "work/index.json").exists():
            for path in filter(Path.exists, map(Path, outputs)):
                raise _not_ours(path)

    def recorded_since(self) -> Path:
        """A file that is newer than every result which Snakemake's records may not describe.

        Snakemake keeps each job's parameters in .snakemake/, and trusts an output of which it has
        no record. So the first jobs take this file as an input, and each run signs both places.
        """
        since = self._records / "since"
        if not since.exists() or len(set(map(_content, self._last_run))) > 1:
            _write(since, os.urandom(8).hex().encode())
        return since

    def claim(self) -> None:
        """Lock the folder until this process ends, however it ends."""
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise NonlexError(
                f"Another run is writing to {self.path}. Wait for it, or pass --config name=OTHER."
            ) from None
        if not self._owner.exists():
            _write(self._owner, self._place)
        signature = os.urandom(8).hex().encode()
        for path in self._last_run:
            _write(path, signature)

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


def publish(folder: Path, files: Mapping[str, Path]) -> None:
    """Copy the files into `folder` under these names, and remove those of earlier calls.

    A list in the folder holds the digests of the copies. Any other file is the user's, and stays.
    """
    listing, stamp = folder / ".made.json", folder / ".snakemake_timestamp"
    ours: dict[str, list[str]] = read_json(listing) if listing.exists() else {}
    if stamp.exists():
        # Snakemake emptied and stamped this folder in nonlex 0.1.
        older = (p for p in folder.glob("[!.]*.*") if p.stat().st_mtime <= stamp.stat().st_mtime)
        ours |= {path.name: [fingerprints.of_file(path)] for path in older if path.is_file()}
    new = {name: fingerprints.of_file(source) for name, source in files.items()}
    there = {n: fingerprints.of_file(folder / n) for n in {*ours, *new} if (folder / n).exists()}
    for name in new.keys() & there.keys():
        if there[name] not in (new[name], *ours.get(name, ())):
            raise _not_ours(folder / name)
    # Listed first, so that a file is still known if the job is killed while it copies.
    write_json(listing, ours | {name: [new[name], *ours.get(name, ())] for name in new})
    stamp.unlink(missing_ok=True)
    for name, source in files.items():
        if there.get(name) != new[name]:
            with atomic(folder / name) as scratch:
                shutil.copyfile(source, scratch)
    for name in there.keys() - new.keys():
        if there[name] in ours[name]:
            (folder / name).unlink()
    write_json(listing, {name: [digest] for name, digest in new.items()})


def versions() -> dict[str, str]:
    """The versions of Python, nonlex, and those of its dependencies that are installed."""
    found = {"python": platform.python_version(), "nonlex": metadata.version("nonlex")}
    for requirement in metadata.requires("nonlex") or []:
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra" not in requirement or name == "dlib":
            with suppress(metadata.PackageNotFoundError):
                found[name] = metadata.version(name)
    return found


def print_headline(folder: Path) -> None:
    """Print the report's answer and its path, unless the run stopped short of the report."""
    page, stored = folder / "report.html", folder / "work/headline.json"
    if not (page.exists() and stored.exists()):
        return
    behind = [folder / "work/index.json", *folder.glob("work/rows/**/*.json")]
    if any(path.stat().st_mtime > page.stat().st_mtime for path in behind if path.exists()):
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table

    headline = read_json(stored)
    console = Console(highlight=False, markup=False, emoji=False)
    if headline["rows"]:
        table = Table(*headline["headings"], box=box.SIMPLE_HEAD, pad_edge=False)
        for row in headline["rows"]:
            table.add_row(*row)
        console.print("On dev, with 95% intervals:", table)
    console.print("\n".join([*headline["notes"], f"Report: {page}"]), soft_wrap=True)
