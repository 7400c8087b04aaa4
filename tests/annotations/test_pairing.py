"""Events for given recordings, and the checked list in each of its uses."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from nonlex.annotations.checked import Row, checked_text, read_checked
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import FORMATS, annotation_bytes
from nonlex.annotations.labelling import Labeller
from nonlex.annotations.pairing import read_events
from nonlex.cli.main import main
from nonlex.corpora.read import read_corpus
from nonlex.errors import NonlexError

UH = Event(1, 2, "filler")
HEADER = "recording,start,end,label\n"


def events(source, *audio, labeller=None):
    found, _ = read_events(source, {Path(a): Path(a).stem for a in audio}, labeller)
    return [[event for part in found[Path(a)] for event in part.events] for a in audio]


@pytest.mark.parametrize("name", FORMATS)
def test_any_format_gives_events_as_a_file_or_a_folder(tmp_path, name):
    for recording, own in (("my talk", [UH, Event(3, 4, "ignore")]), ("none", [])):
        path = tmp_path / f"{recording}{FORMATS[name].suffix}"
        path.write_bytes(annotation_bytes([Annotation(recording, own)], name))
    assert events(tmp_path, "x/my talk.mp3", "none.wav") == [[UH], []]
    assert events(path.with_stem("my talk"), "my talk.wav") == [[UH]]
    with pytest.raises(NonlexError, match="no events for other"):
        events(tmp_path, "my talk.wav", "other.wav")


def test_recordings_of_one_name_are_told_apart_by_their_folders(tmp_path):
    (path := tmp_path / "e.csv").write_text(HEADER + "a/1,1,2,filler\nb/1,5,6,filler")
    assert events(path, "data/a/1.wav") == [[UH]]
    with pytest.raises(NonlexError, match="could be a/1, b/1"):
        events(path, "c/1.wav")
    with pytest.raises(NonlexError, match="no events for 2"):
        events(path, "2.wav")


def test_tiers_are_chosen_by_pattern_and_name_their_speakers(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "tier,start,end,text\nAna-words,1,2,um\nAna-phones,1,2,um\nB[1]-words,3,4,um\n"
    )
    assert events(path, "a.wav", labeller=Labeller(["*-WORDS"], ["filler=um"])) == [
        [Event(1, 2, "filler", None, "Ana"), Event(3, 4, "filler", None, "B[1]")]
    ]
    assert len(events(path, "a.wav", labeller=Labeller(["B[1]-words"]))[0]) == 1


@pytest.fixture
def checked(tmp_path):
    audio = tmp_path / "audio" / os.fsdecode(b"caf\xe9.wav")
    audio.parent.mkdir()
    with audio.open("wb") as file:
        soundfile.write(file, np.zeros(20 * 8000, "i2"), 8000, format="WAV")
    rows = [
        Row("talk", 1, 2, "filler", 0.9, "kept", audio, others={"note": "=sure"}),
        Row("talk", 3, 4, "laughter", 0.6, "rejected", audio, others={"note": ""}),
        Row("talk", 6, 7, "filler", 0.5, "pending", audio, others={"note": ""}),
        Row("talk", 10, 15, "", None, "heard", audio, others={"note": ""}),
        Row("talk", 12, 13, "filler", 0.5, "pending", audio, others={"note": ""}),
    ]
    (path := tmp_path / "checked.csv").write_text(checked_text(rows, path), encoding="utf-8")
    assert read_checked(path) == rows
    return path, audio


def test_a_rejected_row_is_no_event(checked):
    path, audio = checked
    assert [event.start for event in events(path, audio)[0]] == [1, 6, 12]


def test_as_a_corpus_only_what_was_decided_or_heard_is_known(checked):
    corpus = read_corpus(checked[0])
    unknown = [(0, 1), (2, 3), (4, 10), (12, 13), (15, 20)]
    assert sorted(corpus.recordings[0].events[:]) == sorted(
        [Event(1, 2, "filler", 0.9), *(Event(*span, "ignore") for span in unknown)]
    )
    assert (corpus.labels, corpus.files) == (("filler", "laughter"), checked)


def test_as_a_reference_a_rejected_event_is_a_false_alarm(checked, tmp_path, capsys):
    spans = ("1,2,filler", "3,4,laughter", "6,7,filler", "10,11,filler", "17,18,filler")
    (tmp_path / "p.csv").write_text(HEADER + "".join(f"talk,{span}\n" for span in spans))
    assert main(["evaluate", str(checked[0]), str(tmp_path / "p.csv")]) == 0
    rows = [line.split(",") for line in capsys.readouterr().out.splitlines() if "collar" in line]
    assert {row[0]: row[-3:] for row in rows} == {"filler": [*"110"], "laughter": [*"010"]}


@given(
    st.lists(
        st.tuples(
            st.integers(0, 18),
            st.integers(1, 2),
            st.sampled_from(["kept", "rejected", "pending", "heard"]),
            st.sampled_from([0, 1]),
        ),
        max_size=8,
    )
)
def test_each_second_of_each_channel_is_known_exactly_if_it_was_decided(tmp_path_factory, spans):
    folder, spans = tmp_path_factory.getbasetemp(), [*spans, (0, 1, "kept", 0)]
    (audio := folder / "a.wav").touch()
    rows = [
        Row("a", a, a + n, "x", None, status, audio, channel) for a, n, status, channel in spans
    ]
    (path := folder / "c.csv").write_text(checked_text(rows, path))
    for recording in read_corpus(path, probe_audio=False).recordings:
        for time in np.arange(21) + 0.5:
            here = {
                r.status for r in rows if r.channel == recording.channel and r.start < time < r.end
            }
            labels = {event.label for event in recording.events if event.start < time < event.end}
            assert ("x" in labels) == ("kept" in here)
            assert ("ignore" in labels) == (not here & {"kept", "rejected"} and here != {"heard"})


def test_a_misspelt_status_is_refused_but_other_tables_keep_theirs(tmp_path):
    table = "start,end,label,status\n1,2,filler,{}\n1,2,filler,{}\n"
    (path := tmp_path / "a.csv").write_text(table.format("done", "pending"))
    assert events(path, "a.wav") == [[UH, UH]]
    path.write_text(table.format("kept", "rejcted"))
    with pytest.raises(NonlexError, match="row 3: the status is 'rejcted'"):
        events(path, "a.wav")


@pytest.mark.parametrize("spelling", ["Talk", "talk.", "\uff54alk"])
def test_rows_that_spell_the_recording_differently_are_named(tmp_path, spelling):
    rows = f"recording,start,end,label\n{spelling},1,2,filler\ntalk,3,4,filler\nwalk,5,6,filler\n"
    (source := tmp_path / "events.csv").write_text(rows, encoding="utf-8")
    found, (note,) = read_events(source, {Path("talk.wav"): "talk"})
    assert [event.start for event in found[Path("talk.wav")][0].events] == [3]
    assert spelling in note and "walk" not in note.rpartition(":")[2]
