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
# Any one block may be a little late, so a reported overrun is measured on the best of several.
_MEASURING_BLOCKS = 10

Placed = list[tuple[int, Floats]]


class Timeline:
    """Holds blocks back only while it is unclear whether, or how much, audio was lost."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._least_delay_s = math.inf
        self._received = self._placed = 0
        self._held: list[Floats] = []
        self._late_s: list[float] = []
        self._measuring = False

    def place(self, block: Floats, now_s: float, overrun: bool) -> Placed:
        """Take a block as it arrives. Return those whose place is known, by their first sample."""
        placed = []
        if overrun:
            placed = self._after_gap() if self._measuring else self._release(len(self._held))
            self._measuring = True
        self._received += len(block)
        delay_s = now_s - self._received / self._rate_hz
        allowed_s = self._least_delay_s + _DRIFT * len(block) / self._rate_hz
        self._least_delay_s = min(delay_s, allowed_s)
        self._held.append(block)
        self._late_s.append(delay_s - self._least_delay_s)
        return placed + self._settled()

    def _settled(self) -> Placed:
        count = len(self._held)
        if self._measuring:
            return self._after_gap() if count == _MEASURING_BLOCKS else []
        if self._late_s[-1] < _LATE_S:
            return self._release(count)
        if count < 2 or self._received - self._placed < _STEADY_S * self._rate_hz:
            return []
        earlier_s, later_s = min(self._late_s[: count // 2]), min(self._late_s[count // 2 :])
        if abs(earlier_s - later_s) > _JITTER_S:
            return self._release(1)
        # A full buffer refuses new audio, so the loss lies where the backlog ends.
        backlog = next(i for i, s in enumerate(self._late_s) if s <= later_s + _JITTER_S)
        return self._release(backlog) + self._after_gap()

    def _after_gap(self) -> Placed:
        lost = round(min(self._late_s) * self._rate_hz)
        self._placed += lost
        self._received += lost
        self._measuring = False
        return self._release(len(self._held))

    def _release(self, count: int) -> Placed:
        placed = []
        for block in self._held[:count]:
            placed.append((self._placed, block))
            self._placed += len(block)
        del self._held[:count], self._late_s[:count]
        return placed
