"""From labelled corpora to a detector and its cross-validated scores."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from nonlex.audio import decode
from nonlex.corpora.corpus import Corpus, CorpusOptions, Recording
from nonlex.corpora.read import read_corpus
from nonlex.detection.detector import Detector, load
from nonlex.errors import NonlexError
from nonlex.evaluation.agreement import agreements
from nonlex.evaluation.frames import eer_and_auc
from nonlex.features.grid import HOP_S
from nonlex.features.sets import SETS
from nonlex.features.tracks import TrackSettings, with_defaults
from nonlex.training import adapt
from nonlex.training.examples import Example, groups_with
from nonlex.training.families import FAMILIES
from nonlex.training.fit import validate_label
from nonlex.training.pieces import pieces
from nonlex.training.store import Store
from nonlex.training.tuning import PROMPT
from nonlex.training.validation import (
    N_FOLDS,
    CrossValidation,
    Fitted,
    Outcome,
    TooFewEvents,
    event_folds,
)
from nonlex.wording import counted

Folder = str | os.PathLike[str]
# Called with a step's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]

NETWORK = "network"
FAMILY_NAMES = (NETWORK, *FAMILIES)
_LONGEST_PIECE_S = 300
_PIECES_APART = 24
_DEFAULT_OPTIONS = CorpusOptions()


def _learnable(
    recordings: Sequence[tuple[Recording, tuple[str, ...]]], notes: list[str]
) -> list[str]:
    counts = Counter(e.label for recording, _ in recordings for e in recording.events)
    labels = sorted({label for _, own in recordings for label in own})
    notes += [
        f"Left out '{label}': it has {counted(counts[label], 'event')}, "
        f"and training needs {N_FOLDS}."
        for label in labels
        if counts[label] < N_FOLDS
    ]
    return [label for label in labels if counts[label] >= N_FOLDS]


def _divided(examples: Sequence[Example], labels: list[str], notes: list[str]) -> list[Example]:
    """Tuning inside the folds takes three groups. With fewer, stretches of time stand in."""
    scarce = [label for label in labels if groups_with(examples, label) < 3]
    length_s = float(_LONGEST_PIECE_S)
    if scarce:
        total_s = sum(example.n_frames for example in examples) * HOP_S
        length_s = float(np.clip(total_s / _PIECES_APART, 2, 60))
        notes.append(
            f"'{scarce[0]}' occurs in fewer than three groups, speakers or recordings, so the "
            "folds are stretches of time. The scores hold for these speakers only."
        )
    return [piece for e in examples for piece in pieces(e, length_s, apart=bool(scarce))]


def _network_validation(
    examples: Sequence[Example],
    labels: Sequence[str],
    start: Detector | None,
    seed: int,
    progress: Progress,
) -> CrossValidation:
    fold_of = event_folds(examples, labels, seed)
    minutes = sum(example.n_frames for example in examples) * HOP_S / 60
    schedule = adapt.schedule_for(minutes, labels, start)
    weights = adapt.weights_of(start, labels) if start else []
    learner = adapt.network_learner(examples, fold_of, labels, schedule, seed, weights)
    done = count()

    def learn(without: frozenset[int]) -> Fitted:
        # One fit on everything, one without each fold, and one without each pair of folds.
        progress("Fitting", next(done), 1 + N_FOLDS * (N_FOLDS + 1) // 2)
        return learner(without)

    proven = {h.label: h for h in start.heads} if start and adapt.knows(start, labels) else {}
    return CrossValidation(examples, fold_of, learn, replace(PROMPT, proven=proven))


def _scores(label: str, outcomes: Sequence[Outcome], seed: int) -> dict[str, Any]:
    pairs = [(outcome.example.recording, outcome.events) for outcome in outcomes]
    truth = np.concatenate([outcome.example.truth(label) for outcome in outcomes])
    eer, auc = eer_and_auc(np.concatenate([outcome.scores for outcome in outcomes]), truth)
    row = {"events": sum(len(o.example.events(label)) for o in outcomes), "eer": eer, "auc": auc}
    for result in agreements(pairs, [label], seed):
        low, high = result.intervals["f1"]
        counts = result.counts
        scores = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
        scores |= {"f1_low": low, "f1_high": high}
        row |= {f"{result.measure}_{name}": value for name, value in scores.items()}
    return {"label": label, **row}


def _starting_point(settings: TrackSettings) -> Detector | None:
    """The bundled network, unless the settings ask for other frames than it was fitted to."""
    default = load("default")
    own, wanted = default.settings["encoder"], with_defaults(["encoder"], settings)["encoder"]
    return default if all(own[k] == wanted[k] for k in ("model", "revision", "layers")) else None


def train(
    corpora: Folder | Corpus | Iterable[Folder | Corpus],
    *,
    family: str = NETWORK,
    options: CorpusOptions = _DEFAULT_OPTIONS,
    settings: TrackSettings | None = None,
    seed: int = 0,
    progress: Progress = lambda step, done, total: None,
) -> Detector:
    """Fit a detector to one or more corpora, each of which annotates its own labels.

    The default family carries on from the bundled `default` model. `options` say how to read the
    folders, and `settings` are the tracks', as in `{"encoder": {"model": "openai/whisper-base"}}`.
    The result's `training["scores"]` holds each label's cross-validated scores, and
    `training["notes"]` whatever was left out or limits them.
    """
    if family not in FAMILY_NAMES:
        raise NonlexError(f"There is no family '{family}'. Choose from {', '.join(FAMILY_NAMES)}.")
    if seed < 0:
        raise NonlexError("The seed cannot be negative.")
    given = [corpora] if isinstance(corpora, str | os.PathLike | Corpus) else corpora
    read = [c if isinstance(c, Corpus) else read_corpus(Path(c), options) for c in given]
    notes = [note for corpus in read for note in corpus.notes]
    recordings = [(r, c.labels) for c in read for r in c.recordings if r.partition != "test"]
    if spared := sum(len(corpus.recordings) for corpus in read) - len(recordings):
        notes.append(f"Left out the test partition: {spared} of the recordings.")
    labels = _learnable(recordings, notes)
    if not labels:
        raise NonlexError(" ".join([*notes, "No label has enough events to learn. Label more."]))
    features = adapt.FEATURES if family == NETWORK else FAMILIES[family].features
    tracks = with_defaults(SETS[features].tracks, settings or {})
    heads, scores = [], []
    with tempfile.TemporaryFile() as file:
        store, whole = Store(file, tracks), []
        for done, (recording, own) in enumerate(recordings):
            progress("Reading audio", done, len(recordings))
            blocks = partial(decode.blocks, recording.path, recording.channel)
            whole.append(store.example(recording, own, blocks, tracks))
        examples = _divided(whole, labels, notes)
        shared = None
        if family == NETWORK:
            shared = _network_validation(examples, labels, _starting_point(tracks), seed, progress)
        for done, label in enumerate(labels):
            try:
                if groups_with(examples, label) < 3:
                    raise TooFewEvents(f"The events of '{label}' lie too close together.")
                if not shared:
                    progress("Fitting", done, len(labels))
                validation = shared or validate_label(examples, family, label, seed)
                outcomes = list(validation.outcomes(label, validation.examples))
                heads.append(validation.head(label))
                scores.append(_scores(label, outcomes, seed))
            except TooFewEvents as error:
                notes.append(f"Left out '{label}'. {error}")
        if not heads:
            raise NonlexError(" ".join([*notes, "No label is left to learn."]))
        network = shared.fitted(frozenset()).network if shared else ()
    if "encoder" in tracks:
        # A folder of this machine would mean nothing where the model goes next.
        tracks["encoder"] |= {"folder": None, "network": network}
    training = {
        "family": family,
        "seed": seed,
        "corpora": [corpus.name for corpus in read],
        "synthetic": any(corpus.synthetic for corpus in read),
        "recordings": len(recordings),
        "frames": sum(example.n_frames for example in examples),
        "scores": scores,
        "notes": notes,
    }
    return Detector(features, tuple(heads), tracks, training)
