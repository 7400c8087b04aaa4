import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonlex.editing.plan import TimeMap
from nonlex.editing.video import retimed

SPANS = [(1.12, 1.4), (3.68, 4.2), (4.6, 4.8)]
KEPT = [n for n in range(200) if not (28 <= n < 35 or 92 <= n < 105 or 115 <= n < 120)]
X264 = "-c:v libx264 -g 25 -sc_threshold 0"
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=25:scenecut=0:pools=1"


def packets(ffmpeg, path):
    options = ("-select_streams", "V", "-show_packets", "-show_data_hash", "MD5")
    return [packet["data_hash"] for packet in ffmpeg.probe(path, *options)["packets"]]


def clicks_s(ffmpeg, path):
    streams = ffmpeg.probe(path)["streams"]
    loud = np.flatnonzero(np.abs(ffmpeg.sound(path)) > 0.4) / 16_000
    start_s = [float(stream.get("start_time", 0)) for stream in streams]
    return loud[np.diff(loud, prepend=-1) > 0.1] + start_s[1] - start_s[0]


@pytest.mark.parametrize(
    ("name", "options", "suffix", "codec", "copied"),
    [
        ("a.mp4", X264, ".mp4", "h264", 130),
        ("a.mp4", f"{X264} -profile:v baseline", ".mkv", "h264", 130),
        ("a.mkv", f"{X264} -x264-params open-gop=1:b-adapt=0", ".mp4", "h264", 20),
        ("a.ts", X264, ".ts", "h264", 100),
        ("a.ts", X264, ".mp4", "h264", 0),
        ("a.mov", f"{X265} -tag:v hvc1", ".mov", "hevc", 110),
        ("a.webm", "-c:v libvpx-vp9 -g 25 -cpu-used 8 -c:a libopus", ".webm", "vp9", 130),
        ("a.mov", "-c:v prores -pix_fmt yuv422p10le -c:a pcm_s16le", ".mov", "prores", 175),
        ("a.avi", "-c:v mpeg4 -q:v 2 -bf 2 -c:a pcm_s16le", ".avi", "mpeg4", 0),
        ("a.mp4", f"{X264} -flags +ildct+ilme", ".mp4", "h264", 0),
        ("a.mp4", X264, ".webm", "vp9", 0),
    ],
)
def test_the_right_frames_remain_in_step(
    ffmpeg, cut_spans, tmp_path, name, options, suffix, codec, copied
):
    source, output = ffmpeg.film(tmp_path / name, options), tmp_path / f"clean{suffix}"
    late_s = clicks_s(ffmpeg, source)[0] - 0.5
    spans = [(start + late_s / 2, end + late_s / 2) for start, end in SPANS]
    start_s = [float(stream["start_time"]) for stream in ffmpeg.probe(source)["streams"]]
    cut_spans(source, output, np.add(spans, start_s[0] - min(start_s)))
    assert ffmpeg.numbers(output) == KEPT
    assert ffmpeg.probe(output)["streams"][0]["codec_name"] == codec
    expected_s = np.add([0.5, 1.22, 2.22, 3.22, 3.7, 4.5, 5.5, 6.5], late_s)
    assert clicks_s(ffmpeg, output) == pytest.approx(expected_s, abs=0.025)
    if suffix != ".avi":
        assert np.diff(ffmpeg.times_s(output)) == pytest.approx(0.04, abs=0.0011)
    before = set(packets(ffmpeg, source))
    assert sum(packet in before for packet in packets(ffmpeg, output)) >= copied


@pytest.mark.parametrize("options", [X264, f"{X265} -tag:v hvc1"])
def test_a_cut_file_can_be_cut_again(ffmpeg, cut_spans, tmp_path, options):
    source = ffmpeg.film(tmp_path / "a.mp4", options)
    cut_spans(source, tmp_path / "b.mp4", SPANS)
    cut_spans(tmp_path / "b.mp4", tmp_path / "c.mp4", [(0, 0.2), (1.4, 1.6), (6.8, 7)])
    assert ffmpeg.numbers(tmp_path / "c.mp4") == KEPT[5:35] + KEPT[40:170]
    tags = [ffmpeg.probe(tmp_path / f"{n}.mp4")["streams"][0]["codec_tag_string"] for n in "ac"]
    assert tags[0] == tags[1]


def test_the_header_alone_describes_every_frame(ffmpeg, cut_spans, tmp_path):
    """Apple's players ignore parameter sets within the stream."""
    for name, options, sets in (("a", X264, "7|8"), ("b", f"{X265} -tag:v hvc1", "32|33|34")):
        source, output = ffmpeg.film(tmp_path / f"{name}.mp4", options), tmp_path / "cut.mp4"
        cut_spans(source, output, SPANS, force=True)
        with av.open(output) as file:
            decoder, count = file.streams.video[0].codec_context, 0
            for packet in file.demux(video=0):
                data, kept = bytes(packet), b""
                while data:
                    unit, data = np.split(np.frombuffer(data, "u1"), [4 + int.from_bytes(data[:4])])
                    kind, data = unit[4] & 31 if name == "a" else unit[4] >> 1, data.tobytes()
                    kept += b"" if str(kind) in sets.split("|") else unit.tobytes()
                frames = decoder.decode(av.Packet(kept) if kept else None)
                count += sum(not frame.is_corrupt for frame in frames)
        assert count == len(KEPT)


def test_a_variable_rate_keeps_each_frames_time(ffmpeg, cut_spans, tmp_path):
    # Frame 80 stays for two seconds, as on a still screen, and the cut lies within it.
    pick = r"-vf select=not(between(n\,81\,129))*(mod(n\,7)-3) -vsync vfr"
    source = ffmpeg.film(tmp_path / "a.mp4", f"{X264} {pick}")
    cut_spans(source, tmp_path / "b.mp4", [(1.12, 1.4), (3.68, 4.2)])
    numbers = np.array(ffmpeg.numbers(tmp_path / "b.mp4"))
    assert list(numbers) == [n for n in ffmpeg.numbers(source) if not 28 <= n < 35]
    shifts_s = 0.28 * (numbers >= 35) + 0.52 * (numbers > 80)
    assert ffmpeg.times_s(tmp_path / "b.mp4") == pytest.approx(numbers / 25 - shifts_s, abs=1e-3)


def test_frames_that_a_trim_hid_stay_hidden(ffmpeg, cut_spans, tmp_path):
    source, trimmed = ffmpeg.film(tmp_path / "a.mp4", X264), tmp_path / "trimmed.mp4"
    ffmpeg("-ss 0.4 -i {} -c copy {}", source, trimmed)
    cut_spans(trimmed, tmp_path / "b.mp4", [(2, 2.4)])
    assert ffmpeg.numbers(tmp_path / "b.mp4") == [*range(10, 60), *range(70, 200)]
    assert clicks_s(ffmpeg, tmp_path / "b.mp4")[:3] == pytest.approx([0.1, 1.1, 2.7], abs=0.005)


def test_muting_copies_the_picture(ffmpeg, cut_spans, tmp_path):
    source, output = ffmpeg.film(tmp_path / "a.mp4", X264), tmp_path / "b.mp4"
    cut_spans(source, output, [(1.3, 1.7)], mute=True)
    assert packets(ffmpeg, output) == packets(ffmpeg, source)
    assert clicks_s(ffmpeg, output) == pytest.approx([0.5, *np.arange(2.5, 8)], abs=0.002)


@pytest.mark.parametrize("reencode", [False, True])
def test_rotation_colour_and_timecode_remain(ffmpeg, cut_spans, tmp_path, reencode):
    colour = "-color_primaries bt2020 -color_trc arib-std-b67 -colorspace bt2020nc -color_range tv"
    plain = ffmpeg.film(tmp_path / "a.mov", f"{X264} {colour} -pix_fmt yuv420p10le -aspect 2:1")
    source, output = tmp_path / "turned.mov", tmp_path / "b.mov"
    ffmpeg("-i {} -c copy -timecode 01:02:03:04 {}", plain, source)
    # The track header's matrix, turned by a quarter.
    one, zero = (1 << 16).to_bytes(4), bytes(4)
    head, tag, rest = source.read_bytes().partition(b"tkhd")
    turned = zero + one + zero + (-1 << 16).to_bytes(4, signed=True) + zero
    source.write_bytes(head + tag + rest.replace(one + zero * 3 + one, turned, 1))
    cut_spans(source, output, SPANS, reencode=reencode)
    before, after = (ffmpeg.probe(path)["streams"][0] for path in (source, output))
    for key in (
        "color_primaries",
        "color_transfer",
        "color_space",
        "pix_fmt",
        "sample_aspect_ratio",
    ):
        assert after[key] == before[key]
    assert after["side_data_list"][0]["rotation"] == -90
    assert after["tags"]["timecode"] == "01:02:03:04"
    cut_spans(source, tmp_path / "cut.fcpxml", SPANS)
    assert 'width="48" height="64"' in (tmp_path / "cut.fcpxml").read_text()
    assert ffmpeg.numbers(output) == KEPT


@pytest.mark.parametrize(
    ("name", "suffix"), [("mkv", "mkv"), ("mp4", "mp4"), ("mkv", "mp4"), ("mp4", "mkv")]
)
def test_subtitle_streams_are_retimed(ffmpeg, cut_spans, tmp_path, name, suffix):
    cues = ["00:00:00,500 --> 00:00:01,000\none", "00:00:03,700 --> 00:00:04,100\num"]
    cues.append("00:00:04,500 --> 00:00:06,000\ntwo")
    text, source = tmp_path / "a.srt", tmp_path / f"titled.{name}"
    text.write_text("".join(f"{n}\n{cue}\n\n" for n, cue in enumerate(cues, 1)))
    codec = "mov_text" if name == "mp4" else "srt"
    film = ffmpeg.film(tmp_path / "a.mp4", X264, sound="alac")
    ffmpeg(
        f"-i {{}} -i {{}} -c copy -c:s {codec} -metadata:s:s language=hrv {{}}", film, text, source
    )
    cut_spans(source, output := tmp_path / f"b.{suffix}", SPANS)
    found = ffmpeg("-i {} -map 0:s -c:s text -f srt -", output).decode().split()
    assert " ".join(found) == (
        "1 00:00:00,500 --> 00:00:01,000 one 2 00:00:03,700 --> 00:00:05,000 two"
    )
    assert ffmpeg.probe(output)["streams"][2]["tags"]["language"] == "hrv"


@given(st.lists(st.tuples(st.floats(0, 3), st.integers(1, 40)), max_size=30))
def test_a_steady_rate_stays_steady_wherever_the_cuts_lie(steps):
    frame_s, cuts, reached_s = 1001 / 30000, [], 0.0
    for gap_s, frames in steps:
        cuts.append((reached_s + gap_s, reached_s := reached_s + gap_s + frames * frame_s))
    edges_s, new_time = np.arange(4000) * frame_s, TimeMap(cuts)
    new_s, kept = retimed(edges_s, new_time, frame_s)
    assert kept.sum() == 3999 - sum(frames for _, frames in steps)
    assert new_s[:-1][kept] == pytest.approx(np.arange(kept.sum()) * frame_s, abs=1e-6)
    sound_s = np.array([new_time(edge_s) for edge_s in edges_s])
    assert np.abs(new_s - sound_s).max() <= frame_s / 2 + 1e-6
