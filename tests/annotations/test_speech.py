import json
from pathlib import Path

import pytest

from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import write_annotations
from nonlex.annotations.speech import read_speech, with_speakers
from nonlex.errors import NonlexError

AUDIO = Path("talk.wav")
WORDS = [
    (0, 1, "Ana", "so"),
    (1, 2, "Ana", "um"),
    (2.2, 4, "Ana", "yes"),
    (6, 7, "Bo", "no"),
    (7, 9, "Bo", "never"),
]


def tiers(kind):
    events = [
        Event(a, b, f"{who}-{what}") for a, b, who, _ in WORDS for what in ("phones", "words")
    ]
    text = write_annotations([Annotation("talk", events, 9)], kind)
    opening, closing = ('text = "', '"') if kind == "textgrid" else ("VALUE>", "<")
    for _, _, who, word in WORDS:
        text = text.replace(f"{opening}{who}-words{closing}", f"{opening}{word}{closing}", 1)
    return text


def segment(who):
    own = [{"word": w, "start": a, "end": b, "speaker": s} for a, b, s, w in WORDS if s == who]
    text = " ".join(word["word"] for word in own)
    return {"start": own[0]["start"], "end": own[-1]["end"], "text": text, "words": own}


WITH_WORDS = {
    "talk.csv": "start,end,speaker,text\n" + "".join(f"{a},{b},{s},{w}\n" for a, b, s, w in WORDS),
    "talk.json": json.dumps({"segments": [segment("Ana"), segment("Bo")]}),
    "talk.TextGrid": tiers("textgrid"),
    "talk.eaf": tiers("elan"),
    "talk.en.vtt": "WEBVTT\n\n00:00.000 --> 00:04.000\n<v Ana>So, um, yes.\n\n"
    "00:06.000 --> 00:09.000\n<v Bo>No - never [laughs]",
    "talk.srt": "1\n00:00:00,000 --> 00:00:04,000\n[Ana]: So um yes\n\n"
    "2\n00:00:06,000 --> 00:00:09,000\n[Bo]: No never",
}
TURNS = {
    "talk.rttm": "SPEAKER talk 1 0* 4* <NA> <NA> Ana <NA> <NA>\n"
    "SPEAKER talk 1 6 3 <NA> <NA> Bo <NA> <NA>\n",
    "talk.tsv": "start\tend\tspeaker\n0\t4\tAna\n6\t9\tBo\n",
}


@pytest.mark.parametrize("name", WITH_WORDS | TURNS)
@pytest.mark.parametrize("in_folder", [False, True])
def test_every_source_gives_the_same_speech(tmp_path, name, in_folder):
    (tmp_path / name).write_text((WITH_WORDS | TURNS)[name])
    speech = read_speech(tmp_path if in_folder else tmp_path / name, {AUDIO: "talk"})[AUDIO]
    assert speech.speakers == ["Ana", "Bo"]
    assert [speech.seconds(who) for who in ("Ana", "Bo", None)] == pytest.approx([4, 3, 7])
    assert [speech.words("Ana"), speech.words()] == ([None] * 2 if name in TURNS else [2, 4])


@pytest.mark.parametrize(
    ("event", "speaker"),
    [
        (Event(1, 2, "filler"), "Ana"),
        (Event(5.3, 5.7, "filler"), "Bo"),
        (Event(14, 15, "filler"), None),
        (Event(8.2, 8.6, "filler"), None),
        (Event(2, 2.4, "confirmation"), None),
        (Event(3, 3.4, "confirmation"), "Cy"),
        (Event(6, 6.4, "confirmation"), "Bo"),
        (Event(1, 2, "laughter"), None),
        (Event(20, 21, "laughter"), "Cy"),
        (Event(1, 2, "filler", None, "Di"), "Di"),
    ],
)
def test_a_sound_gets_a_speaker_only_on_evidence(tmp_path, event, speaker):
    more = "3\t3.5\tCy\n7.5\t11\tCy\n20\t21.2\tCy\n"
    (path := tmp_path / "talk.tsv").write_text(TURNS["talk.tsv"] + more)
    speech = read_speech(path, {AUDIO: "talk"})[AUDIO]
    results = with_speakers([Annotation("talk", [event])], speech)
    assert write_annotations(results, "csv").endswith(f",{event.label},,{speaker or ''}\n")


def test_another_recording_s_turns_are_refused(tmp_path):
    (tmp_path / "a.rttm").write_text(TURNS["talk.rttm"])
    with pytest.raises(NonlexError, match=r"nothing for other\. It has talk"):
        read_speech(tmp_path / "a.rttm", {Path("other.wav"): "other"})
