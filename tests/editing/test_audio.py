import mutagen
import numpy as np
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st
from mutagen import id3
from PIL import Image

import nonlex
from nonlex.editing.plan import Edit, Microphone, Plan
from nonlex.editing.splicing import spliced

SPANS = [(1.0, 1.5), (3.0, 3.25)]
CHAPTERS = ";FFMETADATA1\ntitle=Épisode\nartist=Ana\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={title}\n"
    for start, end, title in [(0, 2000, "one"), (2000, 3100, "two"), (3100, 5000, "three")]
)


def noise(seconds, rate_hz, channels=1):
    return np.random.default_rng(0).uniform(-0.3, 0.3, (round(seconds * rate_hz), channels))


@pytest.fixture
def chirp(tmp_path):
    time_s = np.arange(5 * 44_100) / 44_100
    soundfile.write(path := tmp_path / "chirp.wav", 0.4 * np.sin(900 * time_s**2), 44_100)
    return path


@pytest.mark.parametrize(
    ("name", "subtype", "rate_hz", "channels", "suffix"),
    [
        ("a.wav", "PCM_16", 44_100, 2, ".wav"),
        ("a.wav", "PCM_U8", 8000, 1, ".wav"),
        ("a.wav", "PCM_24", 96_000, 10, ".wav"),
        ("a.wav", "PCM_32", 16_000, 1, ".wav"),
        ("a.wav", "FLOAT", 48_000, 3, ".wav"),
        ("a.wav", "DOUBLE", 16_000, 1, ".wav"),
        ("a.wav", "ULAW", 8000, 2, ".wav"),
        ("a.flac", "PCM_24", 48_000, 6, ".flac"),
        ("a.flac", "PCM_16", 22_050, 1, ".wav"),
        ("a.wav", "PCM_24", 44_100, 2, ".flac"),
        ("a.aiff", "PCM_24", 44_100, 2, ".aiff"),
        ("a.wav", "PCM_16", 44_100, 2, ".aiff"),
    ],
)
def test_lossless_audio_is_identical_away_from_the_edits(
    cut_spans, tmp_path, name, subtype, rate_hz, channels, suffix
):
    source, output = tmp_path / name, tmp_path / f"b{suffix}"
    soundfile.write(source, noise(4, rate_hz, channels), rate_hz, subtype)
    cut_spans(source, output, [(1.0, 1.5), (3.0, 3.2)])
    info = soundfile.info(output)
    assert (info.subtype, info.samplerate, info.channels) == (subtype, rate_hz, channels)
    before, after = (soundfile.read(path, always_2d=True)[0] for path in (source, output))
    time_s = np.arange(len(before)) / rate_hz
    kept = ~((time_s >= 1) & (time_s < 1.5) | (time_s >= 3) & (time_s < 3.2))
    changed_s = np.flatnonzero((before[kept] != after).any(axis=1)) / rate_hz
    assert np.minimum(abs(changed_s - 1), abs(changed_s - 2.5)).max() < 0.0101


@pytest.mark.parametrize(
    ("name", "options", "suffix", "codec"),
    [
        ("a.mp3", "-b:a 160k", ".mp3", "mp3"),
        ("a.mp3", "-ar 16000", ".mp3", "mp3"),
        ("a.m4a", "-ac 2", ".m4a", "aac"),
        ("a.m4a", "-c:a alac", ".m4a", "alac"),
        ("a.ogg", "-c:a libvorbis", ".ogg", "vorbis"),
        ("a.opus", "", ".opus", "opus"),
        ("a.mp3", "", ".wav", "pcm_s16le"),
        ("a.wav", "", ".mp3", "mp3"),
        ("a.flac", "", ".m4a", "aac"),
    ],
)
def test_codec_and_times_are_kept(ffmpeg, cut_spans, chirp, tmp_path, name, options, suffix, codec):
    source, output = tmp_path / name, tmp_path / f"b{suffix}"
    ffmpeg(f"-i {{}} {options} {{}}", chirp, source)
    cut_spans(source, output, SPANS)
    before, after = (ffmpeg.probe(path)["streams"][0] for path in (source, output))
    assert after["codec_name"] == codec
    for key in ("sample_rate", "channels"):
        assert after[key] == before[key]
    expected = np.delete(ffmpeg.sound(chirp), np.r_[16_000:24_000, 48_000:52_000])
    found = ffmpeg.sound(output)
    assert 0 <= len(found) - len(expected) < 800
    assert np.corrcoef(found[: len(expected)], expected)[0, 1] > 0.98


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("mp3", "mp3"),
        ("m4a", "m4a"),
        ("mp3", "m4a"),
        ("m4a", "mp3"),
        ("mp3", "flac"),
        ("mp3", "opus"),
        ("mp3", "mka"),
        ("mp3", "wav"),
    ],
)
def test_tags_covers_and_chapters_are_kept(ffmpeg, cut_spans, chirp, tmp_path, before, after):
    source, output, cover = tmp_path / f"a.{before}", tmp_path / f"b.{after}", tmp_path / "c.png"
    Image.new("RGB", (32, 32), "red").save(cover)
    ffmpeg(
        "-i {} -i {} -f ffmetadata -i - -map 0 -map 1 -map_metadata 2 -c:v copy "
        "-disposition:v attached_pic {}",
        *(chirp, cover, source),
        data=CHAPTERS.encode(),
    )
    cut_spans(source, output, SPANS)
    facts = ffmpeg.probe(output)
    tags = facts["format"].get("tags", {}) | facts["streams"][0].get("tags", {})
    assert {"Épisode", "Ana"} <= set(tags.values())
    chapters = [(float(each["start_time"]), each["tags"]["title"]) for each in facts["chapters"]]
    assert chapters == [(0, "one"), (1.5, "two"), (2.5, "three")]
    if after != "wav":
        assert ffmpeg("-i {} -map 0:v -c copy -f image2pipe -", output) == cover.read_bytes()


@pytest.mark.parametrize("kbits", [64, 160])
def test_an_mp3_aims_at_its_sources_bit_rate(ffmpeg, cut_spans, tmp_path, kbits):
    soundfile.write(tmp_path / "a.wav", noise(5, 44_100), 44_100)
    ffmpeg(
        f"-i {{}} -b:a {kbits}k -compression_level 9 {{}}", tmp_path / "a.wav", tmp_path / "a.mp3"
    )
    cut_spans(tmp_path / "a.mp3", tmp_path / "b.mp3", SPANS)
    assert 0.55 < (tmp_path / "b.mp3").stat().st_size * 8 / 4250 / kbits < 1.1


def test_id3_frames_that_ffmpeg_lacks_are_kept(ffmpeg, cut_spans, chirp, tmp_path):
    ffmpeg("-i {} {}", chirp, source := tmp_path / "a.mp3")
    tags = id3.ID3()
    link = id3.WXXX(desc="link", url="https://example.org/")
    tags.add(id3.CHAP(element_id="c", start_time=2000, end_time=5000, sub_frames=[link]))
    tags.add(id3.USLT(lang="eng", text="Show notes"))
    tags.add(id3.TLEN(text="5000"))
    tags.save(source, v2_version=3)
    cut_spans(source, tmp_path / "b.mp3", SPANS)
    kept = mutagen.File(tmp_path / "b.mp3").tags
    assert sorted(kept) == ["CHAP:c", "USLT::eng"] and kept.version == (2, 3, 0)
    chapter = kept["CHAP:c"]
    assert (chapter.start_time, chapter.end_time) == (1500, 4250)
    assert list(chapter.sub_frames.values()) == [link]


def test_a_phones_tags_are_kept(ffmpeg, cut_spans, chirp, tmp_path):
    key, source = "com.apple.quicktime.make", tmp_path / "a.mp4"
    ffmpeg(
        f"-i {{}} -metadata title=A -metadata {key}=B -movflags use_metadata_tags {{}}",
        chirp,
        source,
    )
    cut_spans(source, tmp_path / "b.mp4", SPANS)
    tags = ffmpeg.probe(tmp_path / "b.mp4")["format"]["tags"]
    assert (tags["title"], tags[key]) == ("A", "B")


def test_every_track_is_cut_alike(ffmpeg, cut_spans, chirp, tmp_path):
    source = tmp_path / "a.mka"
    ffmpeg(
        "-i {} -map 0 -map 0 -c flac -ar:a:1 8000 -ac:a:1 2 -metadata:s:1 title=Guest {}",
        chirp,
        source,
    )
    cut_spans(source, output := tmp_path / "b.mka", SPANS)
    second = ffmpeg.probe(output)["streams"][1]
    assert (second["sample_rate"], second["channels"], second["tags"]["title"]) == (
        "8000",
        2,
        "Guest",
    )
    assert [len(ffmpeg.sound(output, track)) for track in (0, 1)] == [68_000, 68_000]
    with pytest.raises(nonlex.NonlexError, match="2 sound tracks"):
        cut_spans(source, tmp_path / "b.wav", SPANS)
    cut_spans(source, tmp_path / "b.wav", SPANS, track=1)
    assert soundfile.info(tmp_path / "b.wav").frames == 34_000


def test_muting_fills_with_the_rooms_own_tone(cut_spans, tmp_path):
    time_s = np.arange(5 * 16_000) / 16_000
    hum = 0.01 * np.sin(2 * np.pi * 300 * time_s)
    voice = noise(5, 16_000)[:, 0] * ((time_s > 0.8) & (time_s < 4))
    soundfile.write(tmp_path / "a.wav", hum + voice, 16_000)
    cut_spans(tmp_path / "a.wav", tmp_path / "b.wav", [(1.0, 3.0)], mute=True)
    before, after = (soundfile.read(tmp_path / name)[0] for name in ("a.wav", "b.wav"))
    assert np.array_equal(
        np.delete(before, np.s_[15_840:48_160]), np.delete(after, np.s_[15_840:48_160])
    )
    fill = after[16_200:47_800]
    assert fill.std() == pytest.approx(hum.std(), rel=0.02)
    assert np.abs(np.fft.rfft(fill, 32_000)).argmax() / 2 == pytest.approx(300, abs=2)


@given(
    st.lists(st.tuples(st.floats(0, 0.3), st.floats(0.03, 0.3), st.floats(0, 1)), max_size=6),
    st.integers(50, 9000),
)
@example([(0.28125, 0.0625, 0.9375), (0.0, 0.25, 1.0)], 50)
def test_no_splice_makes_a_step_however_the_blocks_fall(steps, size):
    samples = np.sin(2 * np.pi * 40 * np.arange(32_000) / 8000)[:, None]
    edits, end_s = [], 0.05
    for gap_s, length_s, share in steps:
        start_s, end_s = end_s + gap_s, end_s + gap_s + length_s
        event, tone = nonlex.Event(start_s, end_s, "filler"), (3.8, 3.9)
        edits.append(
            Edit("cut", start_s, end_s, event, Microphone(None, ""), share * length_s, tone, True)
        )
    plan = Plan(edits)

    def result(blocks):
        return np.concatenate(list(spliced(blocks, 8000, plan.edits, plan.new_time.cuts)))

    whole = result([samples])
    assert len(whole) == 32_000 - round(8000 * sum(edit.removed_s for edit in edits))
    assert np.array_equal(whole, result(np.split(samples, range(size, 32_000, size))))
    assert np.abs(np.diff(whole[:, 0])).max() < 4 * np.abs(np.diff(samples[:, 0])).max()
