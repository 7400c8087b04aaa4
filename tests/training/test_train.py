from dataclasses import replace

import numpy as np
import pytest
import soundfile

import nonlex
from nonlex.annotations.events import Event
from nonlex.audio import decode
from nonlex.corpora.corpus import Corpus, Recording
from nonlex.corpora.read import read_corpus
from nonlex.evaluation.events import Counts, count_events


@pytest.fixture(scope="module")
def corpus(small_corpus):
    return read_corpus(small_corpus)


def relabelled(corpus, recordings, names):
    def renamed(recording):
        events = (replace(e, label=names[e.label]) for e in recording.events if e.label in names)
        return replace(recording, events=tuple(events))

    return replace(corpus, recordings=tuple(map(renamed, recordings)), labels=(*names.values(),))


def test_one_recording_teaches_a_label_of_any_name(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("nonlex.training.network._BATCH", 4)  # A tenth of the work.
    own = relabelled(corpus, corpus.recordings, {"laughter": "giggle"}).recordings
    pieces, events = [], []
    for recording in own[:12]:
        at_s = sum(map(len, pieces)) / 16_000
        events += [Event(e.start + at_s, e.end + at_s, e.label) for e in recording.events]
        pieces.append(decode.read(recording.path))
    soundfile.write(tmp_path / "talk.wav", np.concatenate(pieces), 16_000)
    talk = Recording("talk", tmp_path / "talk.wav", tuple(events))
    nonlex.train(Corpus("mine", (talk,), ("giggle",))).save(tmp_path / "model")

    detector = nonlex.load(tmp_path / "model")
    assert "these speakers only" in detector.training["notes"][0]
    assert detector.training["scores"][0]["events"] == len(events)
    found = (count_events(r.events, detector.detect(r.path), "giggle", "overlap") for r in own[12:])
    assert sum(found, Counts()).f1 > 0.7


def test_a_few_events_of_a_known_label_keep_the_bundled_rules(corpus, monkeypatch):
    monkeypatch.setattr("nonlex.training.network._BATCH", 4)
    (ours,) = nonlex.train(relabelled(corpus, corpus.recordings[:9], {"filler": "filler"})).heads
    (bundled,) = nonlex.load().select("filler").heads
    assert ours.rules == bundled.rules
    assert 0.9 < np.corrcoef(ours.classifier.weights, bundled.classifier.weights)[0, 1] < 1


def test_each_corpus_annotates_only_its_own_labels(corpus):
    # The second is full of fillers that nobody marked. They must not count as negatives.
    first = relabelled(corpus, corpus.recordings[0::2], {"filler": "filler"})
    second = relabelled(corpus, corpus.recordings[1::2], {"laughter": "laughter"})
    both, alone = (nonlex.train(given, family="light") for given in ([first, second], first))
    assert both.labels == ("filler", "laughter")
    assert both.training["scores"][0] == alone.training["scores"][0]
    assert alone.training["scores"][0]["auc"] > 0.9


def test_a_rare_label_and_the_test_partition_are_left_out(corpus):
    first, second, *rest = relabelled(corpus, corpus.recordings, {"filler": "filler"}).recordings
    first = replace(first, events=(*first.events, Event(0, 0.1, "cough")))
    recordings = (first, replace(second, partition="test"), *rest)
    detector = nonlex.train(Corpus("mine", recordings, ("cough", "filler")), family="gmm")
    assert detector.labels == ("filler",)
    assert detector.training["recordings"] == len(recordings) - 1
    assert "Left out 'cough'" in " ".join(detector.training["notes"])


def test_nothing_to_learn_is_an_error(corpus):
    with pytest.raises(nonlex.NonlexError, match="Label more"):
        nonlex.train(relabelled(corpus, corpus.recordings[:1], {"laughter": "laughter"}))
