import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlex.annotations.events import Event
from nonlex.detection.detector import Detector
from nonlex.detection.head import Calibration, Head, Smoothing
from nonlex.detection.rules import EventRules, Onset
from nonlex.detection.stream import poll
from nonlex.errors import NonlexError
from nonlex.models.linear import Linear


@pytest.fixture
def always():
    """A detector that is sure of every frame, so that its events are the audible stretches."""
    classifier = Linear(np.zeros(13, np.float32), 10.0)
    return Detector(
        "mfcc13", (Head("sound", classifier, Smoothing(), Calibration(), EventRules()),)
    )


def noise(seconds, rate_hz=16_000):
    return np.random.default_rng(0).normal(0, 0.1, round(seconds * rate_hz)).astype(np.float32)


def test_digital_silence_holds_no_event_and_keeps_its_time(always, streamed):
    pieces = [np.zeros(8000), noise(0.25), np.zeros(16_000), noise(0.1234)]
    assert streamed(always, pieces) == [
        Event(0.5, 0.75, "sound", 1),
        Event(1.75, 1.873, "sound", 1),
    ]


@pytest.mark.parametrize("pieces", [[], [[]], [np.zeros(9000)], [np.empty((0, 2))]])
def test_no_sound_gives_no_events(fitted, streamed, pieces):
    assert streamed(fitted("light"), pieces) == []


@pytest.mark.parametrize(("frames", "gap_s"), [(1, 0), (21, 0), (21, 0.2), (51, 0.1)])
def test_an_event_waits_for_half_the_smoothing_and_the_gap(always, frames, gap_s):
    rules = EventRules(min_duration_off=gap_s)
    head = replace(always.heads[0], smoothing=Smoothing("median", frames), rules=rules)
    stream = replace(always, heads=(head,)).stream()
    assert stream.push(noise(1)) == []
    next(piece for piece in np.zeros((200, 160)) if stream.push(piece))
    # The analysis window adds one frame, and waiting for a whole step up to four more.
    least = 1 + frames // 2 + max(1, round(100 * gap_s))
    assert least <= round(100 * (stream.elapsed_s - 1)) <= least + 4


def test_skipping_ends_the_pending_event_and_moves_the_clock(always):
    stream = always.stream(44_100)
    assert stream.push(noise(0.5, 44_100)) + stream.skip(0) == []
    assert stream.skip(36_000.25) == [Event(0, 0.5, "sound", 1)]
    assert stream.push(noise(1, 44_100)) + stream.close() == [Event(36000.75, 36001.75, "sound", 1)]
    assert stream.elapsed_s == 36_001.75


@pytest.mark.parametrize("duration_s", [-1, np.nan, np.inf])
def test_an_impossible_skip_is_refused(always, duration_s):
    with pytest.raises(NonlexError, match="cannot skip"):
        always.stream().skip(duration_s)


def test_the_caller_may_reuse_its_buffer(fitted, speech, streamed):
    def refilled(buffer):
        for piece in pieces:
            buffer[:] = piece
            yield buffer

    detector, pieces = fitted("mfcc13"), speech[:64_000].reshape(-1, 100)
    expected = streamed(detector, pieces)
    assert expected
    assert streamed(detector, refilled(np.empty(100, np.float32))) == expected


@pytest.mark.parametrize(
    ("bad", "message"),
    [([np.nan], "NaN"), (np.zeros((9, 2)), "from 1 to 2"), ("text", "shape"), (0.5, "shape")],
)
def test_a_bad_piece_is_refused_at_once_and_leaves_no_trace(always, bad, message):
    stream = always.stream()
    stream.push(noise(0.01))
    with pytest.raises(NonlexError, match=message):
        stream.push(bad)
    assert stream.push(noise(0.49)) + stream.close() == [Event(0, 0.5, "sound", 1)]


def test_a_closed_stream_takes_nothing_more(always):
    stream = always.stream()
    stream.push(noise(0.2))
    assert (len(stream.close()), stream.close()) == (1, [])
    with pytest.raises(NonlexError, match="closed"):
        stream.push(noise(0.2))


@pytest.mark.parametrize(("name", "track"), [("pi_fp", "pitch"), ("all_both", "formants")])
def test_a_praat_model_is_refused_with_the_reason(always, name, track):
    with pytest.raises(NonlexError, match=f"Praat measures its .*{track}.* whole recording"):
        replace(always, features=name).stream()


def test_memory_is_flat_and_a_repeated_sound_keeps_its_place(fitted, speech):
    loop = soxr.resample(speech[:160_000], 16_000, 44_100).reshape(10, -1)
    stream, rounds, held = fitted("light").select(["filler"]).stream(44_100), [], []
    tracemalloc.start()
    for turn in range(20):
        events = [event for piece in loop for event in stream.push(piece)]
        rounds.append([round(event.start - 10 * turn, 3) for event in events])
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert rounds[-1] == rounds[2] != []
    # One float32 for each frame of the last ten rounds would take 40 kB.
    assert held[-1] - held[-11] < 30_000


@pytest.mark.parametrize(
    ("sample_format", "subtype", "channels"),
    [("mulaw", "ULAW", 1), ("alaw", "ALAW", 1), ("s24le", "PCM_24", 2), ("f32le", "FLOAT", 1)],
)
def test_bytes_cut_inside_samples_give_the_events_of_the_same_file(
    fitted, speech, tmp_path, sample_format, subtype, channels
):
    samples = soxr.resample(speech[:96_000], 16_000, 8000)[:, None].repeat(channels, 1)
    soundfile.write(tmp_path / "call.wav", samples, 8000, subtype)
    soundfile.write(raw := io.BytesIO(), samples, 8000, subtype, "LITTLE", "RAW")
    detector, data = fitted("network"), raw.getvalue()
    stream = detector.stream(8000, sample_format=sample_format, channels=channels)
    events = [e for at in range(0, len(data), 157) for e in stream.push(data[at : at + 157])]
    assert sorted(events + stream.close()) == detector.detect(tmp_path / "call.wav") != []


def test_an_onset_comes_while_the_sound_lasts_and_keeps_the_streams_clock(always):
    stream = always.stream(onsets=True)
    stream.skip(10)
    assert stream.push(np.zeros(8000)) + stream.push(noise(0.1)) == [Onset(10.5, "sound")]
    assert stream.push(noise(0.4)) + stream.close() == [Event(10.5, 11, "sound", 1)]


@pytest.mark.parametrize("name", ["network", "network_context", "mfcc13_deltas"])
@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_calls_in_a_batch_give_what_each_gives_alone(fitted, speech, name, seed):
    """They join, stall, burst and leave at random. One is absurdly loud, and one begins silent."""
    rng, detector = np.random.default_rng(seed), fitted(name)
    calls = [speech[at : at + rng.integers(20_000, 40_000)] for at in rng.integers(0, 250_000, 6)]
    calls[0], calls[1] = calls[0] * 9e5, np.pad(calls[1], (3333, 0))
    left = {detector.stream(onsets=True): samples for samples in calls}
    found = {stream: [] for stream in left}
    while left:
        for stream in left:
            size = rng.choice([0, 0, 320, 640, 640, 999, 3000])
            stream.feed(left[stream][:size])
            left[stream] = left[stream][size:]
        for stream, report in poll(left):
            found[stream].append(report)
        for stream in [stream for stream in left if not len(left[stream])]:
            del left[stream]
            found[stream] += stream.close()

    def timed(reports):
        return sorted((r.start, getattr(r, "end", 0), r.label, type(r).__name__) for r in reports)

    assert any(found.values())
    for samples, reports in list(zip(calls, found.values(), strict=True))[1:]:
        alone = detector.stream(onsets=True)
        assert timed(reports) == timed(alone.push(samples) + alone.close())


def test_streams_of_different_detectors_can_be_polled_together(always):
    other = replace(always, heads=(replace(always.heads[0], label="other"),))
    streams = [always.stream(), other.stream(), always.stream()]
    for stream in streams[:2]:
        stream.feed(np.pad(noise(0.5), (0, 8000)))
    assert poll(streams) == [
        (streams[0], Event(0, 0.5, "sound", 1)),
        (streams[1], Event(0, 0.5, "other", 1)),
    ]
