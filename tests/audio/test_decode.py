import subprocess
import sys
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import chirp, correlate

from nonlex.audio.decode import blocks, probe, read
from nonlex.audio.find import find_audio
from nonlex.errors import NonlexError

SECONDS = 4


def sweep(rate_hz):
    times = np.arange(SECONDS * rate_hz) / rate_hz
    return (0.4 * chirp(times, 200, SECONDS, 3000)).astype("f4")


def encode(path, codec, rate_hz, *, late_s=0.0, video=None, options=None):
    with av.open(str(path), "w", options=options) as container:
        if video:
            picture = container.add_stream(video, rate=5, width=32, height=32)
        sound = container.add_stream(codec, rate=rate_hz, layout="mono")
        if video:
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), "u1"), format="rgb24")
            for index in range(5 * (SECONDS + 3)):
                black.pts = index
                container.mux(picture.encode(black))
            container.mux(picture.encode())
        frame = av.AudioFrame.from_ndarray(sweep(rate_hz)[None], format="flt", layout="mono")
        frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
        frame.pts = round(late_s * rate_hz)
        container.mux([*sound.encode(frame), *sound.encode()])
    return path


def by_libsndfile(rate_hz, subtype=None):
    return lambda path: soundfile.write(path, sweep(rate_hz), rate_hz, subtype)


def by_ffmpeg(codec, rate_hz, **settings):
    return lambda path: encode(path, codec, rate_hz, **settings)


FORMS = {
    "u8.wav": by_libsndfile(22050, "PCM_U8"),
    "16.wav": by_libsndfile(16000),
    "24.wav": by_libsndfile(96000, "PCM_24"),
    "32.wav": by_libsndfile(48000, "PCM_32"),
    "float.wav": by_libsndfile(44100, "FLOAT"),
    "ulaw.wav": by_libsndfile(8000, "ULAW"),
    "a.rf64": by_libsndfile(16000),
    "a.w64": by_libsndfile(16000),
    "a.aiff": by_libsndfile(44100),
    "a.au": by_libsndfile(8000),
    "a.caf": by_libsndfile(16000),
    "a.nist": by_libsndfile(8000),
    "a.flac": by_libsndfile(44100),
    "vorbis.ogg": by_libsndfile(44100),
    "lame.mp3": by_libsndfile(44100),
    "a.mp3": by_ffmpeg("libmp3lame", 16000),
    "a.opus": by_ffmpeg("libopus", 48000),
    "a.webm": by_ffmpeg("libopus", 48000),
    "a.m4a": by_ffmpeg("aac", 44100),
    "faststart.m4a": by_ffmpeg("aac", 44100, options={"movflags": "faststart"}),
    "video.mp4": by_ffmpeg("aac", 48000, video="mpeg4"),
    "video.mkv": by_ffmpeg("libopus", 48000, video="mpeg4"),
}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for name, write in FORMS.items():
        write(folder / name)
    return folder


def delay_s(samples):
    original = sweep(16000)
    return (np.argmax(correlate(samples, original)) - len(original) + 1) / 16000


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_sound_at_the_same_time(forms, name):
    samples, original = read(forms / name), sweep(16000)
    assert samples.dtype == np.float32
    assert delay_s(samples) == 0
    assert np.corrcoef(samples[: len(original)], original)[0, 1] > 0.98
    assert len(samples) / 16000 == pytest.approx(SECONDS, abs=0.03)
    assert probe(forms / name).duration_s == pytest.approx(SECONDS, abs=0.1)


@pytest.mark.parametrize("name", [name for name in FORMS if name != "a.caf"])
def test_a_file_cut_short_is_refused(forms, tmp_path, name):
    data = (forms / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 6 // 10])
    with pytest.raises(NonlexError, match=f"{name}: .*damaged"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.flac", "vorbis.ogg", "a.opus", "a.mp3", "a.m4a", "a.webm"])
def test_a_hole_in_a_file_is_refused(forms, tmp_path, name):
    data = bytearray((forms / name).read_bytes())
    size = len(data) // 10
    data[6 * size : 7 * size] = bytes(size)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(NonlexError, match="damaged"):
        read(tmp_path / name)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "libopus")])
def test_sound_that_starts_late_keeps_the_picture_s_time(tmp_path, name, codec):
    path = encode(tmp_path / name, codec, 48000, late_s=1.5, video="mpeg4")
    assert delay_s(read(path)) == pytest.approx(1.5, abs=0.002)
    assert probe(path).duration_s == pytest.approx(SECONDS + 1.5, abs=0.1)


def test_an_mp3_without_a_length_is_read_to_its_end(tmp_path):
    path = encode(tmp_path / "a.mp3", "libmp3lame", 44100, options={"write_xing": "0"})
    samples = read(path)
    assert len(samples) >= SECONDS * 16000
    assert probe(path).duration_s == pytest.approx(len(samples) / 16000, abs=1e-3)


@pytest.mark.parametrize("tag", [b"TAG" + bytes(125), bytes(3000), b"LYRICSBEGIN" + b"la " * 300])
@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "16.wav", "vorbis.ogg"])
def test_bytes_after_the_sound_change_nothing(forms, tmp_path, name, tag):
    (tmp_path / name).write_bytes((forms / name).read_bytes() + tag)
    samples, clean = read(tmp_path / name), read(forms / name)
    np.testing.assert_array_equal(samples[: len(clean)], clean)
    assert len(samples) - len(clean) < 0.05 * 16000, "no more than an MP3 encoder's padding"


def test_joined_mp3_files_are_read_whole(forms, tmp_path):
    (tmp_path / "two.mp3").write_bytes((forms / "a.mp3").read_bytes() * 2)
    assert len(read(tmp_path / "two.mp3")) / 16000 == pytest.approx(2 * SECONDS, abs=0.3)


def test_chained_ogg_files_are_read_whole(forms, tmp_path):
    second = encode(tmp_path / "second.opus", "libopus", 48000)
    (tmp_path / "two.opus").write_bytes((forms / "a.opus").read_bytes() + second.read_bytes())
    assert len(read(tmp_path / "two.opus")) / 16000 == pytest.approx(2 * SECONDS, abs=0.1)


@pytest.mark.parametrize("size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_file_written_to_a_pipe_is_read_whole(forms, tmp_path, size):
    data = bytearray((forms / "16.wav").read_bytes())
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    (tmp_path / "piped.wav").write_bytes(data)
    np.testing.assert_array_equal(read(tmp_path / "piped.wav"), read(forms / "16.wav"))


@pytest.mark.parametrize("form", ["a.m4a", "16.wav"])
@pytest.mark.parametrize("name", ["http: é {a}.flac", "a.raw", "-"])
def test_the_contents_count_and_not_the_name(forms, tmp_path, monkeypatch, form, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes((forms / form).read_bytes())
    np.testing.assert_array_equal(read(name), read(forms / form))


def test_a_playlist_is_not_followed(forms):
    (forms / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp3\n")
    with pytest.raises(NonlexError, match="not audio"):
        read(forms / "list.mp4")


def test_channels_are_mixed_or_picked(tmp_path):
    sound = sweep(16000)
    soundfile.write(tmp_path / "a.wav", np.outer(sound, (1, -1)), 16000, "FLOAT")
    np.testing.assert_array_equal(read(tmp_path / "a.wav"), sound)
    np.testing.assert_array_equal(read(tmp_path / "a.wav", 1), -sound)
    with pytest.raises(NonlexError, match=r"a\.wav: There is no channel 2"):
        read(tmp_path / "a.wav", 2)


@pytest.mark.parametrize("frames", [0, 1, 48])
def test_tiny_clips_are_no_error(tmp_path, frames):
    soundfile.write(tmp_path / "a.wav", np.zeros((frames, 2)), 48000)
    assert sum(map(len, blocks(tmp_path / "a.wav"))) == round(frames / 3)


def test_blocks_join_up_to_the_whole(forms):
    pieces = list(blocks(forms / "a.flac", block_s=0.75))
    assert list(map(len, pieces)) == [12000] * 5 + [4000]
    np.testing.assert_array_equal(np.concatenate(pieces), read(forms / "a.flac"))


def test_memory_does_not_grow_with_the_recording(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(600 * 16000, "i2"), 16000)
    tracemalloc.start()
    total = sum(map(len, blocks(tmp_path / "long.wav", block_s=5)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 600 * 16000
    assert peak < total * 4 / 10


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("minutes of the meeting\n" * 99), "not audio"),
        (lambda path: soundfile.write(path, np.zeros(99), 4000), "4000 Hz"),
        (lambda path: soundfile.write(path, np.full(9, np.nan), 8000, "FLOAT"), "NaN"),
    ],
)
def test_a_bad_file_is_named(tmp_path, write, message):
    write(tmp_path / "bad.wav")
    with pytest.raises(NonlexError, match=rf"bad\.wav: .*{message}"):
        read(tmp_path / "bad.wav")


def test_a_recording_past_the_limit_is_refused_by_its_header(forms, tmp_path):
    data = bytearray((forms / "a.flac").read_bytes())
    data[21] |= 0x0F
    (tmp_path / "a.flac").write_bytes(data)
    with pytest.raises(NonlexError, match="48 hours"):
        probe(tmp_path / "a.flac")


def test_folders_are_expanded_without_hidden_files_or_repeats(tmp_path):
    for name in ("b.WAV", "a.mp3", "._a.mp3", "a.txt", "sub/c.mp4", ".git/d.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = find_audio([tmp_path, tmp_path / "a.mp3", tmp_path / "gone.wav"])
    assert found == [tmp_path / name for name in ("a.mp3", "b.WAV", "sub/c.mp4", "gone.wav")]
    (tmp_path / "none").mkdir()
    with pytest.raises(NonlexError, match="no audio"):
        find_audio([tmp_path / "none"])


def test_wav_in_and_csv_out_import_nothing_heavy(forms):
    script = (
        "import sys; from nonlex.audio.decode import read; read(sys.argv[1]);"
        "from nonlex.annotations.formats import write_annotations; write_annotations([], 'csv');"
        "print(*{'av', 'pandas', 'scipy', 'praatio', 'pympi', 'bs4'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, forms / "16.wav"]).split() == []
