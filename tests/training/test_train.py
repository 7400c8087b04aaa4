import csv
from dataclasses import dataclass, replace

import numpy as np
import pytest
import soundfile

import nonlex
from nonlex import fingerprints
from nonlex.annotations.events import Annotation, Event
from nonlex.audio import decode
from nonlex.corpora.corpus import Corpus, CorpusOptions, Recording
from nonlex.corpora.read import read_corpus
from nonlex.evaluation.events import Counts, count_events
from nonlex.models import modelfile
from nonlex.models.families import FAMILIES, Family
from nonlex.training.train import rescore


@pytest.fixture(scope="module")
def corpus(small_corpus):
    return read_corpus(small_corpus)


def relabelled(corpus, recordings, names):
    def renamed(recording):
        events = (replace(e, label=names[e.label]) for e in recording.events if e.label in names)
        return replace(recording, events=tuple(events))

    return replace(corpus, recordings=tuple(map(renamed, recordings)), labels=(*names.values(),))


def overlap_f1(detector, recordings, label):
    found = (count_events(r.events, detector.detect(r.path), label, "overlap") for r in recordings)
    return sum(found, Counts()).f1


def test_one_recording_teaches_a_label_of_any_name(corpus, tmp_path):
    own = relabelled(corpus, corpus.recordings, {"laughter": "giggle"}).recordings
    pieces, events = [], []
    for recording in own[:12]:
        at_s = sum(map(len, pieces)) / 16_000
        events += [Event(e.start + at_s, e.end + at_s, e.label) for e in recording.events]
        pieces.append(decode.read(recording.path))
    soundfile.write(tmp_path / "talk.wav", np.concatenate(pieces), 16_000)
    talk = Recording("talk", tmp_path / "talk.wav", tuple(events))
    nonlex.train(Corpus("mine", (talk,), ("giggle",))).save(tmp_path / "model")

    detector, bundled = nonlex.load(tmp_path / "model"), nonlex.load()
    assert "these speakers only" in detector.training["notes"][0]
    assert detector.training["scores"][0]["events"] == len(events)
    assert overlap_f1(detector, own[12:], "giggle") > 0.7
    assert detector.labels == (*bundled.labels, "giggle")
    learnt_from = {fingerprints.of_file(talk.path), *bundled.training.get("fingerprints", ())}
    assert set(detector.training["fingerprints"]) == learnt_from


def test_named_labels_are_the_only_ones(corpus):
    fillers = relabelled(corpus, corpus.recordings[:9], {"filler": "filler"})
    detector = nonlex.train(fillers, family="light", options=CorpusOptions(labels=["filler"]))
    assert detector.labels == ("filler",)


def test_naming_an_encoder_fits_heads_on_its_frames(corpus, tmp_path):
    own = relabelled(corpus, corpus.recordings[:6], {"filler": "um"})
    settings = {"encoder": {"model": "openai/whisper-tiny"}}
    nonlex.train(own, settings=settings).save(tmp_path / "model")
    detector = nonlex.load(tmp_path / "model")
    assert (detector.features, detector.labels, detector.network) == ("encoder", ("um",), None)
    assert overlap_f1(detector, own.recordings[:3], "um") > 0.7


def test_a_new_family_is_one_module_and_one_line(corpus, tmp_path, monkeypatch):
    # The module, as CONTRIBUTING.md shows it.
    @modelfile.kind("centroids")
    @dataclass(frozen=True, eq=False)
    class Centroids:
        target: np.ndarray
        other: np.ndarray

        def score(self, frames):
            return ((frames - self.other) ** 2 - (frames - self.target) ** 2).sum(axis=1)

    def fit(frames, truth, seed):
        return Centroids(frames[truth == 1].mean(axis=0), frames[truth == 0].mean(axis=0))

    # The line.
    monkeypatch.setitem(FAMILIES, "centroids", Family("the nearer mean of MFCCs", "mfcc", fit))

    own = relabelled(corpus, corpus.recordings, {"filler": "hesitation"})
    nonlex.train(own, family="centroids").save(tmp_path / "model")
    detector = nonlex.load(tmp_path / "model")
    samples = np.concatenate([decode.read(recording.path) for recording in own.recordings[:6]])
    assert detector.training["scores"][0]["auc"] > 0.7
    stream = detector.stream()
    live, whole = stream.push(samples) + stream.close(), detector.detect(samples, 16_000)
    assert [e.start for e in live] == [e.start for e in whole] != []


def test_each_corpus_annotates_only_its_own_labels(corpus):
    # The second is full of fillers that nobody marked. They must not count as negatives.
    first = relabelled(corpus, corpus.recordings[0::2], {"filler": "filler"})
    second = relabelled(corpus, corpus.recordings[1::2], {"laughter": "laughter"})
    both, alone = (nonlex.train(given, family="gmm") for given in ([first, second], first))
    assert both.labels == ("filler", "laughter")
    assert both.training["scores"][0] == alone.training["scores"][0]
    assert alone.training["scores"][0]["auc"] > 0.65
    assert alone.training["scores"][0]["bundled_overlap_f1"] is not None


def test_a_rare_label_and_the_test_partition_are_left_out(corpus):
    first, second, *rest = relabelled(corpus, corpus.recordings[:9], {"filler": "um"}).recordings
    first = replace(first, events=(*first.events, Event(0, 0.1, "knock")))
    recordings = (first, replace(second, partition="test"), *rest)
    detector = nonlex.train(Corpus("mine", recordings, ("knock", "um")), family="gmm")
    assert detector.labels == ("um",)
    assert detector.training["recordings"] == len(recordings) - 1
    assert fingerprints.of_file(second.path) not in detector.training["fingerprints"]
    assert "Left out 'knock'" in " ".join(detector.training["notes"])


def test_nothing_to_learn_is_an_error(corpus):
    with pytest.raises(nonlex.NonlexError, match="Label more"):
        nonlex.train(relabelled(corpus, corpus.recordings[:1], {"laughter": "giggle"}))


def test_a_checked_list_trains_and_ranks_what_is_pending(corpus, tmp_path):
    """Laughs were kept as giggles and fillers rejected. The last recordings are still pending."""
    heard, unheard = corpus.recordings[:12], corpus.recordings[12:]
    with (tmp_path / "checked.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["recording", "start", "end", "label", "score", "status", "audio"])
        for r in corpus.recordings:
            for e in r.events:
                status = "kept" if e.label == "laughter" else "rejected"
                table.writerow(
                    [
                        r.name,
                        e.start,
                        e.end,
                        "giggle",
                        0.5,
                        status if r in heard else "pending",
                        r.path,
                    ]
                )
    pending = [
        Annotation(r.name, [Event(e.start, e.end, "giggle", 0.5) for e in r.events], audio=r.path)
        for r in unheard
    ]
    rescored, verdicts = rescore(tmp_path / "checked.csv", pending, cache=tmp_path / "cache")
    assert verdicts[0].startswith("giggle: F1")
    scores = np.array([e.score for annotation in rescored for e in annotation.events])
    laughs = np.array([e.label == "laughter" for r in unheard for e in r.events])
    assert (scores[laughs, None] > scores[~laughs]).mean() > 0.9
