"""Cutting a stream into segments of speech, with WebRTC's voice activity detector."""

import numpy as np
import webrtcvad

from nonlex.arrays import Array
from nonlex.audio import RATE_HZ


class Segmenter:
    """Numbers the segments 1, 2, ... without looking ahead. Lengths count 10 ms frames."""

    def __init__(self, aggressiveness: int, hangover: int, longest: int) -> None:
        self._vad = webrtcvad.Vad(aggressiveness)
        self._hangover, self._longest = hangover, longest
        self._number = 0
        self._length = 0
        self._quiet = hangover + 1

    def push(self, rows: Array, last: bool = False) -> Array:
        """For (frames, 160) samples, each frame's segment as (frames, 1); 0 is no speech."""
        numbers = np.zeros((len(rows), 1), np.float32)
        for i, pcm in enumerate((np.clip(rows, -1, 1) * 32767).astype(np.int16)):
            self._quiet = 0 if self._vad.is_speech(pcm.tobytes(), RATE_HZ) else self._quiet + 1
            if self._quiet > self._hangover:
                self._length = 0
                continue
            self._number += self._length % self._longest == 0
            self._length += 1
            numbers[i] = self._number
        return numbers
