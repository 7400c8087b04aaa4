"""Find fillers, laughter and confirmations in speech.

>>> events = nonlex.detect("talk.mp3")
>>> detector = nonlex.load("light")  # .detect(audio), .scores(audio), .stream(rate_hz)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nonlex.annotations.events import Event
    from nonlex.detection.detector import Detector, detect, load
    from nonlex.detection.stream import Stream
    from nonlex.errors import NonlexError
    from nonlex.training.train import train

__all__ = ["Detector", "Event", "NonlexError", "Stream", "detect", "load", "train"]

# Imported on first use, so that the command line and the workflow's jobs start quickly.
_HOMES = {
    "Detector": "detection.detector",
    "Event": "annotations.events",
    "NonlexError": "errors",
    "Stream": "detection.stream",
    "detect": "detection.detector",
    "load": "detection.detector",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nonlex' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nonlex.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
