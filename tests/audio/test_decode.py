import os
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from itertools import product

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import chirp, correlate

from nonlex.audio.convert import SAMPLE_BYTES
from nonlex.audio.decode import blocks, channel_blocks, excerpt, opened, probe, read
from nonlex.audio.find import find_audio
from nonlex.errors import NonlexError, NonlexWarning, collected_notes

pytestmark = pytest.mark.filterwarnings("error")
SECONDS = 4


def sweep(rate_hz):
    times = np.arange(SECONDS * rate_hz) / rate_hz
    return (0.4 * chirp(times, 200, SECONDS, 3000)).astype("f4")


def as_frame(samples, rate_hz, start_s=0.0):
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
    frame.pts = round(start_s * rate_hz)
    return frame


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
        container.mux([*sound.encode(as_frame(sweep(rate_hz), rate_hz, late_s)), *sound.encode()])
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
    "a.mp3": by_ffmpeg("libmp3lame", 32000),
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


@pytest.mark.parametrize("name", FORMS)
def test_an_excerpt_is_that_part_of_the_whole(forms, name):
    whole = read(forms / name)
    for seek in (True, False):
        part = excerpt(forms / name, 2.5, 3.0, seek=seek)
        assert len(part) == 8000
        assert abs(np.argmax(correlate(whole, part, "valid")) - 40_000) <= 24
    assert len(excerpt(forms / name, 3.5, 9)) == pytest.approx(len(whole) - 56_000, abs=200)
    assert len(excerpt(forms / name, 8, 9)) == 0


SHORT_PAGES = {"page_duration": "200000"}
SHORT_CLUSTERS = {"cluster_time_limit": "200"}
DAMAGEABLE = {
    "a.flac": FORMS["a.flac"],
    "variable.mp3": FORMS["lame.mp3"],
    "narrow.mp3": by_libsndfile(16000),
    "constant.mp3": FORMS["a.mp3"],
    "uncounted.mp3": by_ffmpeg("libmp3lame", 44100, options={"write_xing": "0"}),
    "a.ac3": by_ffmpeg("ac3", 48000),
    "a.aac": by_ffmpeg("aac", 44100),
    "a.m4a": FORMS["faststart.m4a"],
    "a.opus": by_ffmpeg("libopus", 48000, options=SHORT_PAGES),
    "a.webm": by_ffmpeg("libopus", 48000, options=SHORT_CLUSTERS),
    "live.webm": by_ffmpeg("libopus", 48000, options=SHORT_CLUSTERS | {"live": "1"}),
    "a.ts": by_ffmpeg("mp2", 48000),
}


@pytest.fixture(scope="module", params=DAMAGEABLE)
def intact(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("intact") / request.param
    DAMAGEABLE[request.param](path)
    return path


def with_holes(path, folder, *holes, fill=bytes):
    """A copy in which each (from, to) share of the bytes is overwritten."""
    data = bytearray(path.read_bytes())
    for start, end in (map(int, np.multiply(hole, len(data))) for hole in holes):
        data[start:end] = fill(end - start)
    (folder / path.name).write_bytes(data)
    return folder / path.name


@pytest.mark.parametrize("fill", [bytes, lambda size: np.random.default_rng(0).bytes(size)])
def test_a_small_hole_is_bridged_and_later_times_stay_true(intact, tmp_path, fill):
    with pytest.warns(NonlexWarning, match=r"damaged \(0\.\d+ s of sound lost at [12]\.\d s"):
        samples = read(with_holes(intact, tmp_path, (0.45, 0.5), fill=fill))
    clean = read(intact)
    shift = np.argmax(correlate(samples, clean[48_000:60_000], "valid")) - 48_000
    # Raw AAC has a variable bit rate and no count of its frames.
    assert abs(shift) / 16000 < (0.1 if intact.suffix == ".aac" else 0.003)
    np.testing.assert_allclose(samples[:16_000], clean[:16_000], atol=1e-4)


@pytest.mark.parametrize("holes", [[(0.4, 0.75)], [(0.3, 0.48), (0.65, 0.83)]])
def test_more_than_a_second_of_damage_is_refused_with_its_place(intact, tmp_path, holes):
    with pytest.raises(NonlexError, match=r"damaged \(.* lost at [01]\.\d s"):
        read(with_holes(intact, tmp_path, *holes))


@pytest.mark.parametrize("name", ["16.wav", "a.aiff", "a.flac", "a.mp3", "faststart.m4a", "a.webm"])
def test_a_little_missing_at_the_end_is_bridged(forms, tmp_path, name):
    data = (forms / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 88 // 100])
    with pytest.warns(NonlexWarning, match=r"lost at 3\.\d s"):
        assert len(read(tmp_path / name)) / 16000 == pytest.approx(SECONDS, abs=0.1)


def test_damage_that_hides_all_later_fragments_is_refused(tmp_path):
    options = {"movflags": "empty_moov", "frag_duration": "200000"}
    path = encode(tmp_path / "a.mp4", "aac", 44100, options=options)
    assert len(read(path)) / 16000 == pytest.approx(SECONDS, abs=0.1)
    with pytest.raises(NonlexError, match=r"lost at 1\.\d s"):
        read(with_holes(path, tmp_path, (0.4, 0.5)))


def test_a_recorder_s_pause_is_no_damage(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", rate=16000, layout="mono")
        for start_s in (0, 7):
            container.mux(stream.encode(as_frame(sweep(16000), 16000, start_s)))
    with pytest.warns(NonlexWarning, match=r"pauses at 4\.0 s"):
        samples = read(tmp_path / "a.mkv")
    expected = np.concatenate([sweep(16000), np.zeros(48_000), sweep(16000)])
    np.testing.assert_allclose(samples, expected, atol=1e-4)


def with_tracks(path, *tracks):
    """Each track is (hz, rate, layout, language)."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("flac", rate=t[1], layout=t[2]) for t in tracks]
        for stream, (*_, language) in zip(streams, tracks, strict=True):
            stream.metadata["language"] = language
        for stream, (hz, rate_hz, _, _) in zip(streams, tracks, strict=True):
            container.mux([*stream.encode(as_frame(tone(hz, rate_hz), rate_hz)), *stream.encode()])
    return path


def tone(hz, rate_hz=16000):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(rate_hz) / rate_hz)).astype("f4")


def pitches(samples):
    spectrum = np.abs(np.fft.rfft(samples, 16000))
    return np.flatnonzero(spectrum > spectrum.max() / 4).tolist()


@pytest.mark.parametrize("languages", [("und", "und"), ("eng", "eng"), ("und", "fra")])
def test_tracks_are_channels(tmp_path, languages):
    first, second = (300, 16000, "stereo", languages[0]), (700, 48000, "mono", languages[1])
    path = with_tracks(tmp_path / "a.mkv", first, second)
    info = probe(path)
    assert (info.channels, info.tracks, info.duration_s) == (2, (0, 1), 1.0)
    assert pitches(read(path)) == [300, 700]
    assert [pitches(read(path, channel)) for channel in (0, 1)] == [[300], [700]]
    assert [pitches(column) for column in next(channel_blocks([path])).T] == [[300], [700]]
    assert [pitches(read(path, track=track)) for track in (0, 1)] == [[300], [700]]
    assert probe(path, track=0).channels == 2
    with pytest.raises(NonlexError, match="no track 2: the file has 2"):
        read(path, track=2)


def test_tracks_in_different_languages_are_alternatives(tmp_path):
    path = with_tracks(tmp_path / "a.mkv", (300, 16000, "mono", "eng"), (700, 16000, "mono", "deu"))
    with pytest.warns(NonlexWarning, match=r"0: eng, 1: deu.*track 0 is read; --track"):
        assert pitches(read(path)) == [300]
    assert pitches(read(path, track=1)) == [700]


def test_a_file_without_tracks_has_only_the_first(forms):
    np.testing.assert_array_equal(read(forms / "16.wav", track=0), read(forms / "16.wav"))
    for track in (1, -1):
        with pytest.raises(NonlexError, match=f"no track {track}"):
            read(forms / "16.wav", track=track)


def test_files_side_by_side_end_together(forms, tmp_path):
    soundfile.write(tmp_path / "short.wav", np.outer(tone(300), (1, 1)), 16000, "FLOAT")
    columns = np.concatenate(list(channel_blocks([tmp_path / "short.wav", forms / "a.flac"], 0.7)))
    np.testing.assert_array_equal(columns[:, 0], np.pad(tone(300), (0, 48_000)))
    np.testing.assert_array_equal(columns[:, 1], read(forms / "a.flac"))


@pytest.mark.parametrize("share", [0, 0.25, 0.99])
@pytest.mark.parametrize("name", ["u8.wav", "16.wav", "24.wav", "float.wav", "ulaw.wav", "a.aiff"])
def test_samples_beyond_the_header_s_count_are_read(forms, tmp_path, name, share):
    data = bytearray((forms / name).read_bytes())
    order, chunk = ("big", b"SSND") if name == "a.aiff" else ("little", b"data")
    at = data.index(chunk) + 4
    size = max(8 * (chunk == b"SSND"), int((len(data) - at) * share))
    data[4:8], data[at : at + 4] = (at - 4 + size).to_bytes(4, order), size.to_bytes(4, order)
    (tmp_path / name).write_bytes(data)
    with collected_notes() as notes:
        np.testing.assert_array_equal(read(tmp_path / name), read(forms / name))
        assert probe(tmp_path / name).duration_s == SECONDS
    assert not share or "the file holds 4.00 s" in notes[0]


def test_compressed_samples_beyond_the_header_s_count_are_read(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", sweep(16000), 16000, "IMA_ADPCM")
    data = bytearray(path.read_bytes())
    at = data.index(b"data") + 4
    data[4:8], data[at : at + 4] = (
        (at - 4 + 2048).to_bytes(4, "little"),
        (2048).to_bytes(4, "little"),
    )
    path.write_bytes(data)
    assert np.corrcoef(read(path)[: SECONDS * 16000], sweep(16000))[0, 1] > 0.98


def test_a_count_that_overflowed_at_4_gb_is_mended(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.zeros((9600, 2)), 96000, "PCM_24")
    with path.open("r+b") as file:
        file.truncate(44 + 6 * 96000 * 7500)
        file.seek(-6 * 96000, os.SEEK_END)
        file.write(b"\0\0\x40" * 2 * 96000)
    with pytest.warns(NonlexWarning, match="holds 7500.00 s"):
        np.testing.assert_allclose(excerpt(path, 7499.4, 7499.6)[200:], 0.5, atol=1e-3)


@pytest.mark.parametrize("tag", [b"", b"LIST\x70\0\0\0INFO" + b"ab" * 54])
@pytest.mark.parametrize("name", ["16.wav", "a.rf64"])
def test_joined_wav_files_are_read_whole(forms, tmp_path, name, tag):
    (tmp_path / name).write_bytes(((forms / name).read_bytes() + tag) * 3)
    with pytest.warns(NonlexWarning, match="holds 12.00 s"):
        np.testing.assert_array_equal(read(tmp_path / name), np.tile(read(forms / name), 3))


@pytest.mark.parametrize("name", ["a.aiff", "a.flac", "a.webm"])
def test_other_joined_files_are_read_whole(forms, tmp_path, name):
    (tmp_path / name).write_bytes((forms / name).read_bytes() * 2)
    with collected_notes():
        assert len(read(tmp_path / name)) / 16000 == pytest.approx(2 * SECONDS, abs=0.05)


def test_joined_wav_files_of_different_rates_are_refused(forms, tmp_path):
    data = (forms / "16.wav").read_bytes() + (forms / "24.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(data)
    with pytest.raises(NonlexError, match=r"joined to this one after 4\.0 s"):
        read(tmp_path / "a.wav")


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "W64", "RF64", "AIFF", "AU"])
def test_uncompressed_samples_equal_libsndfile_s(tmp_path, format):
    samples = np.random.default_rng(0).uniform(-1, 1, (333, 3))
    for subtype, endian in product(SAMPLE_BYTES, ("FILE", "LITTLE", "BIG")):
        if soundfile.check_format(format, subtype, endian):
            soundfile.write(tmp_path / "a", samples, 8000, subtype, endian, format)
            with opened(tmp_path / "a", dtype="float64") as sound:
                found = np.concatenate(list(sound.pieces))
            np.testing.assert_array_equal(
                found, soundfile.read(tmp_path / "a")[0], subtype + endian
            )


@pytest.mark.parametrize("format", ["WAV", "CAF"])
def test_doubles_keep_every_bit(tmp_path, format):
    integers = np.random.default_rng(0).integers(-(2**31), 2**31, (999, 2), "i4")
    soundfile.write(tmp_path / "a", integers, 8000, "PCM_32", format=format)
    with opened(tmp_path / "a", dtype="float64") as sound:
        np.testing.assert_array_equal(np.concatenate(list(sound.pieces)) * 2**31, integers)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        container.metadata["title"] = "CAFE-CAFE"
        stream = container.add_stream("pcm_s16le", rate=16000, layout="mono")
        container.mux(stream.encode(as_frame(tone(300), 16000)))
    data = (tmp_path / "a.mkv").read_bytes().replace(b"CAFE-", b"CAF\xc9-")
    (tmp_path / "a.mkv").write_bytes(data)
    assert pitches(read(tmp_path / "a.mkv")) == [300]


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
    np.testing.assert_allclose(samples[: len(clean) - 100], clean[:-100], atol=1e-6)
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


@pytest.mark.parametrize("form", ["a.m4a", "16.wav", "a.flac"])
@pytest.mark.parametrize("name", ["http: é {a}.flac", "a.raw", "-", os.fsdecode(b"caf\xe9.mp3")])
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
        "print(*{'av', 'pandas', 'scipy', 'praatio', 'pympi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, forms / "16.wav"]).split() == []
