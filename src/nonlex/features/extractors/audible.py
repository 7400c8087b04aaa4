"""1 where a frame has sound, and 0 in digital silence, on which no classifier is trusted."""

from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.features.sliding import Sliding, Stage


@dataclass(frozen=True)
class Settings:
    pass


def has_sound(rows: Floats) -> Array:
    return rows.max(axis=1) > rows.min(axis=1)


def stage(settings: Settings, live: bool) -> Stage:
    return Sliding(lambda rows: has_sound(rows)[:, None].astype(np.float32))
