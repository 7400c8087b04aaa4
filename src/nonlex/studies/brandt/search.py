"""Leave-one-speaker-out cross-validation over C and epsilon, for one gamma (4.2).

The points share each fold's kernel. Each is stored as an online detector fitted to the whole
training set, with its cross-validation figures, so choosing among them needs no more training.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.corpora.splits import events_per_unit, folds
from nonlex.detection.detector import Detector
from nonlex.detection.head import Head, Smoothing
from nonlex.detection.rules import VoteRules
from nonlex.evaluation.frames import eer_and_auc
from nonlex.features.cache import Cache
from nonlex.features.grid import UNSCORED
from nonlex.features.sampling import draw_balanced, per_recording, rows_at
from nonlex.features.sets import SETS
from nonlex.features.tracks import Tracks, with_defaults
from nonlex.models.svm import Point, Svm, fit_svm_grid
from nonlex.studies.brandt.design import LABEL, REDUCED, VOTE_FRAMES
from nonlex.studies.brandt.segments import Segmented, segment_scores, segmented, split
from nonlex.studies.index import Index
from nonlex.studies.jobs import Row, log

_VOTE = Smoothing("vote", VOTE_FRAMES)


@dataclass(frozen=True)
class Search:
    """The cross-validation of one feature set at one gamma, over a `grid` of C and epsilon."""

    index: Index
    cache: Cache
    features: str
    gamma: float
    grid: Sequence[Point]
    solver: str
    labelling: str
    pca_variance: float
    max_frames: int
    max_folds: int
    test_share: float
    seed: int

    def _tracks(self, each: Segmented) -> Tracks:
        return self.index.tracks(each.recording, self.cache, SETS[self.features].tracks)

    def _training_frames(
        self, train: Sequence[Segmented], fold_of: Mapping[str, int]
    ) -> dict[int, tuple[Floats, Array]]:
        """Balanced frames for each held-out fold, and for -1: none held out. One pass reads all."""
        lengths = [len(each.truth) for each in train]
        truth = np.concatenate([each.truth for each in train])
        fold = np.array([fold_of[each.recording.unit] for each in train], np.int16).repeat(lengths)
        drawn = {
            out: draw_balanced(truth[fold != out], self.max_frames, self.seed)
            for out in (-1, *sorted(set(fold_of.values())))
        }
        if not all(map(len, drawn.values())):
            return {}
        drawn = {out: np.flatnonzero(fold != out)[rows] for out, rows in drawn.items()}
        needed = np.unique(np.concatenate(list(drawn.values())))
        features = SETS[self.features]
        frames = np.concatenate(
            [
                rows_at(features.blocks(self._tracks(each)), rows)
                for each, rows in zip(train, per_recording(needed, lengths), strict=True)
                if len(rows)
            ]
        )
        return {
            out: (frames[needed.searchsorted(rows)], truth[rows]) for out, rows in drawn.items()
        }

    def _fit(self, frames: Floats, truth: Array) -> Svm:
        variance = self.pca_variance if self.features in REDUCED else None
        return fit_svm_grid(
            frames, truth, self.gamma, self.grid, variance=variance, solver=self.solver
        )

    def _scores(self, each: Segmented, svms: Svm) -> Floats:
        """(frames, points) scores. They are 0 where neither a segment nor its vote reads them."""
        needed = np.zeros(len(each.truth), bool)
        for span in each.spans:
            needed[max(0, span.start - _VOTE.before) : span.stop] = True
        scores, start = np.zeros((len(needed), len(self.grid)), np.float32), 0
        for block in SETS[self.features].blocks(self._tracks(each)):
            rows = np.flatnonzero(needed[start : start + len(block)])
            scores[start + rows] = svms.score(block[rows])
            start += len(block)
        return scores

    def run(self, test_set: int) -> list[Detector]:
        """One detector for each point. If the data is too thin, they have no head, and a note."""
        recordings, _ = split(self.index, test_set, self.test_share, self.seed)
        train = [segmented(self.index, self.cache, r, self.labelling) for r in recordings]
        events = events_per_unit(recordings, LABEL)
        loads = {unit: {LABEL: count} for unit, count in events.items()}
        fold_of = folds(loads, self.max_folds or len(events), self.seed)
        samples = self._training_frames(train, fold_of) if train else {}
        about = [
            {"features": self.features, "test_set": test_set, "c": c, "epsilon": epsilon}
            | {"gamma": self.gamma, "synthetic": self.index.corpus.synthetic}
            for c, epsilon in self.grid
        ]
        if not samples:
            note = "skipped: too few speakers have a confirmation inside a speech segment"
            log.info(note)
            return [Detector(self.features, (), training=row | {"note": note}) for row in about]
        svms = {out: self._fit(*sample) for out, sample in samples.items()}
        scores = [self._scores(each, svms[fold_of[each.recording.unit]]) for each in train]
        settings = with_defaults((*SETS[self.features].tracks, "vad"), self.cache.settings)
        detectors = []
        for i, row in enumerate(about):
            own = [columns[:, i] for columns in scores]
            head = Head(LABEL, svms[-1].point(i), _VOTE, None, _vote_rules(train, own))
            training = row | _validation(train, own, events)
            detectors.append(Detector(self.features, (head,), settings, training))
        return detectors


def _validation(
    train: Sequence[Segmented], scores: Sequence[Floats], events: Mapping[str, int]
) -> Row:
    """Each held-out speaker's frame accuracy, their mean weighted by confirmations, and the AUC."""
    right, scored = dict.fromkeys(events, 0), dict.fromkeys(events, 0)
    for each, own in zip(train, scores, strict=True):
        right[each.recording.unit] += int(np.count_nonzero((own > 0) == each.truth))
        scored[each.recording.unit] += int(np.count_nonzero(each.truth != UNSCORED))
    accuracy = {unit: 100 * right[unit] / scored[unit] for unit in sorted(events) if scored[unit]}
    truth = np.concatenate([each.truth for each in train])
    return {
        "cv_accuracy": np.average(list(accuracy.values()), weights=[events[u] for u in accuracy]),
        "cv_auc": eer_and_auc(np.concatenate(scores), truth)[1],
        "speakers": [
            {
                "speaker": unit,
                "confirmations": events[unit],
                "frames": scored[unit],
                "accuracy": value,
            }
            for unit, value in accuracy.items()
        ],
    }


def _vote_rules(train: Sequence[Segmented], scores: Sequence[Floats]) -> VoteRules:
    """The share of votes with the best out-of-fold F1 over segments."""
    peaks = []
    for each, own in zip(train, scores, strict=True):
        votes = np.rint(_VOTE(own) * VOTE_FRAMES)
        peaks += [votes[span].max() for span in each.spans]
    holds = np.array([held for each in train for held in each.holds])
    needed = max(
        range(VOTE_FRAMES, 0, -1), key=lambda n: segment_scores(holds, np.array(peaks) >= n)["f1"]
    )
    return VoteRules(needed / VOTE_FRAMES)
