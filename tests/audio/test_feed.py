import io
import os
import struct
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from nonlex.audio.convert import Layout
from nonlex.audio.feed import read_pcm
from nonlex.errors import NonlexError

RAMP = np.arange(-500, 500).reshape(-1, 2) / 512


def encoded(subtype="PCM_16", format="WAV"):
    soundfile.write(file := io.BytesIO(), RAMP, 22_050, subtype, format=format)
    return file.getvalue()


@pytest.fixture
def read(monkeypatch, tmp_path):
    """The samples and the layout of `data`, when each read returns at most `size` bytes."""
    monkeypatch.setattr("nonlex.audio.feed.PAUSE_S", 0)

    def run(data, stated=None, size=101):
        (path := tmp_path / "input").write_bytes(data)
        short_reads = SimpleNamespace(read=lambda descriptor, _: os.read(descriptor, size))
        monkeypatch.setattr("nonlex.audio.feed.os", short_reads)
        # Never closed, as after an error the reading thread outlives the test.
        feed, layout = read_pcm(os.open(path, os.O_RDONLY), "-", stated)
        pieces = [piece.samples for piece in feed.pieces if len(piece.samples)]
        return np.concatenate([np.empty((0, layout.channels)), *pieces]), layout

    return run


@pytest.mark.parametrize(
    ("sample_format", "data", "expected"),
    [
        ("s16le", b"\x00\x80\x00\x40", [-1, 0.5]),
        ("s16be", b"\x80\x00\x40\x00", [-1, 0.5]),
        ("s24le", b"\x00\x00\x80\x00\x00\x40", [-1, 0.5]),
        ("s32le", struct.pack("<2i", -(2**31), 2**30), [-1, 0.5]),
        ("f32le", struct.pack("<2f", -1, 0.5), [-1, 0.5]),
        ("f64le", struct.pack("<2d", -1, 0.5), [-1, 0.5]),
        ("u8", b"\x00\xc0", [-1, 0.5]),
        ("mulaw", b"\x00\xff", [-32124 / 32768, 0]),
        ("alaw", b"\x2a\xd5", [-32256 / 32768, 8 / 32768]),
    ],
)
def test_reads_may_split_a_sample_of_any_format(read, sample_format, data, expected):
    samples, _ = read(data * 30 + data[:-1], Layout(8000, sample_format, channels=2), size=5)
    assert samples.tolist() == [expected] * 30


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_U8", "FLOAT", "ULAW"])
def test_a_wav_header_overrules_what_was_stated(read, subtype, format):
    data = encoded(subtype, format)
    samples, layout = read(data, Layout(16_000))
    assert (layout.rate_hz, layout.channels) == (22_050, 2)
    np.testing.assert_array_equal(samples, soundfile.read(io.BytesIO(data), dtype="float32")[0])


@pytest.mark.parametrize("declared", [0, 400, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_header_written_before_the_length_was_known(read, declared):
    data = encoded()
    samples, _ = read(data[:40] + struct.pack("<I", declared) + data[44:])
    np.testing.assert_array_equal(samples, RAMP)


def test_tags_after_the_audio_are_no_audio(read):
    np.testing.assert_array_equal(read(encoded() + b"LIST\x04\0\0\0INFO")[0], RAMP)


def test_empty_raw_input_is_no_error(read):
    assert len(read(b"", Layout(16_000))[0]) == 0


@pytest.mark.parametrize(
    ("data", "stated", "message"),
    [
        (bytes(99), None, "no WAV header.*--rate"),
        (b"", None, "empty"),
        (encoded()[:30], None, "cut short"),
        (encoded()[:12] + encoded()[36:], None, "damaged"),
        (encoded() * 2, None, "second WAV file"),
        (encoded("MS_ADPCM"), None, "compressed"),
        (encoded(format="FLAC"), Layout(16_000), "neither raw PCM nor WAV"),
        (encoded(format="AIFF"), Layout(16_000), "neither raw PCM nor WAV"),
        (encoded("VORBIS", "OGG"), Layout(16_000), "neither raw PCM nor WAV"),
        (encoded(format="RAW"), Layout(16_000, "f32le"), "--sample-format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_message(read, data, stated, message):
    with pytest.raises(NonlexError, match=message):
        read(data, stated)
