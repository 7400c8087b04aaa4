"""The record of how a results folder was made."""

import platform
import re
from contextlib import suppress
from importlib import metadata
from typing import Any

from nonlex import fingerprints
from nonlex.studies.index import Index


def versions() -> dict[str, str]:
    """Of Python, nonlex, and those of its dependencies that are installed."""
    found = {"python": platform.python_version(), "nonlex": metadata.version("nonlex")}
    for requirement in metadata.requires("nonlex") or []:
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra" not in requirement or name == "dlib":
            with suppress(metadata.PackageNotFoundError):
                found[name] = metadata.version(name)
    return found


def corpus_record(index: Index) -> dict[str, Any]:
    """The fingerprint covers the audio's content, the labels and the split, but no path."""
    corpus = index.corpus
    content = [
        (r.name, index.digests[r.name], r.channel, r.unit, r.partition, r.events)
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
