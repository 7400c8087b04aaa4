import csv
import os
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from nonlex.annotations.events import Annotation, Event
from nonlex.errors import NonlexError, NonlexWarning
from nonlex.pages.review import open_review

EVENTS = [Event(1, 1.5, "filler", 0.9), Event(3, 3.5, "filler", 0.6), Event(5, 6, "laughter", 0.7)]


def write_audio(path, channels=1):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.zeros((10 * 8000, channels)), 8000)
    return path


def detect(paths):
    return [Annotation(path.stem, EVENTS, 10, path) for path in paths]


def never(paths):
    raise AssertionError(f"{paths} were detected again")


def saved(path, *columns):
    with path.open(encoding="utf-8", newline="") as file:
        return [",".join(row[name] for name in columns) for row in csv.DictReader(file)]


def start(folder):
    return open_review(folder / "checked.csv", [write_audio(folder / "talk.wav")], detect)


def test_each_action_is_in_the_file_and_a_new_review_goes_on_from_it(tmp_path):
    review = start(tmp_path)
    (talk,) = review.recordings
    review.decide(0, "rejected", "filler")
    review.keep([0, 2])
    review.resize(1, 2.95, 3.6)
    review.decide(1, "kept", " Cough ")
    review.add(talk, 9.5, 11, "filler")
    for span in ((0, 2), (4, 6), (2, 4)):
        review.mark_heard(talk, *span, True)
    review.mark_heard(talk, 2, 2.5, False)
    expected = [
        "0.000,2.000,,,heard",
        "1.000,1.500,filler,0.9,rejected",
        "2.500,6.000,,,heard",
        "2.950,3.600,cough,,kept",
        "5.000,6.000,laughter,0.7,kept",
        "9.500,10.000,filler,,kept",
    ]
    assert saved(review.path, "start", "end", "label", "score", "status") == expected
    before = review.path.read_bytes()
    again = open_review(review.path, [talk.audio], never)
    assert again.path.read_bytes() == before
    assert again.state()["labels"] == ["filler", "laughter", "confirmation", "cough"]


spans = st.tuples(st.integers(0, 8), st.integers(1, 4)).map(lambda s: (s[0], s[0] + s[1]))
actions = st.tuples(st.sampled_from("kjrahu"), st.integers(0, 2), spans, st.booleans())


@given(st.lists(actions, max_size=8))
def test_a_page_that_takes_only_changes_agrees_with_the_file_and_undo_restores_it(
    tmp_path_factory, steps
):
    review = start(tmp_path_factory.mktemp("review"))
    (talk,), first = review.recordings, review.path.read_bytes()
    page, revision, heard = {}, 0, np.zeros(10, bool)
    for kind, number, span, on in [("u", 0, (), False), *steps]:
        match kind:
            case "k" | "j":
                review.decide(number, "kept" if kind == "k" else "rejected", "ab"[on])
            case "r":
                review.resize(number, *span)
            case "a":
                review.add(talk, *span, "=1+1")
            case "h":
                review.mark_heard(talk, *span, on)
                heard[slice(*span)] = on
            case "u" if review.undo():
                review.redo()
        state = review.state(revision)
        page = {n: row for n, row in page.items() if n not in state["removed"]}
        page, revision = page | {row["id"]: row for row in state["rows"]}, state["revision"]
    marked = [row for row in page.values() if row["status"] == "heard"]
    assert [sum(r["start"] <= s < r["end"] for r in marked) for s in range(10)] == list(heard)
    copy = open_review(review.path.with_name("b.csv"), [talk.audio], never, start_from=review.path)
    shown = [
        sorted((r["start"], r["end"], r["label"], r["status"]) for r in rows)
        for rows in (page.values(), copy.state()["rows"])
    ]
    assert shown[0] == shown[1]
    while review.undo():
        pass
    assert review.path.read_bytes() == first


def test_a_change_that_cannot_be_saved_is_not_made(tmp_path, monkeypatch):
    review = start(tmp_path)
    review.decide(0, "kept", "filler")
    state, text = review.state(), review.path.read_text()

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for action in (review.undo, lambda: review.keep([1, 2])):
            with pytest.raises(NonlexError, match="No space left"):
                action()
    assert (review.state(), review.path.read_text()) == (state, text)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checked.csv", "talk.wav"]

    review.path.write_text(edited := text.replace("laughter", "giggle"))
    with pytest.raises(NonlexError, match="Another program has changed"):
        review.keep([1])
    assert review.path.read_text() == edited


def test_recordings_are_known_by_path_and_after_a_move_by_name(tmp_path):
    review = start(tmp_path)
    review.decide(0, "rejected", "filler")
    namesake = write_audio(tmp_path / "day2/talk.wav")
    second = open_review(review.path, [namesake], detect)
    assert [row.status for row in second.events().values()] == ["pending"] * 3
    with pytest.raises(NonlexError, match="no longer in the list"):
        second.decide(0, "kept", "filler")

    (tmp_path / "old").mkdir()
    moved = (tmp_path / "talk.wav").rename(tmp_path / "old/talk.wav")
    with pytest.warns(NonlexWarning, match="taken to be the list's talk"):
        open_review(review.path, [moved, namesake], never)
    assert saved(review.path, "recording", "status", "audio")[::3] == [
        "day2/talk,pending,day2/talk.wav",
        "talk,rejected,old/talk.wav",
    ]


def test_a_channel_without_events_can_be_heard_in_every_sitting(tmp_path):
    call = write_audio(tmp_path / "call.wav", 2)
    found = [Annotation("call", [], 10, call, 0), Annotation("call", EVENTS, 10, call, 1)]
    for find in (lambda _: found, never):
        review = open_review(tmp_path / "checked.csv", [call], find)
        assert [own.channel for own in review.recordings] == [0, 1]
        assert {row["recording"] for row in review.state()["rows"]} == {1}


def test_other_files_and_other_recordings_events_are_refused(tmp_path):
    talk, output = write_audio(tmp_path / "talk.wav"), tmp_path / "mine.csv"
    late = [Annotation("talk", [Event(70, 71, "filler")], None, talk)]
    with pytest.raises(NonlexError, match=r"ends at 0:10\.00, before the event at 1:10\.00"):
        open_review(output, [talk], lambda _: late)
    assert not output.exists()
    output.write_text(mine := "start,end,label\n1,2,filler\n")
    with pytest.raises(NonlexError, match="not a checked list"):
        open_review(output, [talk], never)
    assert output.read_text() == mine


def test_new_scores_go_only_to_events_that_are_still_pending(tmp_path):
    review = start(tmp_path)
    review.decide(0, "kept", "filler")

    def scorer(pending):
        review.decide(1, "rejected", "filler")
        return [replace(a, events=[replace(e, score=0.25) for e in a.events]) for a in pending]

    review.rescore(scorer)
    assert saved(review.path, "score", "status") == ["0.9,kept", "0.6,rejected", "0.25,pending"]
