"""Find fillers, laughter and confirmations in speech, and act on them.

>>> events = nonlex.detect("talk.mp3")
>>> edits = nonlex.cut("talk.mp3", "clean.mp3")
>>> detector = nonlex.load()  # .detect(audio), .scores(audio), .stream(rate_hz)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nonlex.annotations.events import Annotation, Event
    from nonlex.annotations.formats import read_annotations, write_annotations
    from nonlex.detection.detector import Detector, detect, load
    from nonlex.detection.pool import AsyncStream, StreamPool
    from nonlex.detection.rules import Onset, Withdrawal
    from nonlex.detection.stream import Stream, poll
    from nonlex.editing.annotate import annotate
    from nonlex.editing.cut import cut
    from nonlex.editing.plan import Edit
    from nonlex.errors import NonlexError, NonlexWarning
    from nonlex.training.train import train

__all__ = [
    "Annotation",
    "AsyncStream",
    "Detector",
    "Edit",
    "Event",
    "NonlexError",
    "NonlexWarning",
    "Onset",
    "Stream",
    "StreamPool",
    "Withdrawal",
    "annotate",
    "cut",
    "detect",
    "load",
    "poll",
    "read_annotations",
    "train",
    "write_annotations",
]

# Imported on first use, so that the command line and the workflow's jobs start quickly.
_MODULES = {
    "annotations.events": ("Annotation", "Event"),
    "annotations.formats": ("read_annotations", "write_annotations"),
    "detection.detector": ("Detector", "detect", "load"),
    "detection.pool": ("AsyncStream", "StreamPool"),
    "detection.rules": ("Onset", "Withdrawal"),
    "detection.stream": ("Stream", "poll"),
    "editing.annotate": ("annotate",),
    "editing.cut": ("cut",),
    "editing.plan": ("Edit",),
    "errors": ("NonlexError", "NonlexWarning"),
    "training.train": ("train",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"nonlex.{module}"), name)
    raise AttributeError(f"module 'nonlex' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
