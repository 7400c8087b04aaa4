"""Choosing a feature set's best grid point, and scoring it offline and online (4.3)."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from nonlex.arrays import Floats
from nonlex.detection.detector import Detector, load
from nonlex.detection.head import Head
from nonlex.detection.scoring import score_tracks
from nonlex.features.cache import Cache
from nonlex.features.grid import boundary_s
from nonlex.features.sets import SETS
from nonlex.features.tracks import Tracks
from nonlex.models.svm import Svm
from nonlex.studies.brandt.segments import Segmented, segment_scores, segmented, split
from nonlex.studies.comparison import assess
from nonlex.studies.index import Index, unit_numbers
from nonlex.studies.jobs import Row, write_json


def _decisions(head: Head, each: Segmented, scores: Floats, tracks: Tracks) -> list[bool]:
    """What the live detector's own tracker says about each segment."""
    shares = head.probabilities(scores, tracks["audible"][:, 0])
    starts_s = {event.start for event in head.events(shares, tracks["vad"][:, 0])}
    return [boundary_s(span.start) in starts_s for span in each.spans]


def _test(
    detector: Detector, index: Index, cache: Cache, test: Sequence[Segmented], seed: int
) -> tuple[Row, Row]:
    features, (head,) = SETS[detector.features], detector.heads
    pieces, decided = [], []
    for each in test:
        tracks = index.tracks(each.recording, cache, (*features.tracks, "vad", "audible"))
        pieces.append(score_tracks(features, [head.classifier], tracks, len(each.truth))[:, 0])
        decided += _decisions(head, each, pieces[-1], tracks)
    scores, truth = np.concatenate(pieces), np.concatenate([each.truth for each in test])
    recordings = [each.recording for each in test]
    offline = assess(
        scores, truth, unit_numbers(recordings).repeat(index.lengths(recordings)), seed
    )
    offline["dimensions"] = cast(Svm, head.classifier).vectors.shape[1]
    if not np.isfinite(offline["auc"]):
        return offline, {"note": offline["note"]}
    for name, value in (("tpr", 1), ("fpr", 0)):
        offline[name] = 100 * float(np.mean(scores[truth == value] > 0))
    holds = np.array([held for each in test for held in each.holds])
    online: Row = {
        "votes": head.rules.onset,
        "segments": len(holds),
        "confirmations": int(holds.sum()),
    }
    online |= segment_scores(holds, np.array(decided))
    return offline, online | {"accuracy_of_no": 1 - float(holds.mean())}


def summarise(
    index: Index,
    cache: Cache,
    points: Sequence[str],
    output: str,
    *,
    select_by: str,
    labelling: str,
    test_share: float,
    seed: int,
) -> None:
    """Write the rows of one feature set, whose model files for both test sets are `points`."""
    grids: dict[int, dict[str, Row]] = defaultdict(dict)
    for path in points:
        training = dict(load(Path(path)).training)
        grids[training["test_set"]][path] = training
    result: dict[str, list[Row]] = defaultdict(list)
    for test_set, grid in grids.items():
        path = max(grid, key=lambda path: grid[path].get(select_by, 0))
        best, detector = grid[path], load(Path(path))
        result["grid"] += [
            row | {"selected": row is best and bool(detector.heads)} for row in grid.values()
        ]
        about = {"features": detector.features, "test_set": test_set}
        offline = online = {"note": best.get("note")}
        if detector.heads:
            recordings = split(index, test_set, test_share, seed)[1]
            test = [segmented(index, cache, recording, labelling) for recording in recordings]
            offline, online = _test(detector, index, cache, test, seed)
            accuracies = [row["cv_accuracy"] for row in grid.values()]
            offline |= {"cv_low": min(accuracies), "cv_high": max(accuracies)}
            offline |= {name: best[name] for name in ("c", "epsilon", "gamma")}
            result["speakers"] += [about | row for row in best["speakers"]]
            result["models"].append(about | {"path": str(path), "score": best[select_by]})
        result["evaluation"].append(about | offline)
        result["online"].append(about | online)
    write_json(output, result)
