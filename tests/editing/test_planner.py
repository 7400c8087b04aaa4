from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import nonlex
from nonlex.audio import decode
from nonlex.editing.plan import Edit, Microphone, Plan
from nonlex.editing.planner import UNDER_SPEECH, Evidence, decide, preview, settled

MICROPHONE = Microphone(Path(), "talk")
# The level and the probability of speech in a word, a filler, a pause, and a word under a filler.
KINDS = {"W": (-20, 0.99), "f": (-22, 0.01), ".": (-60, 0.01), "#": (-18, 0.99)}


def planned(sketch, start, end, others=(), **options):
    """The edit for an event in a sketch that has a letter for every 0.1 s."""
    level_db, speech = np.repeat([KINDS[letter] for letter in sketch + "W....."], 10, axis=0).T
    sounding = np.isin(np.arange(len(speech)) // 10, others)
    evidence = Evidence(0, level_db[:, None], speech, sounding)
    return decide(nonlex.Event(start, end, "filler"), MICROPHONE, evidence, **options)


def test_edges_move_out_to_the_quiet_on_both_sides():
    edit = planned("WWW..ffff..", 0.55, 0.85)
    assert (edit.start, edit.end, edit.pause_s) == pytest.approx((0.49, 0.91, 0))


def test_two_pauses_become_one():
    edit = planned("WWW......fff.....", 0.9, 1.2)
    assert edit.start - 0.3 + edit.pause_s + 1.7 - edit.end == pytest.approx(0.6, abs=0.02)


def test_a_filler_with_no_pause_beside_it_leaves_one():
    edit = planned("WWWffffffWW", 0.25, 0.95)
    assert 0.3 <= edit.start <= 0.33 and 0.87 <= edit.end <= 0.9
    assert edit.pause_s == pytest.approx(0.15)
    assert edit.tone[0] >= 1.2


def test_a_filler_under_a_word_is_left():
    edit = planned("WW..f###..", 0.4, 0.8)
    assert (edit.action, edit.reason) == ("leave", UNDER_SPEECH)


def test_another_microphones_sound_turns_a_cut_into_a_mute():
    assert planned("WWW..ffff..", 0.5, 0.9, others=[7]).action == "mute"
    edit = planned("WWW......fff.....", 0.9, 1.2, others=[6, 14])
    assert edit.action == "cut" and edit.start >= 0.7 and edit.end <= 1.4


@given(st.text("Wf.#", min_size=5, max_size=30), st.floats(0, 3), st.floats(0, 2), st.booleans())
def test_no_edit_reaches_a_word(sketch, start, length, mute):
    edit = planned(sketch, start, start + length, mute=mute)
    if edit.action != "leave":
        assert 0 <= edit.removed_s <= edit.end - edit.start + 1e-9
        inside = (sketch + "W.....")[int(edit.start * 10 + 1e-6) : int(edit.end * 10 - 1e-6) + 1]
        assert set(inside) <= {"f", "."}


@given(st.lists(st.tuples(st.floats(0, 5), st.floats(0.05, 1)), min_size=1, max_size=10))
def test_overlapping_cuts_are_counted_once_and_in_whole_frames(spans):
    event = nonlex.Event(0, 1, "filler")
    plan = settled([Edit("cut", a, a + n, event, MICROPHONE, n) for a, n in spans], 0.04)
    assert all(first.end <= second.start for first, second in pairwise(plan.edits))
    removed_s = sum(edit.removed_s for edit in plan.edits)
    assert plan.new_time(10) == pytest.approx(10 - removed_s)
    assert removed_s * 25 == pytest.approx(round(removed_s * 25))


def test_times_within_a_cut_go_to_the_splice():
    event = nonlex.Event(1, 2, "filler")
    plan = Plan([Edit("cut", 1, 2, event, MICROPHONE, removed_s=0.5)])
    assert [plan.new_time(t) for t in (0.5, 1.25, 1.5, 1.75, 3)] == [0.5, 1.25, 1.25, 1.25, 2.5]
    assert (plan.edits[0].new_start, plan.edits[0].new_end) == (1, 1.5)


@pytest.fixture(scope="module")
def utterances(shared):
    """Real utterances, each with a long filler that a person marked."""
    folder = shared / "corpora" / "parlaspeech-hr"
    events = pd.read_csv(folder / "events.csv").query("end - start > 0.5")
    rows = events.drop_duplicates("recording").head(8).itertuples()
    return [
        (folder / "audio" / f"{row.recording}.flac", nonlex.Event(row.start, row.end, "filler"))
        for row in rows
    ]


def test_real_fillers_go_and_words_under_them_stay(utterances, shared):
    folder = shared / "corpora" / "ami-excerpts"
    name = "EN2001a_mix-headset_0020430"
    words = pd.read_csv(folder / "words.csv").query("recording == @name and end - start > 0.6")
    start = round(16_000 * words[words.text.str.len() > 7].start.iloc[0])
    word = decode.read(folder / "audio" / f"{name}.flac")[start : start + 9600]
    alone, covered = [], []
    for path, event in utterances:
        samples = decode.read(path)
        result, edit = preview(samples, event)
        assert len(samples) - len(result) == round(16_000 * edit.removed_s)
        alone.append(edit.action)
        under = samples[round(16_000 * event.start) : round(16_000 * event.end)]
        under += np.resize(word, len(under)) * under.std() / word.std()
        covered.append(preview(samples, event)[1].action)
    assert alone.count("cut") >= 7 and covered.count("leave") >= 7


def test_detected_fillers_are_those_that_a_person_marked(utterances, tmp_path):
    found = 0
    for path, event in utterances:
        edits = nonlex.cut(path, tmp_path / "clean.flac", force=True)
        found += any(
            e.action == "cut" and e.start < event.end and event.start < e.end for e in edits
        )
        removed = len(decode.read(path)) - len(decode.read(tmp_path / "clean.flac"))
        assert removed == round(16_000 * sum(edit.removed_s for edit in edits))
    assert found >= 6


def test_events_at_and_past_the_ends_do_no_harm(cut_spans, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 32_000), 16_000)
    edits = cut_spans(tmp_path / "a.wav", tmp_path / "b.wav", [(0, 0.5), (1.5, 3), (60, 61)])
    assert [edit.action for edit in edits] == ["cut", "cut", "leave"]
    samples = soundfile.read(tmp_path / "b.wav")[0]
    assert len(samples) == 16_000 and np.abs(samples[-5:]).max() < 0.02
