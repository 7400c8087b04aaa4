"""Whose sound it is, when each talker has a microphone and the others leak into it.

The microphones are the channels or tracks of one file, or several files that start together.
A first pass samples the recording, and learns each leak from moments at which two microphones hear
the same sound. A second pass predicts the leaks, band by band, and what stands above them is the
microphone's own. Microphones that share no sound, as on a telephone, have no leak and lose nothing.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ, decode

# In frames of 10 ms: a segment, the echoes before it, and the longest delay between microphones.
_HOP = RATE_HZ // 100
_SEGMENT, _ECHO, _DELAY = 50, 30, 12
_BEFORE, _FRAMES = _ECHO + _DELAY, _ECHO + _DELAY + _SEGMENT + _DELAY
_CORE = slice(_BEFORE, _BEFORE + _SEGMENT)
_WINDOW = np.hanning(514)[1:-1].astype(np.float32)
_LONG_WINDOW = np.sqrt(np.hanning(8192)).astype(np.float32)
# Bands of two bins from 125 Hz to 4 kHz, narrow enough to part two voices' harmonics.
_BINS = slice(4, 128)
_TINY = 1e-12
# The first pass keeps so many segments of all microphones together, or else so many of each.
_SAMPLED, _LEAST_SAMPLED = 1000, 80
# A correlation peak this many standard deviations high is no chance.
_SHARED_Z = 7.0
# Levels that differ by less than this, or delays by less than that, may be one talker's.
_TWO_TALKERS_DB, _SAME_DELAY_S = 10.0, 0.0004
# Sound crosses a room in this time. Hearing it first outweighs a gain that is higher by that much.
_ACOUSTIC_S, _FIRST_DB = 0.03, 25.0
# How fast a leak's echoes may fade, in dB a frame.
_DECAYS_DB = (10.0, 3.0, 1.0)
# A sound must exceed the usual leak by so many dB, and by so many times the leak's own spread.
_LEAST_MARGIN_DB, _SPREADS = 3.0, 1.5
_FAR_WEAKER_DB = 18.0
# The share of an event's energy that must be its microphone's own. Less is asked of an event that
# no other microphone reports, and of a single frame.
_OWN_SHARE, _OWN_SHARE_ALONE, _OWN_SHARE_OF_FRAME = 0.25, 0.04, 0.12
# A frame holds a sound if it is this far above the noise, and no farther below loud speech.
_ABOVE_NOISE, _BELOW_SPEECH = 10 ** (10 / 10), 10 ** (-27 / 10)


@dataclass(frozen=True)
class _Leak:
    """The most that `source` adds to `target`: `echoes` (segment, frames) @ powers * `gains`.

    `gain_db` is how much higher the target's gain is than the source's.
    """

    source: int
    target: int
    gain_db: float
    echoes: Floats
    gains: Floats


@dataclass(frozen=True)
class _Room:
    """The leaks, and each microphone's power of noise by band, and of its faintest sound."""

    leaks: list[_Leak]
    noise: Floats
    faintest: Floats


def own_sound(
    paths: Sequence[Path], spans_s: Sequence[tuple[float, float]], *, track: int | None = None
) -> list[Array]:
    """For each span, (10 ms frames, microphones): whether that microphone's own talker sounds."""
    if not spans_s:
        return []
    room = _learn(paths, track)
    return [
        (own > room.faintest) & (own > _OWN_SHARE_OF_FRAME * heard)
        for own, heard in _powers_in(paths, track, room, spans_s)
    ]


def without_leaks(
    paths: Sequence[Path], events: Sequence[Sequence[Event]], *, track: int | None = None
) -> list[list[Event]]:
    """Each microphone's events, but for those that are another talker's sound."""
    found = sorted(
        ((event, microphone) for microphone, own in enumerate(events) for event in own),
        key=lambda pair: pair[0].start,
    )
    if len(events) < 2 or not found or not (room := _learn(paths, track)).leaks:
        return [list(own) for own in events]
    spans_s = [(event.start, event.end) for event, _ in found]
    # Each is (events, microphones).
    own, heard = np.stack(
        [p.sum(axis=1) + _TINY for p in _powers_in(paths, track, room, spans_s)], 1
    )
    shares = [(own[i] / heard[i])[microphone] for i, (_, microphone) in enumerate(found)]
    # What a distant microphone hears is mostly not the leak that was learnt, but it is far weaker.
    for i, (_, microphone) in enumerate(found):
        for leak in room.leaks:
            weaker_db = _db(own[i, leak.source] / own[i, leak.target]) + leak.gain_db
            if leak.target == microphone and weaker_db > _FAR_WEAKER_DB:
                shares[i] = min(shares[i], _OWN_SHARE_ALONE)
    dropped = set()
    for report, share, twins in zip(found, shares, _twins(found), strict=True):
        # Of the reports of one sound, the best always stays.
        best = twins and all(share > shares[twin] for twin in twins)
        if share < (_OWN_SHARE if twins else _OWN_SHARE_ALONE) and not best:
            dropped.add(report)
    return [[e for e in each if (e, number) not in dropped] for number, each in enumerate(events)]


def _twins(found: list[tuple[Event, int]]) -> list[list[int]]:
    """For each event, by start time, those of its label that overlap it on other microphones."""
    twins: list[list[int]] = [[] for _ in found]
    for i, (event, microphone) in enumerate(found):
        for j in range(i + 1, len(found)):
            other, other_microphone = found[j]
            if other.start >= event.end:
                break
            if other.label == event.label and other_microphone != microphone:
                twins[i].append(j)
                twins[j].append(i)
    return twins


def _segments(paths: Sequence[Path], track: int | None) -> Iterator[Floats]:
    """(microphones, samples) for each half second, with the context on both sides."""
    step, size = _SEGMENT * _HOP, (_FRAMES - 1) * _HOP + len(_WINDOW)
    lead = _BEFORE * _HOP + (len(_WINDOW) - _HOP) // 2
    held = None
    for block in decode.channel_blocks(paths, 10.0, track=track):
        held = np.pad(block.T, ((0, 0), (lead, 0))) if held is None else np.hstack([held, block.T])
        while held.shape[1] >= size:
            yield held[:, :size]
            held = held[:, step:]
    while held is not None and held.shape[1] > lead:
        yield np.pad(held, ((0, 0), (0, size - held.shape[1])))
        held = held[:, step:]


def _bands(segment: Floats) -> Floats:
    """(microphones, frames, bands) of power."""
    frames = sliding_window_view(segment, len(_WINDOW), axis=1)[:, ::_HOP]
    power = np.abs(np.fft.rfft(frames * _WINDOW)[..., _BINS]) ** 2
    return power[..., ::2] + power[..., 1::2] + _TINY


def _db(power: Floats) -> Floats:
    return 10 * np.log10(power)


def _sample(paths: Sequence[Path], track: int | None) -> list[Floats]:
    """Segments from all over the recording, no more of them for a longer one."""
    sample: list[Floats] = []
    stride = 1
    for index, segment in enumerate(_segments(paths, track)):
        if index % stride == 0:
            sample.append(segment.copy())
            if len(sample) > max(_SAMPLED // len(segment), _LEAST_SAMPLED):
                sample, stride = sample[::2], 2 * stride
    return sample


def _learn(paths: Sequence[Path], track: int | None) -> _Room:
    if not (sample := _sample(paths, track)):
        count = len(paths) if len(paths) > 1 else decode.probe(paths[0], track=track).channels
        return _Room([], np.zeros((count, 1), np.float32), np.ones(count, np.float32))
    # Each is (microphones, segments, ...).
    powers = np.stack([_bands(segment) for segment in sample], axis=1)
    phases = np.stack([_phases(segment) for segment in sample], axis=1)
    core = powers[:, :, _CORE]
    totals = core.sum(axis=3)
    levels = totals.mean(axis=2)
    quiet, loud = np.quantile(totals, [0.05, 0.98], axis=(1, 2))
    noise = np.array([c[t <= q].mean(axis=0) for c, t, q in zip(core, totals, quiet, strict=True)])
    faintest = np.maximum(quiet * _ABOVE_NOISE, loud * _BELOW_SPEECH)
    sounding = levels > np.minimum(faintest, loud / 4)[:, None]
    levels_db = _db(np.maximum(levels - quiet[:, None], levels / 10))
    # By pair: how much higher the first's gain is, and how much earlier it hears each segment.
    pairs: dict[tuple[int, int], tuple[float, Floats]] = {}
    nearest = np.ones(levels.shape, bool)
    for i, j in combinations(range(len(powers)), 2):
        lead_s = np.where(sounding[i] | sounding[j], _lead_s(phases[i], phases[j]), np.nan)
        if (shared := np.isfinite(lead_s)).sum() >= max(1, len(sample) // 100):
            louder_db = levels_db[i] - levels_db[j]
            gain_db = _gain_db(louder_db[shared], lead_s[shared])
            pairs[i, j], pairs[j, i] = (gain_db, lead_s), (-gain_db, -lead_s)
            nearest[i] &= louder_db > gain_db
            nearest[j] &= louder_db < gain_db
    leaks = [
        _leak(i, j, -gain_db, float(np.median(lead_s[spoken])), powers[:, spoken], noise)
        for (i, j), (gain_db, lead_s) in pairs.items()
        if (spoken := nearest[i] & np.isfinite(lead_s)).any()
    ]
    return _Room(leaks, noise, faintest)


def _phases(segment: Floats) -> Array:
    """(microphones, bins) of a spectrum without its magnitudes, from 250 Hz to 4 kHz."""
    start = _BEFORE * _HOP
    spectrum = np.fft.rfft(segment[:, start : start + 8192] * _LONG_WINDOW)[:, :2049]
    spectrum[:, :128] = 0
    return spectrum / (np.abs(spectrum) + _TINY)


def _lead_s(first: Array, second: Array) -> Floats:
    """How much earlier `first` hears each segment, by GCC-PHAT. NaN if they share no sound."""
    correlation = np.abs(np.fft.irfft(first.conj() * second))
    rate_hz, reach = RATE_HZ // 2, _DELAY * _HOP // 2
    near = np.roll(correlation, reach, axis=1)[:, : 2 * reach + 1]
    shared = near.max(axis=1) > _SHARED_Z * np.sqrt((near**2).mean(axis=1))
    return np.where(shared, (near.argmax(axis=1) - reach) / rate_hz, np.nan)


def _gain_db(louder_db: Floats, lead_s: Floats) -> float:
    """The difference in gain between two microphones, from the sounds that both hear.

    It lies midway between the differences in level that the two talkers give. If only one talks,
    the delay tells which, and the answer is a bound.
    """
    low_db, high_db = np.quantile(louder_db, [0.02, 0.98])
    even_db, range_db = (low_db + high_db) / 2, high_db - low_db
    ends = louder_db <= low_db + range_db / 4, louder_db >= high_db - range_db / 4
    low_lead_s, high_lead_s = (np.median(lead_s[end]) for end in ends)
    delayed = abs(lead := np.median(lead_s)) > _SAME_DELAY_S / 2
    if high_lead_s - low_lead_s > _SAME_DELAY_S and range_db > _TWO_TALKERS_DB / 2:
        return even_db
    if range_db > _TWO_TALKERS_DB * (2 if delayed else 1):
        return even_db
    vote_db = even_db + _FIRST_DB * np.sign(lead) * (delayed and abs(lead) < _ACOUSTIC_S)
    # Equal channels belong to the first.
    return low_db - _TWO_TALKERS_DB / 2 if vote_db > -0.5 else high_db + _TWO_TALKERS_DB / 2


def _leak(
    source: int, target: int, gain_db: float, delay_s: float, powers: Floats, noise: Floats
) -> _Leak:
    """The leak that best fits the segments in which `source` talks.

    The target's own talker only ever adds power, so the fit goes by the lower quantiles.
    """
    heard = powers[target, :, _CORE].reshape(-1, powers.shape[3])
    heard_db = _db(np.maximum(heard - noise[target], heard / 10))
    age = np.arange(_FRAMES)[_CORE, None] - np.arange(_FRAMES) - delay_s * RATE_HZ / _HOP
    fits = []
    for decay_db in _DECAYS_DB:
        fading_db = np.where(age < 0, -_DECAYS_DB[0], decay_db) * age
        echoes = np.where(fading_db < 60, 10 ** (-np.minimum(fading_db, 60) / 10), 0).astype("f4")
        said_db = _db(echoes @ powers[source]).reshape(heard.shape)
        loudest = np.argpartition(said_db, -len(heard) // 4, axis=0)[-len(heard) // 4 :]
        ratios_db = np.take_along_axis(heard_db - said_db, loudest, axis=0)
        low_db, middle_db = np.quantile(ratios_db, [0.1, 0.4], axis=0)
        fits.append((float(np.median(middle_db - low_db)), middle_db, echoes))
    spread_db, gains_db, echoes = min(fits, key=lambda fit: fit[0])
    # However few segments there were, no leak is louder than the talker.
    margin_db = min(_LEAST_MARGIN_DB + _SPREADS * spread_db, gain_db - float(np.median(gains_db)))
    return _Leak(source, target, gain_db, echoes, 10 ** ((gains_db + margin_db) / 10))


def _powers_in(
    paths: Sequence[Path], track: int | None, room: _Room, spans_s: Sequence[tuple[float, float]]
) -> Iterator[Floats]:
    """For each span, (2, frames, microphones): the power that is no leak, and all above noise."""
    frames = [(max(0, round(100 * start)), max(0, round(100 * end))) for start, end in spans_s]
    covered = [range(start // _SEGMENT, math.ceil(end / _SEGMENT)) for start, end in frames]
    wanted = {index for indices in covered for index in indices}
    measured = {}
    for index, segment in zip(
        range(max(wanted, default=0) + 1), _segments(paths, track), strict=False
    ):
        if index in wanted:
            powers = _bands(segment)
            heard = np.maximum(powers[:, _CORE] - 3 * room.noise[:, None], 0)
            own = heard.copy()
            for leak in room.leaks:
                own[leak.target] -= leak.echoes @ powers[leak.source] * leak.gains
            measured[index] = np.array([np.maximum(own, 0).sum(axis=2).T, heard.sum(axis=2).T])
    nothing = np.zeros((2, _SEGMENT, len(room.noise)), np.float32)
    for (start, end), indices in zip(frames, covered, strict=True):
        joined = np.hstack([*(measured.get(index, nothing) for index in indices), nothing])
        yield joined[:, start % _SEGMENT :][:, : max(0, end - start)]
