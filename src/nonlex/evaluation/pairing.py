"""Reading a reference and predictions, and finding which belong together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nonlex.annotations.document import listed, refuse
from nonlex.annotations.events import IGNORE, Event
from nonlex.annotations.labelling import Labeller
from nonlex.annotations.pairing import (
    RECORDINGS_FILE,
    ByChannel,
    EventSet,
    NameIndex,
    find_table,
    read_event_set,
)
from nonlex.audio.find import AUDIO_SUFFIXES, files_under
from nonlex.corpora.corpus import CorpusOptions, Recording, SpeakerRule
from nonlex.corpora.draft import Draft
from nonlex.errors import NonlexError


@dataclass
class Pairing:
    """Each reference recording with its predicted events. `notes` say what was left out."""

    pairs: list[tuple[Recording, list[Event]]]
    labels: tuple[str, ...]
    notes: list[str]


def pair_up(
    reference: Path, predicted: Path, options: CorpusOptions, partition: str | None = None
) -> Pairing:
    """The pairing of two annotation files or folders. The reference may be a corpus."""
    truth, recordings = _read_reference(reference, options)
    labeller = Labeller(options.tiers, options.spellings, options.labels)
    guess = read_event_set(predicted, labeller, tiers_optional=True)
    found, unknown = _assign(truth, recordings, guess)
    notes = [f"Reference: {note}" for note in truth.notes]
    notes += [f"Predictions: {note}" for note in guess.notes]
    if guess.events and truth.events and not found:
        raise NonlexError(
            f"No recording is in both. {reference} has {listed(list(truth.events))}; "
            f"{predicted} has {listed(list(guess.events))}. Give them the same names."
        )
    if unknown and truth.complete:
        notes.append(f"Not scored, as the reference lacks them: {listed(unknown)}.")
    elif unknown:
        notes.append(
            f"Scored as having no events, as the reference lacks them: {listed(unknown)}. "
            "Give a corpus folder to say which recordings are annotated."
        )
        for name in unknown:
            truth.events[name], found[name] = {}, guess.events[name]
            recordings[name] = _with_speaker(name, reference, options, {})
    names = [n for n in sorted(truth.events) if partition in (None, recordings[n].partition)]
    if partition and not names:
        raise NonlexError(
            f"{reference} has no recording in the partition {partition!r}. "
            f"Name partitions in {RECORDINGS_FILE}, or leave out --partition."
        )
    if guess.complete and (absent := [name for name in names if name not in found]):
        notes.append(f"Scored as all missed, as the predictions lack them: {listed(absent)}.")
    pooled: list[str] = []
    pairs = [
        pair
        for name in names
        for pair in _by_channel(recordings[name], truth.events[name], found.get(name, {}), pooled)
    ]
    if pooled:
        notes.append(f"Scored as a mix, as the predictions name no channel: {listed(pooled)}.")
    labels = labeller.listed or sorted(_labels(truth) | truth.rejected)
    if unscored := sorted(_labels(guess) - set(labels)):
        notes.append(f"Not scored, as the reference does not annotate them: {listed(unscored)}.")
    if not labels:
        raise NonlexError(f"{reference} has no events. Name the annotated labels with --labels.")
    return Pairing(pairs, tuple(label for label in labels if label != IGNORE), notes)


def _labels(side: EventSet) -> set[str]:
    return {e.label for own in side.events.values() for es in own.values() for e in es} - {IGNORE}


def _assign(
    truth: EventSet, recordings: dict[str, Recording], guess: EventSet
) -> tuple[dict[str, ByChannel], list[str]]:
    """Predictions by the reference's names, and the predicted names that it does not know.

    `detect` names a recording after its audio file, which a corpus need not do.
    """
    if len(truth.events) == len(guess.events) == 1 and (truth.nameless or guess.nameless):
        (wanted,), (given,) = truth.events, guess.events
        if not NameIndex([wanted]).find(given):
            guess.notes.append(f"{given!r} is taken to be the reference's {wanted!r}.")
        return dict(zip(truth.events, guess.events.values(), strict=True)), []
    sharing = defaultdict(list)
    for name, recording in recordings.items():
        if recording.path.suffix.lower() in AUDIO_SUFFIXES:
            sharing[recording.path.as_posix()].append(name)
    by_name, by_audio = NameIndex(truth.events), NameIndex(sharing)
    found: dict[str, ByChannel] = {}
    unknown = []
    for name, events in guess.events.items():
        own = by_name.find(name)
        targets = [own] if own else sharing.get(by_audio.find(name) or "", [])
        if not targets and (ambiguous := by_name.alike(name) or by_audio.alike(name)):
            raise NonlexError(
                f"The predictions' {name!r} could be {listed(ambiguous)}. Give it the full name."
            )
        if not targets:
            unknown.append(name)
        for target in targets:
            if target in found:
                raise NonlexError(f"The predictions have {target!r} under two names. Keep one.")
            channel = recordings[target].channel
            found[target] = {
                c: es for c, es in events.items() if channel is None or c in (None, channel)
            }
    return found, unknown


def _by_channel(
    recording: Recording, truth: ByChannel, guess: ByChannel, pooled: list[str]
) -> Iterator[tuple[Recording, list[Event]]]:
    """Channels are scored apart where both sides tell them apart, and otherwise `pooled`."""
    named = [side.keys() - {None} for side in (truth, guess)]
    if recording.channel is not None or not all(named):
        wanted, found = ([e for es in side.values() for e in es] for side in (truth, guess))
        pooled += [recording.name] if named[0] and found and recording.channel is None else []
        yield replace(recording, events=tuple(wanted)), found
        return
    if any(event.label != IGNORE for side in (truth, guess) for event in side.get(None, ())):
        raise NonlexError(
            f"Some events of {recording.name!r} have a channel and others have none. "
            "Give one to all, or to none."
        )
    for channel in named[0] | named[1]:
        wanted = [*truth.get(channel, ()), *truth.get(None, ())]
        yield replace(recording, events=tuple(wanted)), guess.get(channel, [])


def _read_reference(path: Path, options: CorpusOptions) -> tuple[EventSet, dict[str, Recording]]:
    if path.is_dir() and (
        find_table(path, RECORDINGS_FILE) or any(files_under(path, AUDIO_SUFFIXES))
    ):
        draft = Draft(path, options)
        refuse(draft.problems)
        truth = EventSet(notes=[*draft.notes, *draft.labeller.notes()], rejected=draft.rejected)
        for name in draft.recordings:
            truth.events[name] = {}
            for event, entry, _ in draft.events[name]:
                truth.events[name].setdefault(entry.channel, []).append(event)
        return truth, draft.recordings
    labeller = Labeller(options.tiers, options.spellings, options.labels)
    truth = read_event_set(path, labeller, reference=True)
    return truth, {
        name: _with_speaker(name, d.audio.get(name, d.path), options, labeller.chosen(d))
        for name, d in truth.documents.items()
    }


def _with_speaker(
    name: str, file: Path, options: CorpusOptions, tiers: dict[str, str | None]
) -> Recording:
    try:
        speaker = SpeakerRule(options.speaker_from).speaker(name, file.absolute(), tiers=tiers)
    except ValueError as error:
        raise NonlexError(f"{file}: {error}") from error
    return Recording(name, file, speaker=speaker)
