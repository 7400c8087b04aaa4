from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlex.audio import decode
from nonlex.corpora.read import read_corpus
from nonlex.detection.head import Smoothing
from nonlex.detection.rules import VoteRules, VoteTracker, segment_spans
from nonlex.features.cache import Cache
from nonlex.features.grid import frame_count
from nonlex.fingerprints import of_file
from nonlex.studies.brandt.search import Search
from nonlex.studies.brandt.segments import segment_scores, segmented, split
from nonlex.studies.brandt.testing import summarise
from nonlex.studies.index import Index
from nonlex.studies.jobs import read_json


def decided(shares, segments, onset, size):
    """(segment's first frame, frames seen at the decision), from pieces of `size` frames."""
    tracker, events = VoteTracker("confirmation", VoteRules(onset)), []
    for i in range(0, len(shares), size):
        events += tracker.push(shares[i : i + size], np.float32(segments[i : i + size]))
    return [(round(event.start * 100), round(event.end * 100)) for event in events]


def test_segments_by_hand():
    spans = segment_spans(np.float32([1, 1, 0, 0, 2, 3, 3, 0]))
    assert spans == [slice(0, 2), slice(4, 5), slice(5, 7)]


@pytest.mark.parametrize("size", [1, 4, 99])
@pytest.mark.parametrize(
    ("onset", "expected"), [(0.2, [(1, 2), (9, 10)]), (0.6, [(1, 5)]), (0.8, [(1, 6)]), (1, [])]
)
def test_one_decision_for_each_segment_by_hand(size, onset, expected):
    votes = np.float32([-1, 1, 1, -1, 1, 1, -1, 1, -1, -1, -1, -1])
    segments = [0, 1, 1, 1, 1, 1, 1, 1, 0, 2, 2, 2]
    shares = Smoothing("vote", 5)(votes)
    assert (5 * shares).round().tolist() == [0, 1, 2, 2, 3, 4, 3, 3, 3, 2, 1, 1]
    assert decided(shares, segments, onset, size) == expected


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from("...+-")), max_size=50),
    st.integers(1, 5),
    st.integers(1, 20),
)
def test_any_pieces_agree_with_a_naive_loop(frames, needed, size):
    segments = []
    for i, (_, change) in enumerate(frames):
        segments.append({"+": i + 1, "-": 0}.get(change, segments[-1] if i else 0))
    expected = []
    for number, group in groupby(range(len(frames)), segments.__getitem__):
        members = list(group)
        passing = [i for i in members if frames[i][0] >= needed]
        expected += [(members[0], passing[0] + 1)] if number and passing else []
    shares = np.float32([votes / 5 for votes, _ in frames])
    assert decided(shares, segments, needed / 5, size) == expected


@pytest.mark.parametrize("features", ["mfcc13_stacked", "pitch"])
def test_the_online_table_scores_a_live_stream(small_corpus, streamed, tmp_path, features):
    corpus, cache = read_corpus(small_corpus), Cache(tmp_path)
    audio = {r.name: decode.read(r.path) for r in corpus.recordings}
    digests = {r.name: of_file(r.path) for r in corpus.recordings}
    index = Index(corpus, digests, {name: frame_count(len(own)) for name, own in audio.items()})
    common = {"labelling": "event", "test_share": 0.3, "seed": 0}
    limits = {"pca_variance": 0.95, "max_frames": 300, "max_folds": 2}
    search = Search(index, cache, features, 0.005, [(1, 0.5)], "sklearn", **limits, **common)
    (detector,) = search.run(1)
    detector.save(model := tmp_path / "svm.nonlex")
    summarise(index, cache, [str(model)], tmp_path / "rows.json", select_by="cv_auc", **common)

    holds, decisions = [], []
    for recording in split(index, 1, 0.3, 0)[1]:
        events = streamed(detector, audio[recording.name].reshape(-1, 320))
        starts = {round(event.start * 100) for event in events}
        each = segmented(index, cache, recording, "event")
        assert starts <= {span.start for span in each.spans}
        holds += each.holds
        decisions += [span.start in starts for span in each.spans]
    live = segment_scores(np.array(holds), np.array(decisions))
    (row,) = read_json(tmp_path / "rows.json")["online"]
    assert live["f1"] > 0
    assert live == {name: row[name] for name in live}
