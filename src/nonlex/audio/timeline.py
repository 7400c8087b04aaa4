"""Placing a device's blocks in time, so that lost audio does not make later times early.

The least delay between a block's place and its arrival is steady. Once audio is lost, it is
greater by the loss. Hardware reports an overrun but not its length, and PulseAudio reports none.
"""

import math

from nonlex.arrays import Floats

# A sound card's clock and the computer's differ by far less than this share.
_DRIFT = 1e-3
# A block that is later than this is part of a backlog, or follows a loss.
_LATE_S = 0.1
# A backlog drains, so a delay that stays within _JITTER_S over this much audio is a loss.
_STEADY_S = 1.0
_JITTER_S = 0.03


class Timeline:
    """Every loss is measured against the same least delay, so errors do not add up."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._least_delay_s = math.inf
        self._received = self._placed = 0
        self._held: list[Floats] = []
        self._late_s: list[float] = []

    def place(self, block: Floats, now_s: float, overrun: bool) -> list[tuple[int, Floats]]:
        """Take a block as it arrives. Return those whose place is known, by their first sample."""
        self._received += len(block)
        delay_s = now_s - self._received / self._rate_hz
        allowed_s = self._least_delay_s + _DRIFT * len(block) / self._rate_hz
        self._least_delay_s = min(delay_s, allowed_s)
        self._held.append(block)
        self._late_s.append(late_s := delay_s - self._least_delay_s)
        count = len(self._held)
        if overrun:
            return self._with_gap(count - 1, late_s)
        if late_s < _LATE_S:
            return self._release(count)
        if count < 2 or self._received - self._placed < _STEADY_S * self._rate_hz:
            return []
        earlier_s, later_s = min(self._late_s[: count // 2]), min(self._late_s[count // 2 :])
        if abs(earlier_s - later_s) > _JITTER_S:
            return self._release(1)
        # A full buffer refuses new audio, so the loss lies where the backlog ends.
        first = next(i for i, s in enumerate(self._late_s) if s <= later_s + _JITTER_S)
        return self._with_gap(first, min(earlier_s, later_s))

    def _with_gap(self, before: int, lost_s: float) -> list[tuple[int, Floats]]:
        placed, lost = self._release(before), round(lost_s * self._rate_hz)
        self._placed += lost
        self._received += lost
        return placed + self._release(len(self._held))

    def _release(self, count: int) -> list[tuple[int, Floats]]:
        placed = []
        for block in self._held[:count]:
            placed.append((self._placed, block))
            self._placed += len(block)
        del self._held[:count], self._late_s[:count]
        return placed
