"""Reading a corpus, and checking it against its audio."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from nonlex.annotations.document import PENDING, refuse
from nonlex.annotations.events import in_order
from nonlex.corpora.corpus import SYNTHETIC_MARKER, Corpus, CorpusOptions
from nonlex.corpora.draft import Draft
from nonlex.corpora.tables import moved_audio
from nonlex.errors import NonlexError
from nonlex.wording import readable

MAX_LABELS = 50
_DEFAULTS = CorpusOptions()
# Annotation tools round times, and decoders differ in how much padding they keep.
_END_SLACK_S = 0.5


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
    """The corpus in a folder or a checked list: recordings sorted by name, with absolute paths.

    Without `probe_audio` no audio is opened, so times are not checked against durations.
    """
    inspection = inspect_corpus(folder, options, probe_audio=probe_audio)
    refuse(inspection.problems, "`nonlex corpus` lists them all.")
    return inspection.corpus


def inspect_corpus(
    folder: str | Path, options: CorpusOptions = _DEFAULTS, *, probe_audio: bool = True
) -> Inspection:
    """A corpus with all its problems, where `read_corpus` would raise."""
    # Links stay as they are: the user's name for a linked folder is the corpus's name.
    source = Path(os.path.abspath(folder))  # noqa: PTH100
    draft = Draft(source, options)
    missing = _check_files(draft)
    _check_partitions(draft)
    durations = _check_audio(draft, missing) if probe_audio else {}
    recordings = tuple(
        replace(r, events=tuple(sorted((found[0] for found in draft.events[name]), key=in_order)))
        for name, r in sorted(draft.recordings.items())
    )
    corpus = Corpus(
        readable(source.name if source.is_dir() else source.stem),
        recordings,
        draft.labels,
        synthetic=(draft.folder / SYNTHETIC_MARKER).exists(),
        notes=(*draft.notes, *draft.labeller.notes()),
        files=(*draft.files, *(recording.path for recording in recordings)),
    )
    if len(corpus.labels) > MAX_LABELS and not options.labels:
        draft.problems.append(
            f"{source} has {len(corpus.labels)} different labels, which looks like a transcript. "
            "Choose tiers, give spellings such as filler=uh,um, or list the labels."
        )
    return Inspection(corpus, durations, draft.labeller.unmapped, draft.problems)


def _check_files(draft: Draft) -> set[str]:
    """Settle where each listed recording's audio is. Return the names of those that have none."""
    missing = set()
    for name, (place, written) in draft.rows.items():
        if name not in draft.recordings or draft.recordings[name].path.is_file():
            continue
        if found := moved_audio(draft.folder, written):
            draft.recordings[name] = replace(draft.recordings[name], path=found)
        else:
            missing.add(name)
            draft.problems.append(
                f"{place}: there is no file {written}. Give its path from {draft.folder}."
            )
    return missing


def _check_partitions(draft: Draft) -> None:
    """Scores flatter a detector that has heard the speaker, or the very audio, in training."""
    first: dict[tuple[str, str], str | None] = {}
    reported = set()
    for name, recording in draft.recordings.items():
        if recording.partition is None:
            continue
        audio = str(recording.path)
        if recording.channel is not None:
            audio += f", channel {recording.channel}"
        for kind, who in (
            ("speaker", recording.speaker),
            ("group", recording.group),
            ("audio", audio),
        ):
            if not who or (kind, who) in reported:
                continue
            if (other := first.setdefault((kind, who), recording.partition)) != recording.partition:
                reported.add((kind, who))
                draft.problems.append(
                    f"{draft.rows[name][0]}: {kind} {who!r} is in both {other} and "
                    f"{recording.partition}. Put all of its recordings in one partition."
                )


def _check_audio(draft: Draft, missing: set[str]) -> dict[str, float]:
    """Open each recording, compare its events with its length, and return the lengths."""
    from nonlex.audio.decode import probe

    durations = {}
    for name, recording in draft.recordings.items():
        if name in missing:
            continue
        try:
            info = probe(recording.path)
        except NonlexError as error:
            draft.problems.append(str(error))
            continue
        durations[name] = info.duration_s
        if (recording.channel or 0) >= info.channels:
            draft.problems.append(
                f"{draft.rows[name][0]}: there is no channel {recording.channel}. "
                f"The audio has {info.channels}, counted from 0."
            )
        # What nobody heard in a checked list runs to the end, wherever that is.
        draft.events[name] = [
            (replace(event, end=min(event.end, info.duration_s)), entry, file)
            if entry.status == PENDING
            else (event, entry, file)
            for event, entry, file in draft.events[name]
            if entry.status != PENDING or event.start < info.duration_s
        ]
        late = [
            found
            for found in draft.events[name]
            if found[0].end > info.duration_s + _END_SLACK_S or found[0].start >= info.duration_s
        ]
        if late:
            event, entry, file = late[0]
            others = f", as do {len(late) - 1} more" if len(late) > 1 else ""
            remedy = (
                "Are the times in milliseconds? Give seconds."
                if event.end > 10 * info.duration_s
                else "Correct the time, or check that this is the right audio."
            )
            draft.problems.append(
                f"{file}, {entry.place}: the event ends at {event.end:g} s, after the end of "
                f"{name!r} at {info.duration_s:.2f} s{others}. {remedy}"
            )
    return durations
