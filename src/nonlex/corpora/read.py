"""Reading a corpus folder, in either of its forms."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nonlex.annotations.document import refuse
from nonlex.annotations.events import IGNORE, in_order
from nonlex.annotations.labelling import Labeller, folded
from nonlex.corpora import checks
from nonlex.corpora.corpus import (
    EVENTS_FILE,
    RECORDINGS_FILE,
    SYNTHETIC_MARKER,
    Corpus,
    CorpusOptions,
    Recording,
)
from nonlex.corpora.draft import Draft
from nonlex.corpora.folder import find_recordings, name_speaker, read_annotation_files
from nonlex.corpora.speakers import SpeakerRule
from nonlex.corpora.tables import find_table, read_recordings
from nonlex.errors import NonlexError

MAX_LABELS = 50
_DEFAULTS = CorpusOptions()


@dataclass(frozen=True)
class Inspection:
    """As much of a corpus as could be read. `durations` is by recording, in seconds."""

    corpus: Corpus
    durations: dict[str, float]
    unmapped: Counter[str]
    problems: list[str]


def read_corpus(
    folder: str | Path, options: CorpusOptions = _DEFAULTS, *, probe_audio: bool = True
) -> Corpus:
    """A corpus with no problems: recordings sorted by name, with absolute paths.

    Without `probe_audio` no audio is opened, so times are not checked against durations.
    """
    inspection = inspect_corpus(folder, options, probe_audio=probe_audio)
    refuse(inspection.problems, "`nonlex corpus` lists them all.")
    return inspection.corpus


def inspect_corpus(
    folder: str | Path, options: CorpusOptions = _DEFAULTS, *, probe_audio: bool = True
) -> Inspection:
    """Read a corpus and collect every problem, instead of stopping at the first."""
    # Links stay as they are: the user's name for a linked folder is the corpus's name.
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    draft = draft_corpus(folder, options)
    missing = checks.check_files(folder, draft)
    checks.check_partitions(draft)
    durations = checks.check_audio(draft, missing) if probe_audio else {}
    corpus = finish(folder, draft)
    if len(corpus.labels) > MAX_LABELS and not options.labels:
        draft.problems.append(
            f"{folder} has {len(corpus.labels)} different labels, which looks like a transcript. "
            "Choose tiers, give spellings such as filler=uh,um, or list the labels."
        )
    return Inspection(corpus, durations, draft.labeller.unmapped, draft.problems)


def draft_corpus(folder: Path, options: CorpusOptions) -> Draft:
    """Read the tables and annotation files. Listed audio need not exist."""
    if not folder.is_dir():
        raise NonlexError(f"{folder} is not a folder. Name the folder that holds the corpus.")
    labeller = Labeller(options.tiers, options.spellings, options.labels)
    draft = Draft(labeller, SpeakerRule(options.speaker_from))
    listing, events = find_table(folder, RECORDINGS_FILE), find_table(folder, EVENTS_FILE)
    if listing:
        read_recordings(listing, draft)
    else:
        find_recordings(folder, draft)
    if not draft.recordings and not draft.problems:
        raise NonlexError(
            f"{folder} has no recordings. A corpus holds audio files, or lists them in "
            f"{RECORDINGS_FILE}."
        )
    documents = {}
    if events is None:
        documents = read_annotation_files(folder, draft)
        if not draft.recordings and not draft.problems:
            raise NonlexError(
                f"{folder} has no annotations. Add {EVENTS_FILE}, or give each audio file an "
                "annotation file of the same name, such as talk.TextGrid for talk.wav."
            )
    elif document := draft.document(events):
        draft.add_events(document)
    if options.speaker_from and not listing:
        for name in draft.recordings:
            name_speaker(draft, name, documents.get(name))
    _unify_spellings(draft)
    draft.problems += labeller.problems()
    return draft


def _unify_spellings(draft: Draft) -> None:
    """Taken for two people, "Ana" and "ana" could land on both sides of a split."""
    for column in ("speaker", "group"):
        first: dict[str, str] = {}
        typed = dict.fromkeys(getattr(recording, column) for recording in draft.recordings.values())
        usual = {who: first.setdefault(folded(who), who) for who in typed if who}
        if len(first) < len(usual):
            for name, recording in draft.recordings.items():
                changed: dict[str, Any] = {column: usual.get(getattr(recording, column))}
                draft.recordings[name] = replace(recording, **changed)


def finish(folder: Path, draft: Draft) -> Corpus:
    recordings = tuple(
        Recording(
            name,
            r.path,
            tuple(sorted((found[0] for found in draft.events.get(name, ())), key=in_order)),
            r.speaker,
            r.group,
            r.partition,
            r.channel,
        )
        for name, r in sorted(draft.recordings.items())
    )
    occurring = sorted({event.label for recording in recordings for event in recording.events})
    return Corpus(
        folder.name,
        recordings,
        tuple(label for label in draft.labeller.listed or occurring if label != IGNORE),
        synthetic=(folder / SYNTHETIC_MARKER).exists(),
        notes=(*draft.notes, *draft.labeller.notes()),
    )
