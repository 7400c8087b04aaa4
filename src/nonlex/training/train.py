"""From corpora and checked lists on disk to a detector, and to new scores for pending events."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from nonlex.annotations.events import Annotation
from nonlex.corpora.corpus import Corpus, CorpusOptions, Recording
from nonlex.corpora.read import read_corpus
from nonlex.detection.detector import Detector, load
from nonlex.errors import NonlexError
from nonlex.features.cache import AudioFile, Cache
from nonlex.features.grid import frames_within
from nonlex.features.sets import SETS
from nonlex.features.tracks import Tracks, TrackSettings
from nonlex.models.families import family_named
from nonlex.training.examples import Example
from nonlex.training.fit import Progress, fit_detector

Folder = str | os.PathLike[str]
# Gives a recording, with the labels that its corpus annotates, as an example.
_Reader = Callable[[Recording, tuple[str, ...]], Example]
_DEFAULT_OPTIONS = CorpusOptions()


def _silent(step: str, done: int, total: int) -> None:
    pass


@contextmanager
def _reader(family: str, settings: TrackSettings, folder: Path | None) -> Iterator[_Reader]:
    """A reader that keeps tracks in the cache at `folder`, or in a temporary one."""
    bundled, needed = load("default"), SETS[family_named(family).features].tracks
    with nullcontext(folder) if folder else tempfile.TemporaryDirectory(prefix="nonlex-") as place:
        cache = Cache(Path(place), {**settings, **bundled.settings}, bundled.network)
        audio_file = lru_cache(None)(AudioFile.of)

        # The stretches of one recording follow each other, and each asks for the whole track.
        @lru_cache(maxsize=2)
        def loaded(audio: AudioFile, names: tuple[str, ...]) -> Tracks:
            return cache.tracks(audio, names)

        def read(recording: Recording, labels: tuple[str, ...]) -> Example:
            audio = audio_file(recording.path, recording.channel)
            compared = bundled.tracks if set(labels) & set(bundled.all_labels) else ()
            tracks = cache.tracks(audio, dict.fromkeys(("audible", *needed, *compared)))
            n_frames = len(tracks["audible"])
            return Example(
                recording, labels, n_frames, lambda names: loaded(audio, (*names,)), audio.digest
            )

        yield read


def _trained(
    corpora: Sequence[Corpus],
    read: _Reader,
    family: str,
    settings: TrackSettings,
    seed: int,
    keep_bundled: bool,
    progress: Progress,
) -> Detector:
    notes = [note for corpus in corpora for note in corpus.notes]
    recordings = [(r, c.labels) for c in corpora for r in c.recordings if r.partition != "test"]
    if spared := sum(len(corpus.recordings) for corpus in corpora) - len(recordings):
        notes.append(f"Left out the test partition: {spared} of the recordings.")
    labels = sorted({label for _, own in recordings for label in own})
    examples = []
    for done, (recording, own) in enumerate(recordings if labels else ()):
        progress("Reading audio", done, len(recordings))
        examples.append(read(recording, own))
    keep = (*load("default").labels, *labels) if keep_bundled else labels
    detector = fit_detector(examples, family, labels, settings, seed, keep=keep, progress=progress)
    notes += detector.training["notes"]
    if not detector.training["scores"]:
        raise NonlexError(" ".join([*notes, "No label has enough events to learn. Label more."]))
    origin = {
        "corpora": [corpus.name for corpus in corpora],
        "synthetic": any(corpus.synthetic for corpus in corpora),
        "notes": notes,
    }
    return replace(detector, training={**detector.training, **origin})


def train(
    corpora: Folder | Corpus | Iterable[Folder | Corpus],
    *,
    family: str = "network",
    options: CorpusOptions = _DEFAULT_OPTIONS,
    settings: TrackSettings | None = None,
    seed: int = 0,
    progress: Progress = _silent,
) -> Detector:
    """A detector fitted to corpus folders or checked lists, each annotating its own labels.

    The default family carries on from the bundled model, and keeps its other labels unless
    `options.labels` names the wanted ones. `options` say how to read the annotations. `settings`
    are the tracks'; `{"encoder": {"model": "openai/whisper-base"}}` means heads on that encoder.
    The result's `training["scores"]` holds each label's cross-validated scores, and
    `training["notes"]` whatever was left out or limits them.
    """
    settings = settings or {}
    if family_named(family).adapts and "encoder" in settings:
        family = "encoder"
    if seed < 0:
        raise NonlexError("The seed cannot be negative.")
    given = [corpora] if isinstance(corpora, str | os.PathLike | Corpus) else corpora
    read = [c if isinstance(c, Corpus) else read_corpus(Path(c), options) for c in given]
    with _reader(family, settings, None) as reader:
        detector = _trained(read, reader, family, settings, seed, not options.labels, progress)
    if "encoder" in detector.settings:
        # A folder of this machine would mean nothing where the model goes next.
        portable = {**detector.settings["encoder"], "folder": None}
        return replace(detector, settings={**detector.settings, "encoder": portable})
    return detector


def _verdict(scores: Mapping[str, Any]) -> str:
    new, old = scores["overlap_f1"], scores["bundled_overlap_f1"]
    told = f"{scores['label']}: F1 {new:.2f} on held-out decisions"
    if old is None:
        return f"{told}."
    stays = ", which stays" if scores["model"] == "bundled" else ""
    return f"{told}, and {old:.2f} with the bundled model{stays}."


def rescore(
    checked: Path,
    pending: Sequence[Annotation],
    *,
    cache: Path | None = None,
    progress: Progress = _silent,
) -> tuple[list[Annotation], list[str]]:
    """The pending events with the scores of a model trained on a checked list, and its verdicts.

    Each annotation needs its `audio`. An event's score is the peak probability inside it. A label
    that was not learnt, or whose bundled head stays, keeps its scores. `cache` is a folder that
    keeps the audio's tracks for the next call.
    """
    with _reader("network", {}, cache) as read:
        detector = _trained([read_corpus(checked)], read, "network", {}, 0, False, progress)
        scores = detector.training["scores"]
        learnt = {row["label"] for row in scores if row["model"] == "new"}
        rescored = []
        for done, annotation in enumerate(pending):
            progress("Scoring", done, len(pending))
            if annotation.audio is None:
                raise NonlexError(f"The events of {annotation.recording} have no audio.")
            events = list(annotation.events)
            if learnt & {event.label for event in events}:
                recording = Recording("", annotation.audio, channel=annotation.channel)
                probabilities, _ = detector.detect_tracks(
                    read(recording, ()).tracks(detector.tracks)
                )
                for index, event in enumerate(events):
                    if event.label in learnt:
                        own = probabilities[:, detector.labels.index(event.label)]
                        peak = own[frames_within(event.start, event.end)].max(initial=0)
                        events[index] = replace(event, score=float(peak))
            rescored.append(replace(annotation, events=events))
    return rescored, [*map(_verdict, scores), *detector.training["skipped"].values()]
