"""Find fillers, laughter and confirmations in speech.

>>> events = nonlex.detect("talk.mp3")
>>> detector = nonlex.load("light")  # .detect(audio), .scores(audio), .stream(rate_hz)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nonlex.annotations.events import Annotation, Event
    from nonlex.annotations.formats import read_annotations, write_annotations
    from nonlex.detection.detector import Detector, detect, load
    from nonlex.detection.stream import Stream
    from nonlex.errors import NonlexError
    from nonlex.training.train import train

__all__ = [
    "Annotation",
    "Detector",
    "Event",
    "NonlexError",
    "Stream",
    "detect",
    "load",
    "read_annotations",
    "train",
    "write_annotations",
]

# Imported on first use, so that the command line and the workflow's jobs start quickly.
_HOMES = {
    "Annotation": "annotations.events",
    "Detector": "detection.detector",
    "Event": "annotations.events",
    "NonlexError": "errors",
    "NonlexWarning": "errors",
    "Onset": "detection.rules",
    "Stream": "detection.stream",
    "StreamPool": "detection.pool",
    "Withdrawal": "detection.rules",
    "poll": "detection.stream",
    "annotate": "editing.annotate",
    "cut": "editing.cut",
    "detect": "detection.detector",
    "load": "detection.detector",
    "read_annotations": "annotations.formats",
    "train": "training.train",
    "write_annotations": "annotations.formats",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nonlex' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nonlex.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
