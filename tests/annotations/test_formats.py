import json
import re
from pathlib import Path
from xml.etree import ElementTree

import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from nonlex.annotations.document import MAX_FILE_BYTES
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import (
    FORMATS,
    annotation_bytes,
    read_annotations,
    write_annotations,
)
from nonlex.errors import NonlexError

AWKWARD = ["=1+1", "'=x", "-", "001", "NA", 'say "uh"', "a,b;c", "<b>&amp;", "a --> b", "item [1]"]
WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=6)
TEXTS = st.sampled_from(AWKWARD) | st.lists(WORDS, min_size=1, max_size=2).map(" ".join)
EVENTS = st.builds(
    lambda start, length, label, score: Event(start / 1000, (start + length) / 1000, label, score),
    st.integers(0, 2000) | st.integers(0, 10**8),
    st.integers(1, 3000),
    st.just("filler") | TEXTS,
    st.none() | st.integers(0, 1000).map(lambda n: n / 1000),
)


def saved(folder, results, name):
    path = folder / f"talk{FORMATS[name].suffix}"
    path.write_bytes(annotation_bytes(results, name, path))
    return path


def rows(results, name):
    """What the format promises to keep."""

    def text(value):
        return value.replace(" ", "_") if name == "rttm" else value

    found = [
        (
            text(r.recording),
            r.channel,
            e.start,
            e.end,
            text(e.label),
            FORMATS[name].many and e.score,
        )
        for r in results
        for e in r.events
    ]
    return sorted(found, key=repr)


@pytest.mark.parametrize("name", FORMATS)
@given(recording=TEXTS, first=st.lists(EVENTS, max_size=6), second=st.lists(EVENTS, max_size=3))
def test_what_is_written_is_read_back(tmp_path_factory, name, recording, first, second):
    recording = recording if FORMATS[name].many else "talk"
    results = [Annotation(recording, first, labels=["laughter"])]
    if second:
        results = [Annotation(recording, part, channel=i) for i, part in enumerate((first, second))]
    path = saved(tmp_path_factory.getbasetemp(), results, name)
    assert rows(read_annotations(path), name) == rows(results, name)


@pytest.mark.parametrize("name", FORMATS)
def test_only_some_formats_hold_several_recordings(tmp_path, name):
    results = [Annotation(recording, [Event(1.0, 2.0, "filler")]) for recording in "ab"]
    if FORMATS[name].many:
        assert read_annotations(saved(tmp_path, results, name)) == results
    else:
        with pytest.raises(NonlexError, match="one recording"):
            write_annotations(results, name)


def test_csv_is_as_documented():
    assert write_annotations([], "csv") == "recording,start,end,label,score\n"
    results = [Annotation("=talk", [Event(0.1 + 0.2, 1, "@all", 0.25)], channel=1)]
    assert write_annotations(results, "csv").splitlines() == [
        "recording,start,end,label,score,channel",
        "'=talk,0.300,1.000,'@all,0.25,1",
    ]


def test_json_is_as_documented():
    text = write_annotations([Annotation("a", [Event(1, 2, "x", 0.5)], 9, labels=["x"])], "json")
    events = [{"start": 1, "end": 2, "label": "x", "score": 0.5}]
    assert json.loads(text) == [
        {"recording": "a", "channel": None, "duration_s": 9, "labels": ["x"], "events": events}
    ]


def test_the_lines_of_a_stream_are_read(tmp_path):
    (tmp_path / "live.jsonl").write_text('{"start": 1, "end": 2.5, "label": "x", "score": 1}\n' * 2)
    assert read_annotations(tmp_path / "live.jsonl") == [
        Annotation("live", [Event(1, 2.5, "x", 1)] * 2)
    ]


def test_praat_sees_overlapping_events_on_separate_tiers(tmp_path):
    events = [Event(1, 2, "filler"), Event(1.5, 3, "filler"), Event(0, 2, 'č "x"')]
    path = saved(
        tmp_path, [Annotation("talk", events, 10, labels=["filler", "laughter"])], "textgrid"
    )
    grid = parselmouth.read(str(path))
    seen = {
        call(grid, "Get tier name", tier): [
            (
                call(grid, "Get end time of interval", tier, index),
                call(grid, "Get label of interval", tier, index),
            )
            for index in range(1, call(grid, "Get number of intervals", tier) + 1)
        ]
        for tier in range(1, call(grid, "Get number of tiers") + 1)
    }
    assert seen == {
        "filler": [(1, ""), (2, "filler"), (10, "")],
        "filler 2": [(1.5, ""), (3, "filler"), (10, "")],
        "laughter": [(10, "")],
        'č "x"': [(2, 'č "x"'), (10, "")],
    }


@pytest.mark.parametrize(
    "form", ["text file", "short text file", "chronological text file", "binary file"]
)
def test_every_form_that_praat_saves_is_read(tmp_path, form):
    grid = call("Create TextGrid", 0, 3, "words", "")
    call(grid, "Insert boundary", 1, 0.00002)
    call(grid, "Set interval text", 1, 2, "čuj")
    call(grid, f"Save as {form}", str(tmp_path / "é a.TextGrid"))
    assert read_annotations(tmp_path / "é a.TextGrid") == [
        Annotation("é a", [Event(0.00002, 3, "čuj")], 3)
    ]


def test_elan_links_the_audio_and_stays_sound_xml(tmp_path):
    result = Annotation("a b", [Event(1, 2, "<x>\x1b")], audio=tmp_path / "a b.mp3")
    root = ElementTree.parse(saved(tmp_path, [result], "elan")).getroot()
    assert root.find(".//MEDIA_DESCRIPTOR").get("MEDIA_URL") == f"file://{result.audio}"
    assert root.findtext(".//ANNOTATION_VALUE") == "<x>\ufffd"


def test_elan_times_follow_subdivisions_and_the_media_offset(tmp_path):
    from pympi import Elan

    eaf = Elan.Eaf()
    eaf.add_linked_file("file:///a.wav", time_origin=500)
    eaf.add_annotation("default", 1000, 3000, "so um")
    eaf.add_tier("words", parent="default")
    eaf.add_tier("glosses", parent="words")
    eaf.timeslots["ts9"] = None
    start, end = next(iter(eaf.tiers["default"][0].values()))[:2]
    eaf.tiers["words"][0].update(a7=(start, "ts9", "so", None), a8=("ts9", end, "um", None))
    eaf.tiers["glosses"][1].update(a9=("a8", "u", None, None), a10=("a8", "m", "a9", None))
    eaf.to_file(tmp_path / "a.eaf")
    assert read_annotations(tmp_path / "a.eaf")[0].events == [
        Event(1.5, 2.5, "so"),
        Event(1.5, 3.5, "so um"),
        Event(2.5, 3.0, "u"),
        Event(2.5, 3.5, "um"),
        Event(3.0, 3.5, "m"),
    ]


def praat_s_own_events(path):
    table = call(parselmouth.read(str(path)), "Down to Table", "no", 12, "no", "no")
    return [
        [call(table, "Get value", row, column) for column in ("tmin", "tmax", "text")]
        for row in range(1, call(table, "Get number of rows") + 1)
    ]


def test_every_sample_is_read_in_full(shared):
    paths = [path for path in (shared / "annotation-samples").glob("*_*") if path.is_file()]
    assert len(paths) == 20
    for path in paths:
        events = [event for found in read_annotations(path) for event in found.events]
        if path.suffix == ".TextGrid":
            own = [(float(a), float(b), text.strip()) for a, b, text in praat_s_own_events(path)]
            ours = [(round(e.start, 12), round(e.end, 12), e.label) for e in events]
            assert sorted(ours) == sorted(row for row in own if row[2]), path
        else:
            marks = {".eaf": "<ANNOTATION>", ".rttm": "^SPEAKER", ".txt": r"^\d", ".csv": r"\.wav,"}
            count = len(re.findall(marks[path.suffix], path.read_text("utf-8"), re.MULTILINE))
            assert len(events) == count, path


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("audiomate_audacity_labels_de.txt", Event(43352.824046, 43525.837661, "music")),
        ("audiomate_audacity_labels_empty_value.txt", Event(4, 7, "")),
        ("crowsetta_spinetail.txt", Event(0.506924, 3.041545, "CRER")),
        ("crowsetta_example_custom_format.csv", Event(0.279125, 0.504625, "1")),
        ("pyannote-audio_debug.train.rttm", Event(5.463, 6.103, "MÉO069")),
        ("speach_test.eaf", Event(0.83, 5.2, "convo start")),
    ],
)
def test_samples_give_the_values_in_their_text(shared, name, event):
    assert event in read_annotations(shared / "annotation-samples" / name)[0].events


@pytest.mark.parametrize("name", ["textgrid", "elan", "json"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = saved(tmp_path, [Annotation("talk", [Event(i, i + 1, "x") for i in range(20)])], name)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(NonlexError, match=path.name):
        read_annotations(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1\t2\tx\n4\t3\tx\n", "line 2: the end, 3, is before the start, 4"),
        ("a.txt", "-1\t2\tx\n", "line 1: the start, -1, is negative"),
        ("a.txt", "1\tnan\tx\n", "line 1: the end is 'nan'"),
        ("a.txt", "900000\t900400\tx\n", "line 1: .*milliseconds"),
        ("a.txt", "1\0\0\t2", "not a text file"),
        ("a.rttm", "SPEAKER my talk 1 0 1 <NA> <NA> x <NA> <NA>", "line 1: there are 11 fields"),
        ("a.vtt", "WEBVTT\n\n00:01.000 -> 00:02.000\nx", "line 3: the text has no times"),
        ("a.json", '[{"start": 1, "end": [], "label": "x"}]', "event 1: the end is neither"),
        ("a.json", '{"title": "x"}', "event 1: an event needs"),
        ("a.eaf", "<html/>", "not a sound ELAN file"),
        (
            "a.eaf",
            '<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="PAL-frames"/></ANNOTATION_DOCUMENT>',
            "in PAL-frames",
        ),
        ("a.TextGrid", "", "line 1: .* ends too soon"),
        ("a.docx", "", "no annotation format"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(NonlexError, match=f"{name}.*{message}"):
        read_annotations(tmp_path / name)


@pytest.mark.parametrize("name", FORMATS)
def test_a_huge_or_missing_file_is_refused(tmp_path, name):
    path = Path(tmp_path, f"a{FORMATS[name].suffix}")
    with pytest.raises(NonlexError, match="No such file"):
        read_annotations(path)
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(NonlexError, match="over the limit"):
        read_annotations(path)


@pytest.mark.parametrize("name", FORMATS)
def test_speakers_are_read_back_and_provenance_is_kept_where_there_is_room(tmp_path, name):
    events = [Event(1, 2, "filler", None, "Ana"), Event(3, 4, "filler")]
    path = saved(tmp_path, [Annotation("talk", events, provenance={"model": "a --> b7"})], name)
    assert read_annotations(path)[0].events == events
    assert (b" b7" in path.read_bytes()) == (name in ("json", "parquet", "elan", "vtt"))


def test_tsv_and_json_lines_are_what_their_names_say():
    results = [Annotation("a", [Event(1, 2, "x", 0.5)])]
    assert write_annotations(results, "tsv").splitlines()[1] == "a\t1.000\t2.000\tx\t0.5"
    line = {"recording": "a", "start": 1, "end": 2, "label": "x", "score": 0.5}
    assert list(map(json.loads, write_annotations(results * 2, "jsonl").splitlines())) == [line] * 2


def test_a_stream_s_onsets_and_withdrawals_are_no_events(tmp_path):
    lines = [{"type": kind, "start": 1, "end": 2, "label": "x"} for kind in ("withdrawal", "event")]
    lines.append({"type": "onset", "start": 5, "label": "x"})
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert read_annotations(tmp_path / "a.jsonl")[0].events == [Event(1, 2, "x")]


def test_rttm_s_estimated_times_are_read(tmp_path):
    (tmp_path / "a.rttm").write_text("NON-LEX a 1 1.0* 0.5* <NA> laugh Ana <NA>")
    assert read_annotations(tmp_path / "a.rttm")[0].events == [Event(1, 1.5, "laugh", None, "Ana")]
