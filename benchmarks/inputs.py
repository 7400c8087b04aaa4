"""Synthetic speech to time things on, from a seed that nothing else uses."""

import tempfile
from functools import cache
from pathlib import Path

from nonlex.audio.decode import read
from nonlex.corpora.demo import generate

SEED = 4711
_SCRATCH = tempfile.TemporaryDirectory(prefix="nonlex-bench-")
SCRATCH = Path(_SCRATCH.name)


@cache
def corpus(recordings, duration_s, speakers=12):
    folder = SCRATCH / f"{recordings}x{duration_s}"
    generate(folder, seed=SEED, recordings=recordings, duration_s=duration_s, speakers=speakers)
    return folder


def recording(duration_s):
    return next(corpus(1, duration_s).glob("audio/*.wav"))


def samples(duration_s):
    return read(recording(duration_s))
