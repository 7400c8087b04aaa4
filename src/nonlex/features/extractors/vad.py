"""The number of the voice-activity segment that holds each frame, or 0."""

from dataclasses import dataclass

from nonlex.audio.vad import Segmenter
from nonlex.features.grid import HOP_S
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    aggressiveness: int = 2
    hangover_s: float = 0.1
    max_segment_s: float = 10.0


def stage(settings: Settings, live: bool) -> Stage:
    hangover, longest = (round(s / HOP_S) for s in (settings.hangover_s, settings.max_segment_s))
    return Segmenter(settings.aggressiveness, hangover, longest)
