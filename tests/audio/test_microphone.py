import os
import subprocess
import sys
from itertools import islice
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from nonlex.audio import microphone
from nonlex.audio.microphone import Device, choose
from nonlex.errors import NonlexError

DEVICES = [
    Device(0, "USB Headset", "ALSA", 1, 48_000, False),
    Device(3, "USB", "ALSA", 2, 44_100, True),
    Device(4, "Webcam 0", "ALSA", 1, 16_000, False),
]
RECORD = """
import sys, numpy
from nonlex.audio.microphone import listen
with listen(rate_hz=44_100, channels=2) as feed:
    pieces = (piece.samples for piece in feed.pieces if len(piece.samples))
    numpy.save(sys.argv[1], numpy.concatenate([next(pieces) for _ in range(50)]))
"""


@pytest.mark.parametrize(
    ("wanted", "number"), [(None, 3), (0, 0), ("0", 0), ("usb", 3), ("HEAD", 0), ("cam", 4)]
)
def test_choosing_a_device(wanted, number):
    assert choose(DEVICES, wanted).number == number


@pytest.mark.parametrize(
    ("wanted", "message"), [("1", "no input device '1'"), ("jack", "no input"), ("us", "0, 3")]
)
def test_a_choice_that_is_not_clear_is_refused(wanted, message):
    with pytest.raises(NonlexError, match=f"{message}.*--list-devices"):
        choose(DEVICES, wanted)


@pytest.mark.parametrize(
    ("failure", "message"), [("ImportError", r"\.\[mic\]"), ("OSError", "libportaudio2")]
)
def test_a_missing_library_is_named(monkeypatch, tmp_path, failure, message):
    (tmp_path / "sounddevice.py").write_text(f"raise {failure}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    with pytest.raises(NonlexError, match=message):
        microphone.devices()


@pytest.mark.parametrize(
    "library",
    [
        "raise PortAudioError('No server')",
        "def query_devices(): raise PortAudioError('No server')",
        "default = type('Default', (), {'device': [0]})\n"
        "def query_hostapis(number): return {'name': 'ALSA'}\n"
        "def query_devices(): return [dict(index=0, name='USB', hostapi=0, max_input_channels=1,"
        " default_samplerate=8000)]\n"
        "def InputStream(**settings): raise PortAudioError('No server')",
    ],
    ids=["importing", "listing", "opening"],
)
def test_a_failure_of_portaudio_gets_a_message(monkeypatch, library, tmp_path):
    (tmp_path / "sounddevice.py").write_text(f"class PortAudioError(Exception): ...\n{library}")
    monkeypatch.syspath_prepend(tmp_path)
    with patch.dict(sys.modules):
        sys.modules.pop("sounddevice", None)
        with pytest.raises(NonlexError, match="No server"), microphone.listen():
            pass


@pytest.fixture
def card(monkeypatch):
    """A device at 8 kHz whose blocks and clock the test supplies. Each holds its own number."""
    card = SimpleNamespace(active=True, start=lambda: None, close=lambda: None, now_s=0.0)

    def open_stream(callback, **_):
        def send(numbers, overrun=False):
            for number in numbers:
                card.now_s = number * 0.02
                status = SimpleNamespace(input_overflow=overrun)
                callback(np.full((160, 1), number, np.float32), 160, None, status)

        card.send = send
        return card

    library = SimpleNamespace(InputStream=open_stream, PortAudioError=ZeroDivisionError)
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    monkeypatch.setattr(microphone, "devices", lambda: DEVICES)
    monkeypatch.setattr(microphone, "time", SimpleNamespace(monotonic=lambda: card.now_s))
    with microphone.listen(rate_hz=8000) as feed:
        card.take = lambda count: [(p.samples[0, 0], p.lost_s) for p in islice(feed.pieces, count)]
        card.pieces = feed.pieces
        yield card


def test_a_reported_overrun_is_measured(card):
    card.send([0, 1])
    card.send([4], overrun=True)
    card.send(range(5, 20))
    assert card.take(4) == [(0, 0), (1, 0), (4, pytest.approx(0.04, abs=1e-3)), (5, 0)]


def test_a_reader_that_falls_far_behind_gets_one_gap(card):
    card.send(range(2000))
    assert card.take(700) == [(number, 0) for number in range(700)]
    card.send(range(2000, 2100))
    assert card.take(800)[-1] == (1499, 0)
    card.send([2100])
    assert card.take(1) == [(2100, 12.0)]


def test_a_device_that_stalls_without_an_error_is_reported(card, monkeypatch):
    monkeypatch.setattr(microphone, "STALL_S", 0.2)
    with pytest.raises(NonlexError, match="'USB' stopped sending audio"):
        list(card.pieces)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")
def test_portaudio_delivers_the_samples_of_a_virtual_alsa_device(need_module, tmp_path):
    need_module("sounddevice")
    tape = np.random.default_rng(0).uniform(-1, 1, (44_100, 2)).astype("<f4")
    tape.tofile(tmp_path / "tape.raw")
    (tmp_path / "alsa.conf").write_text(
        'pcm.default { type file slave.pcm { type null } file "/dev/null" '
        f'infile "{tmp_path}/tape.raw" }}'
    )
    env = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    command = [sys.executable, "-c", RECORD, tmp_path / "heard.npy"]
    subprocess.run(command, env=env, check=True, timeout=60)
    np.testing.assert_array_equal(np.load(tmp_path / "heard.npy"), tape)
