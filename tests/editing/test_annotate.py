import copy
import json
import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import parselmouth
import pysubs2
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call
from pympi import Elan

import nonlex
from nonlex import Event, NonlexError
from nonlex.cli.main import main

UH, HA = Event(2.1, 2.6, "filler", 0.9), Event(7, 8, "laughter", 0.8)
# Four words of equal length. The first is quick and a long pause follows the third.
SPOKEN = [("one", 0.5, 1.0), ("two", 1.3, 1.8), ("six", 2.8, 3.3), ("ten", 5.4, 5.9)]
SRT = "1\n00:00:00,500 --> 00:00:06,000 X1:5\n"
SRT += '{\\an8}<i>one two</i>\n<font color="red">six ten</font>\n\n'
EVENTS = "start,end,label\n2.1,2.6,filler\n7,8,laughter\n"


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    time = np.arange(10 * 16000) / 16000
    samples = np.random.default_rng(0).normal(0, 1e-4, len(time))
    for _, start, end in [*SPOKEN, ("uh", UH.start, UH.end)]:
        samples += 0.2 * np.sin(2 * np.pi * 500 * time) * ((time > start) & (time < end))
    soundfile.write(path := tmp_path_factory.mktemp("audio") / "talk.wav", samples, 16000)
    return path


@pytest.fixture
def annotated(audio, tmp_path):
    """The text of a file with events added, after checking that a second run changes nothing."""

    def run(name, text, events=(UH, HA), suffix=None, **options):
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        first = path.with_name(f"first{suffix or path.suffix}")
        result = nonlex.annotate(audio, path, first, events=events, force=True, **options)
        if suffix != ".txt":
            assert nonlex.annotate(audio, first, events=events, **options) == result
        return result

    return run


def whisper(words=SPOKEN):
    records = [{"word": f" {w}", "start": a, "end": b, "probability": 0.5} for w, a, b in words]
    text = "".join(record["word"] for record in records)
    segment = {"id": 0, "start": 0.5, "end": 6.0, "text": text, "tokens": [7], "words": records}
    return {"text": text, "segments": [segment], "language": "en"}


def timed(segment):
    return [(word["word"].strip(), word["start"], word["end"]) for word in segment["words"]]


def test_subtitles_get_tokens_by_the_speech_and_keep_all_else(annotated):
    assert annotated("a.srt", SRT) == (
        SRT.replace("six", "[uh] six") + "2\n00:00:07,000 --> 00:00:08,000\n[laughs]\n\n"
    )


def test_webvtt_keeps_names_settings_notes_and_styles(annotated):
    text = (
        "WEBVTT - a talk\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
        "intro\n00:00.500 --> 00:06.000 line:0 align:start\n"
        "<v Ana>one <c.x>two</c> six &amp; ten\n\n"
        "NOTE check this\n\nlast\n00:09.000 --> 00:09.500\nbye\n\n"
    )
    assert annotated("a.vtt", text, tokens={"filler": "<um> & -->"}) == text.replace(
        "six", "&lt;um&gt; &amp; --&gt; six"
    ).replace("NOTE", "00:00:07.000 --> 00:00:08.000\n[laughs]\n\nNOTE")


def test_ass_keeps_styles_comments_and_overrides(annotated):
    script = pysubs2.SSAFile()
    script.info["Title"], script.styles["Big"] = "A talk", pysubs2.SSAStyle(fontsize=70)
    script.events = [
        pysubs2.SSAEvent(0, 100, "a remark", type="Comment"),
        pysubs2.SSAEvent(500, 6000, r"{\pos(1,2)}one two\N{\b1}six ten", style="Big", layer=2),
    ]
    text = annotated("a.ass", script.to_string("ass"), tokens={"laughter": r"{\b1}\N"})
    *same, added = text.splitlines(keepends=True)
    assert "".join(same) == script.to_string("ass").replace("six", "[uh] six")
    laugh = pysubs2.SSAFile.from_string(text)[-1]
    assert (laugh.start, laugh.style, len(laugh.plaintext)) == (7000, "Big", 7), added


def test_the_encoding_and_line_ends_stay(annotated, tmp_path):
    text = SRT.replace("one", "čiť").replace("\n", "\r\n")
    for encoding in ("cp1250", "utf-8-sig", "utf-16"):
        annotated("a.srt", text.encode(encoding), [UH])
        assert (tmp_path / "first.srt").read_bytes() == text.replace("six", "[uh] six").encode(
            encoding
        )


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "one two [uh] six ten\n[laughs]\n"),
        ({"style": "chat"}, "one two &-uh six ten\n&=laughs\n"),
        ({"tokens": {"Filler": "(a long pause)"}}, "one two (a long pause) six ten\n[laughs]\n"),
    ],
)
def test_plain_text_in_each_spelling(annotated, options, text):
    assert annotated("a.srt", SRT, suffix=".txt", **options) == text
    assert text.split()[2] in annotated("a.srt", SRT, **options).replace(">", " ").split()


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".ass"])
def test_a_recogniser_s_file_becomes_subtitles(annotated, suffix):
    text = annotated("a.json", json.dumps(whisper()), suffix=suffix)
    assert [(line.start, line.end, line.text) for line in pysubs2.SSAFile.from_string(text)] == [
        (500, 6000, "one two [uh] six ten"),
        (7000, 8000, "[laughs]"),
    ]


@pytest.mark.parametrize(
    ("two", "six", "after"),
    [
        ((1.3, 1.8), (2.8, 3.3), [(1.3, 1.8), (2.8, 3.3)]),
        ((1.3, 2.8), (2.8, 3.3), [(1.3, 2.1), (2.8, 3.3)]),
        ((1.3, 1.8), (1.8, 3.3), [(1.3, 1.8), (2.6, 3.3)]),
        ((1.3, 2.3), (2.3, 3.3), [(1.3, 2.1), (2.6, 3.3)]),
    ],
)
def test_a_word_stretched_over_a_filler_is_shortened(audio, two, six, after):
    result = whisper([SPOKEN[0], ("two", *two), ("six", *six), SPOKEN[3]])
    unchanged = copy.deepcopy(result)
    new = nonlex.annotate(audio, result, events=[UH, HA])
    assert result == unchanged
    first, laugh = new["segments"]
    assert timed(first)[1:4] == [("two", *after[0]), ("[uh]", 2.1, 2.6), ("six", *after[1])]
    assert new["text"] == " one two [uh] six ten [laughs]"
    assert (first["tokens"], first["start"], first["end"]) == ([7], 0.5, 6)
    assert (laugh.keys(), laugh["id"], timed(laugh)) == (first.keys(), 1, [("[laughs]", 7, 8)])


@pytest.mark.parametrize(
    ("word", "language", "added"), [("Um,", "en", 0), ("euh", "fr", 0), ("um", "de", 1)]
)
def test_a_filler_that_is_there_is_not_doubled(audio, word, language, added):
    result = whisper([*SPOKEN[:2], (word, 2.0, 2.4), *SPOKEN[2:]]) | {"language": language}
    assert nonlex.annotate(audio, result, events=[UH])["text"].count("[uh]") == added
    del result["segments"][0]["words"]
    assert nonlex.annotate(audio, result, events=[UH])["text"].count("[uh]") == added


def test_one_written_filler_stands_for_the_nearest_event_only(audio):
    result = whisper([*SPOKEN[:2], ("um", 2.1, 2.6), *SPOKEN[2:]])
    new = nonlex.annotate(audio, result, events=[Event(1.82, 2.0, "filler"), UH])
    assert timed(new["segments"][0])[2:4] == [("[uh]", 1.82, 2.0), ("um", 2.1, 2.6)]


def test_whisperx_gets_speakers_and_a_listener_s_sound_stands_apart(annotated):
    words = [{"word": w, "start": a, "end": b, "score": 1, "speaker": "A"} for w, a, b in SPOKEN]
    words[2] = {"word": "6"}
    other = {"word": "no", "start": 9, "end": 9.5, "score": 1, "speaker": "B"}
    segments = [
        {"start": 0.5, "end": 6, "text": "one two 6 ten", "words": words, "speaker": "A"},
        {"start": 9, "end": 9.5, "text": "no", "words": [other], "speaker": "B"},
    ]
    text = json.dumps({"segments": segments, "word_segments": [*words, other]})
    new = json.loads(annotated("a.json", text, [UH, Event(4, 4.4, "confirmation")]))
    assert [(s.get("speaker"), s["text"]) for s in new["segments"]] == [
        ("A", "one two [uh] 6 ten"),
        (None, "[mhm]"),
        ("B", "no"),
    ]
    token = {"word": "[uh]", "start": 2.1, "end": 2.6, "score": 0.9, "speaker": "A"}
    assert new["word_segments"][2] == token
    assert new["word_segments"] == [word for s in new["segments"] for word in s["words"]]


def test_whisper_cpp_is_placed_by_its_pieces_of_words(annotated):
    def record(text, start, end):
        clock = {"from": f"00:00:{start:06.3f}", "to": f"00:00:{end:06.3f}"}
        stamps = {key: value.replace(".", ",") for key, value in clock.items()}
        offsets = {"from": round(start * 1000), "to": round(end * 1000)}
        return {"timestamps": stamps, "offsets": offsets, "text": text}

    def result(text, end, *more):
        pieces = [("[_BEG_]", 0, 0), (" sev", 0.5, 1), ("en", 1, end), (" six", 2.8, 3.3)]
        segment = record(text, 0.5, 6) | {"tokens": [record(*piece) for piece in pieces]}
        return {"result": {"language": "en"}, "transcription": [segment, *more]}

    laugh = record(" [laughs]", 7, 8) | {"tokens": []}
    text = annotated("a.json", json.dumps(result(" seven six", 2.6), indent="\t"))
    assert text == json.dumps(result(" seven [uh] six", 2.1, laugh), indent="\t")


def test_faster_whisper_s_segments_come_back_as_they_came(audio):
    @dataclass
    class Word:
        start: float
        end: float
        word: str
        probability: float

    @dataclass
    class Segment:
        id: int
        start: float
        end: float
        text: str
        tokens: list
        words: list

    own, info = whisper()["segments"][0], SimpleNamespace(language="en")
    segment = Segment(**own | {"words": [Word(**word) for word in own["words"]]})
    segments, same = nonlex.annotate(audio, (iter([segment]), info), events=[UH, HA])
    assert (segments[0].words[2], same) == (Word(2.1, 2.6, " [uh]", 0.9), info)
    assert segments[1] == Segment(1, 7, 8, " [laughs]", [], [Word(7, 8, " [laughs]", 0.8)])


@given(
    spans=st.lists(
        st.tuples(st.integers(0, 90), st.integers(1, 9), st.sampled_from(["filler", "laughter"])),
        max_size=6,
    ),
    word_times=st.booleans(),
)
def test_any_events_add_a_token_each_once_and_leave_the_words(audio, spans, word_times):
    events = [Event(start / 10, (start + length) / 10, label) for start, length, label in spans]
    result = whisper()
    if not word_times:
        del result["segments"][0]["words"]
    new = nonlex.annotate(audio, result, events=events)
    assert len(re.findall(r"\[(uh|laughs)\]", new["text"])) == len(events)
    assert re.sub(r" \[\w+\]", "", new["text"]) == result["text"]
    assert nonlex.annotate(audio, new, events=events) == new


def praat_s_view(path):
    grid = parselmouth.read(str(path))
    tiers = []
    for number in range(1, call(grid, "Get number of tiers") + 1):
        call(grid, "Extract one tier", number).save_as_short_text_file(str(path) + ".tier")
        tiers.append(Path(f"{path}.tier").read_bytes())
    return tiers


def test_praat_sees_every_sample_s_tiers_unchanged(shared, audio, tmp_path):
    paths = sorted((shared / "annotation-samples").glob("*.TextGrid"))
    assert len(paths) == 11
    for path in paths:
        (before := tmp_path / "before.TextGrid").write_bytes(path.read_bytes())
        start = int(parselmouth.read(str(before)).xmin) + 1
        after, event = tmp_path / "after.TextGrid", Event(start, start + 0.125, "filler")
        text = nonlex.annotate(audio, before, after, events=[event], force=True)
        assert praat_s_view(after)[:-1] == praat_s_view(before), path
        assert event in nonlex.read_annotations(after)[0].events
        assert nonlex.annotate(audio, after, events=[event]) == text


def test_every_elan_file_keeps_all_its_parts(shared, audio, tmp_path):
    paths = sorted([*shared.glob("annotation-samples/*.eaf"), *shared.glob("corpora/*/elan/*.eaf")])
    assert len(paths) == 42
    for path in paths:
        after = tmp_path / "after.eaf"
        text = nonlex.annotate(audio, path, after, events=[UH], force=True)
        assert nonlex.annotate(audio, after, events=[UH]) == text
        assert Elan.Eaf(str(after)).get_annotation_data_for_tier("filler") == [
            (2100, 2600, "filler")
        ]
        old, new = (ElementTree.parse(file).getroot() for file in (path, after))
        new.remove(new.find("TIER[@TIER_ID='filler']"))
        new.remove(new.find("LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='nonlex']"))
        del new.find("TIME_ORDER")[-2:]
        for root in (old, new):
            root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']").text = ""
        old, new = (
            ElementTree.canonicalize(ElementTree.tostring(r), strip_text=True) for r in (old, new)
        )
        assert new == old, path


@pytest.mark.parametrize(("kind", "name"), [("textgrid", "a.TextGrid"), ("elan", "a.eaf")])
def test_a_second_run_adds_only_what_is_new_unless_told_to_replace(annotated, tmp_path, kind, name):
    def tiers(text, events, **options):
        text = annotated(name, text, events, **options)
        found = nonlex.read_annotations(tmp_path / f"first{Path(name).suffix}")[0].events
        return text, [(event.start, event.label, event.speaker) for event in found[1:]]

    words = nonlex.write_annotations([nonlex.Annotation("a", [Event(0, 6, "A-words")], 10)], kind)
    text, found = tiers(words, [UH], tiers=["*-words"])
    assert found == [(2.1, "filler", "A")]
    later = [Event(2, 2.5, "filler"), Event(9, 9.5, "filler")]
    assert tiers(text, later)[1] == [(2.1, "filler", "A"), (9, "filler", None)]
    (tmp_path / name).write_text(text)
    nonlex.annotate(
        tmp_path / "none.wav", tmp_path / name, tmp_path / f"b{name}", events=later, replace=True
    )
    assert nonlex.read_annotations(tmp_path / f"b{name}")[0].events[1:] == later


def test_elan_s_media_offset_is_allowed_for(annotated, tmp_path):
    eaf = Elan.Eaf()
    eaf.add_linked_file("file:///a.wav", time_origin=2000)
    eaf.to_file(tmp_path / "b.eaf")
    annotated("a.eaf", (tmp_path / "b.eaf").read_bytes(), [UH])
    found = Elan.Eaf(str(tmp_path / "first.eaf")).get_annotation_data_for_tier("filler")
    assert found == [(100, 600, "filler")]


def test_folders_pair_by_name_and_a_bad_file_fails_alone(audio, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {"t/a.en.srt": SRT, "t/a.wav.json": json.dumps(whisper()), "t/b.srt": "not subtitles"}
    files |= {"e/a.csv": EVENTS, "e/b.csv": EVENTS}
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    for name in "abc":
        Path(f"t/{name}.wav").symlink_to(audio)
    command = ["annotate", "t", "t", "--events", "e", "-o", "t/out/", "-f", "txt"]
    assert main(command) == 1
    notes = capsys.readouterr().err
    assert all(part in notes for part in ("b.srt, line 1", "name: c.", "4 events to 2 files"))
    written = {path.name: path.read_text() for path in Path("t/out").iterdir()}
    assert written == dict.fromkeys(["a.en.txt", "a.wav.txt"], "one two [uh] six ten\n[laughs]\n")
    assert main(command) == 1
    assert "exists already" in capsys.readouterr().err


def test_the_command_prints_the_file_and_never_replaces_it(audio, tmp_path, capsys):
    (srt := tmp_path / "a.srt").write_text(SRT)
    (tmp_path / "e.csv").write_text(EVENTS)
    command = ["annotate", str(audio), str(srt), "--events", str(tmp_path / "e.csv")]
    assert main([*command, "--style", "chat", "--labels", "filler"]) == 0
    assert capsys.readouterr().out == SRT.replace("six", "&-uh six")
    assert main([*command, "-o", str(srt), "--force"]) == 1
    assert srt.read_text() == SRT


@pytest.mark.parametrize(
    ("name", "text", "output", "message"),
    [
        ("a.srt", SRT.replace("-->", "->"), "b.srt", "line 1: the text has no times"),
        ("a.srt", SRT + "2\n00:07 --> soon\nx", "b.srt", "line 7: the end is 'soon'"),
        ("a.srt", SRT.replace("00:00:0", "00:20:0"), "b.srt", "belong together"),
        ("a.srt", SRT, "b.TextGrid", "cannot be saved as .TextGrid"),
        ("a.ass", "hello", "b.ass", "not a sound ASS file"),
        ("a.json", '{"text": "so"}', "b.json", 'no "segments"'),
        ("a.json", '[{"text": "so", "start": 1}]', "b.json", "segment 1: a segment needs"),
        ("a.docx", "", "b.docx", "adds events to"),
    ],
)
def test_bad_input_is_refused_with_its_place(audio, tmp_path, name, text, output, message):
    (tmp_path / name).write_text(text)
    (tmp_path / "e.csv").write_text(EVENTS)
    with pytest.raises(NonlexError, match=message):
        nonlex.annotate(audio, tmp_path / name, tmp_path / output, events=tmp_path / "e.csv")
    assert not (tmp_path / output).exists()


def test_a_filler_in_a_long_cue_is_found_though_its_time_is_rough(tmp_path):
    time = np.arange(30 * 16000) / 16000
    samples = 0.2 * np.sin(2 * np.pi * 500 * time) * (time % 0.25 < 0.15)
    soundfile.write(audio := tmp_path / "a.wav", samples, 16000)
    segments = [{"start": 0, "end": 30, "text": "so " * 30 + "um " + "so " * 30}]
    assert nonlex.annotate(audio, segments, events=[Event(18, 18.4, "filler")]) == segments
    assert "[uh]" in nonlex.annotate(audio, segments, events=[Event(28, 28.4, "filler")])[0]["text"]
