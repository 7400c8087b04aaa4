"""Applying a plan to samples as they pass, with a cross-fade at every edge."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Floats
from nonlex.editing.plan import Edit, Span

# A cross-fade is centred on its edge, and nothing further from an edit than half of it changes.
FADE_S = 0.02
# Room tone comes from no further than this from its edit, which bounds the samples held.
TONE_REACH_S = 10.0
_BLOCK = 1 << 16


class Lookback:
    """Reading by position in `(n, channels)` blocks that come only once."""

    def __init__(self, blocks: Iterable[Floats]) -> None:
        self._blocks = iter(blocks)
        self._held: deque[tuple[int, Floats]] = deque()
        self._empty: Floats = np.empty((0, 1), np.float32)
        self._end = self._needed = 0

    def read(self, start: int, stop: int) -> Floats:
        """A copy of these samples, which is shorter where the blocks end."""
        while self._end < stop and (block := next(self._blocks, None)) is not None:
            self._held.append((self._end, block))
            self._end += len(block)
            self._empty = block[:0].copy()
            self.forget(self._needed)
        parts = [
            block[max(0, start - first) : stop - first]
            for first, block in self._held
            if first < stop and start < first + len(block)
        ]
        return np.concatenate([self._empty, *parts])

    def forget(self, before: int) -> None:
        self._needed = before
        while self._held and self._held[0][0] + len(self._held[0][1]) <= before:
            self._held.popleft()


def _mixed(old: Floats, new: Floats, progress: Floats) -> Floats:
    """Equal power, as the two sides are unrelated sounds."""
    angle = np.pi / 2 * progress[:, None]
    return old * np.cos(angle) + new * np.sin(angle)


@dataclass
class _Fill:
    """Room tone over a span of samples, fades included."""

    start: int
    stop: int
    channels: slice
    source: Span | None
    tone: Floats | None = None


class _Filled:
    """The source with room tone in place of what the edits silence. Reads must go forwards."""

    def __init__(self, blocks: Iterable[Floats], rate_hz: int, edits: Sequence[Edit]) -> None:
        self._source, self._rate_hz = Lookback(blocks), rate_hz
        self._fade = round(FADE_S * rate_hz)
        self._fills: deque[_Fill] = deque()
        for edit in edits:
            if edit.pause_s > 1e-6:
                channel = None if edit.everywhere else edit.microphone.channel
                self._fills.append(
                    _Fill(
                        round(edit.start * rate_hz) - self._fade // 2,
                        round(edit.end * rate_hz) + self._fade // 2,
                        slice(None) if channel is None else slice(channel, channel + 1),
                        edit.tone,
                    )
                )

    def read(self, start: int, stop: int) -> Floats:
        while self._fills and self._fills[0].stop <= start:
            self._fills.popleft()
        self._source.forget(start - round((TONE_REACH_S + 1) * self._rate_hz))
        samples = self._source.read(start, stop)
        for fill in self._fills:
            if fill.start >= stop:
                break
            at = np.arange(max(start, fill.start), min(start + len(samples), fill.stop))
            if len(at):
                inside = np.minimum(at - fill.start, fill.stop - 1 - at) + 0.5
                part = slice(at[0] - start, at[-1] + 1 - start), fill.channels
                tone = self._tone(fill, samples.shape[1])
                samples[part] = _mixed(
                    samples[part],
                    tone[(at - fill.start) % len(tone), fill.channels],
                    np.minimum(inside / self._fade, 1),
                )
        return samples

    def _tone(self, fill: _Fill, channels: int) -> Floats:
        """Forwards and then backwards, so that it repeats without a step."""
        if fill.tone is None:
            tone = self._source.read(*(round(t * self._rate_hz) for t in fill.source or (0, 0)))
            fill.tone = np.concatenate([tone, tone[::-1]]) if len(tone) else np.zeros((1, channels))
        return fill.tone


def spliced(
    blocks: Iterable[Floats], rate_hz: int, edits: Sequence[Edit], cuts: Sequence[Span]
) -> Iterator[Floats]:
    """One track's `(n, channels)` blocks after the `edits` that touch it and the plan's `cuts`."""
    source = _Filled(blocks, rate_hz, edits)
    spans: list[tuple[int, int]] = []
    fade, removed_s, removed = round(FADE_S * rate_hz), 0.0, 0
    for start_s, end_s in cuts:
        # Rounding the total, not each cut, keeps tracks of any rate in step.
        removed_s += end_s - start_s
        start, length = round(start_s * rate_hz), round(removed_s * rate_hz) - removed
        removed += length
        # Too little is left between two cuts to fade in and out, so they make one splice.
        if spans and start - spans[-1][1] < fade:
            start, stop = spans.pop()
            length += stop - start
        spans.append((start, start + length))
    position = 0
    for (start, stop), (following, _) in zip(spans, [*spans[1:], (1 << 62, 0)], strict=False):
        half = max(0, min(fade // 2, start - position, (following - stop) // 2))
        yield from _passed(source, position, start - half)
        old, new = source.read(start - half, start + half), source.read(stop - half, stop + half)
        # Where a cut reaches the track's end, there is nothing to fade in.
        if len(new) <= half:
            new = new[:0]
        length = max(min(len(old), half), len(new))
        if length:
            new = np.pad(new, [(0, length - len(new)), (0, 0)])
            yield _mixed(old[:length], new, (np.arange(length) + 0.5) / length).astype(old.dtype)
        position = stop + half
    yield from _passed(source, position, 1 << 62)


def _passed(source: _Filled, start: int, stop: int) -> Iterator[Floats]:
    while start < stop and len(block := source.read(start, min(stop, start + _BLOCK))):
        yield block
        start += len(block)
