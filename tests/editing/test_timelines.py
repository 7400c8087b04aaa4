import xml.etree.ElementTree as ET
from fractions import Fraction

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import nonlex
from nonlex.editing.timelines import Clock

NTSC = Fraction(30_000, 1001)
SPANS = [(1.0, 1.5), (3.0, 3.3)]
# The frames that lie whole within the spans are 30 to 44 and 90 to 98.
CLIPS = [(0, 30), (44, 46), (98, 102)]


@pytest.fixture(scope="module")
def otio(need_module):
    for adapter in ("otio_cmx3600_adapter", "otio_fcp_adapter", "otio_fcpx_xml_adapter"):
        need_module(adapter)
    return need_module("opentimelineio")


@pytest.fixture(scope="module", params=[("00:59:58;00", 107_832), ("00:59:58:00", 107_940)])
def film(request, ffmpeg, tmp_path_factory):
    """A film at 29.97 frames a second, its first timecode, and that as a count of frames."""
    path = tmp_path_factory.mktemp("film") / "Q&A é.mov"
    options = f"-c:v libx264 -preset ultrafast -ac 2 -timecode {request.param[0]}"
    return ffmpeg.film(path, options, rate=NTSC), *request.param


def spans(track):
    ranges = [clip.source_range for clip in track]
    return [(round(each.start_time.value), round(each.duration.value)) for each in ranges]


@given(st.integers(0, 2_589_000), st.sampled_from([NTSC, 2 * NTSC]), st.booleans())
def test_timecodes_agree_with_opentimelineio(otio, frames, rate, drop_frame):
    clock, time = Clock(rate, drop_frame), otio.opentime.RationalTime(frames, float(rate))
    assert clock.timecode(frames) == otio.opentime.to_timecode(time, float(rate), drop_frame)
    assert clock.frames(clock.timecode(frames)) == frames


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
def test_opentimelineio_reads_the_cuts(otio, film, cut_spans, tmp_path, suffix):
    path, _, start = film
    edits = cut_spans(path, output := tmp_path / f"cut{suffix}", SPANS)
    assert sum(edit.removed_s for edit in edits) == pytest.approx(22 / NTSC)
    options = {"rate": float(NTSC)} if suffix == ".edl" else {}
    timeline = otio.adapters.read_from_file(str(output), **options)
    assert len(timeline.video_tracks()) == 1
    assert len(timeline.audio_tracks()) == (1 if suffix == ".otio" else 2)
    for track in timeline.tracks:
        assert spans(track) == [(start + first, length) for first, length in CLIPS]
        assert track[0].source_range.start_time.rate == pytest.approx(29.97, abs=0.001)
    if suffix != ".edl":
        assert round(timeline.global_start_time.value) == start
        assert timeline.tracks[0][0].media_reference.target_url == path.as_uri()


def test_an_edl_counts_as_its_source_does(need_module, film, cut_spans, tmp_path):
    path, timecode, _ = film
    cut_spans(path, tmp_path / "cut.edl", SPANS)
    with (tmp_path / "cut.edl").open(encoding="utf-8") as file:
        edits = [event.edits[0] for event in need_module("pycmx").parse_cmx3600(file).events]
    mark = timecode[8]
    assert (edits[0].source_in, edits[0].record_in) == (timecode, timecode)
    assert (edits[2].source_in, edits[2].record_in) == (f"01:00:01{mark}08", f"01:00:00{mark}16")
    assert ("NON-DROP" in (tmp_path / "cut.edl").read_text()) == (mark == ":")
    assert edits[0].channels.video and edits[0].channels.a2 and edits[0].clip_name == path.name


def test_fcpxml_counts_exact_fractions(film, cut_spans, tmp_path):
    """OpenTimelineIO reads 29.97 as 29 here, so the times are read as plain XML."""
    path, timecode, start = film
    cut_spans(path, tmp_path / "cut.fcpxml", SPANS)
    root = ET.parse(tmp_path / "cut.fcpxml")

    def frames(element, *names):
        return tuple(Fraction(element.get(name)[:-1]) * NTSC for name in names)

    sequence = root.find(".//sequence")
    assert frames(sequence, "tcStart", "duration") == (start, 178)
    assert sequence.get("tcFormat") == ("DF" if ";" in timecode else "NDF")
    assert frames(root.find(".//asset"), "start", "duration") == (start, 200)
    assert [frames(clip, "start", "duration", "offset") for clip in root.iter("asset-clip")] == [
        (start + first, length, start + at)
        for (first, length), at in zip(CLIPS, (0, 30, 76), strict=True)
    ]


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl", ".fcpxml"])
def test_markers_cut_nothing(otio, ffmpeg, cut_spans, tmp_path, suffix):
    path = ffmpeg.film(tmp_path / "a.mp4", "-c:v libx264 -preset ultrafast")
    output, options = tmp_path / f"cut{suffix}", {"rate": 25} if suffix == ".edl" else {}

    def read(**choices):
        cut_spans(path, output, [(1, 1.4), (3, 3.2)], force=True, **choices)
        found = otio.adapters.read_from_file(str(output), **options)
        if suffix == ".fcpxml":
            (found,) = found.find_children(descended_from_type=otio.schema.Timeline)
        return found

    assert spans(read().video_tracks()[0]) == [(0, 25), (35, 40), (80, 120)]
    timeline = read(markers=True)
    (track,) = timeline.video_tracks()
    assert spans(track) == [(0, 200)]
    markers = [*timeline.tracks.markers, *track[0].markers]
    assert [(m.name, m.marked_range.start_time.value) for m in markers] == [
        ("filler", 25),
        ("filler", 75),
    ]


def test_files_recorded_together_share_one_timeline(otio, tmp_path):
    time_s = np.arange(6 * 16_000) / 16_000
    rng, paths = np.random.default_rng(0), [tmp_path / "host.wav", tmp_path / "guest.wav"]
    for path, sounding in zip(
        paths, [(time_s % 2 > 1), (time_s > 2.9) & (time_s < 4.1)], strict=True
    ):
        soundfile.write(path, rng.normal(size=len(time_s)) * (0.001 + 0.1 * sounding), 16_000)
    (events := tmp_path / "events.csv").write_text(
        "recording,start,end,label\nhost,1.2,1.6,filler\nhost,3.2,3.6,filler\nguest,3,4,laughter\n"
    )
    options = {"events": events, "exact": True, "together": True}
    for suffix in (".otio", ".xml"):
        nonlex.cut(paths, tmp_path / f"cut{suffix}", **options)
        host, guest = otio.adapters.read_from_file(str(tmp_path / f"cut{suffix}")).audio_tracks()
        assert spans(host) == spans(guest) == [(0, 30), (40, 40), (80, 10), (90, 60)]
        states = [
            [c.metadata.get("fcp_xml", {}).get("enabled", str(c.enabled)).upper() for c in t]
            for t in (host, guest)
        ]
        assert states == [["TRUE", "TRUE", "FALSE", "TRUE"], ["TRUE"] * 4]
    nonlex.cut(paths, tmp_path / "cut.fcpxml", **options)
    clips = ET.parse(tmp_path / "cut.fcpxml").findall(".//spine/asset-clip")
    assert [clip.get("enabled") for clip in clips] == [None, None, "0", None]
    assert [(c[0].get("name"), c[0].get("offset")) for c in clips] == [
        ("guest.wav", c.get("start")) for c in clips
    ]
    with pytest.raises(nonlex.NonlexError, match="an EDL holds one file"):
        nonlex.cut(paths, tmp_path / "cut.edl", **options)
