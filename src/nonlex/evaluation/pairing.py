"""Reading a reference and predictions, and finding which belong together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from nonlex.annotations.document import Document, listed, refuse
from nonlex.annotations.events import IGNORE, Event
from nonlex.annotations.formats import BY_SUFFIX, read_document
from nonlex.annotations.labelling import Labeller
from nonlex.annotations.pairing import NameIndex
from nonlex.audio.find import AUDIO_SUFFIXES, files_under
from nonlex.corpora.corpus import EVENTS_FILE, RECORDINGS_FILE, CorpusOptions, Recording
from nonlex.corpora.folder import LOOSE_SUFFIXES, file_name
from nonlex.corpora.read import draft_corpus, finish
from nonlex.corpora.speakers import SpeakerRule
from nonlex.corpora.tables import find_table
from nonlex.errors import NonlexError

_ByChannel = dict[int | None, list[Event]]


@dataclass
class Pairing:
    """Each reference recording with its predicted events. `notes` say what was left out."""

    pairs: list[tuple[Recording, list[Event]]]
    labels: tuple[str, ...]
    notes: list[str]


@dataclass
class _Side:
    """Unless it is `complete`, a side lists only the recordings that have events.

    A side is `nameless` if its one recording is merely called after its file.
    """

    events: dict[str, _ByChannel] = field(default_factory=dict)
    recordings: dict[str, Recording] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    complete: bool = True
    nameless: bool = False


def pair_up(
    reference: Path, predicted: Path, options: CorpusOptions, partition: str | None = None
) -> Pairing:
    """Both are annotation files or folders of them. The reference may be a corpus."""
    truth = _read_reference(reference, options)
    guess = _read_side(predicted, replace(options, speaker_from=None), tiers_optional=True)
    found, unknown = _assign(truth, guess)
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
            truth.recordings[name] = _with_speaker(name, reference, options)
    names = [n for n in sorted(truth.events) if partition in (None, truth.recordings[n].partition)]
    if partition and not names:
        raise NonlexError(
            f"{reference} has no recording in the partition {partition!r}. "
            f"Name partitions in {RECORDINGS_FILE}, or leave out --partition."
        )
    if guess.complete and (absent := [name for name in names if name not in found]):
        notes.append(f"Scored as all missed, as the predictions lack them: {listed(absent)}.")
    pairs = [
        pair
        for name in names
        for pair in _by_channel(truth.recordings[name], truth.events[name], found.get(name, {}))
    ]
    labels = Labeller(labels=options.labels).listed or sorted(_labels(truth))
    if unscored := sorted(_labels(guess) - set(labels)):
        notes.append(f"Not scored, as the reference does not annotate them: {listed(unscored)}.")
    if not labels:
        raise NonlexError(f"{reference} has no events. Name the annotated labels with --labels.")
    return Pairing(pairs, tuple(label for label in labels if label != IGNORE), notes)


def _labels(side: _Side) -> set[str]:
    return {e.label for own in side.events.values() for es in own.values() for e in es} - {IGNORE}


def _assign(truth: _Side, guess: _Side) -> tuple[dict[str, _ByChannel], list[str]]:
    """Predictions by the reference's names, and the predicted names that it does not know.

    `detect` names a recording after its audio file, which a corpus need not do.
    """
    if len(truth.events) == len(guess.events) == 1 and (truth.nameless or guess.nameless):
        (wanted,), (given,) = truth.events, guess.events
        if not NameIndex([wanted]).find(given):
            guess.notes.append(f"{given!r} is taken to be the reference's {wanted!r}.")
        return dict(zip(truth.events, guess.events.values(), strict=True)), []
    sharing = defaultdict(list)
    for name, recording in truth.recordings.items():
        if recording.path.suffix.lower() in AUDIO_SUFFIXES:
            sharing[recording.path.as_posix()].append(name)
    by_name, by_audio = NameIndex(truth.events), NameIndex(sharing)
    found: dict[str, _ByChannel] = {}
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
            channel = truth.recordings[target].channel
            found[target] = {
                c: es for c, es in events.items() if channel is None or c in (None, channel)
            }
    return found, unknown


def _by_channel(
    recording: Recording, truth: _ByChannel, guess: _ByChannel
) -> Iterator[tuple[Recording, list[Event]]]:
    """Channels are scored apart only where both sides tell them apart."""
    if truth and guess and None not in truth and None not in guess:
        for channel in {**truth, **guess}:
            yield replace(recording, events=tuple(truth.get(channel, ()))), guess.get(channel, [])
    else:
        wanted, found = ([e for es in side.values() for e in es] for side in (truth, guess))
        yield replace(recording, events=tuple(wanted)), found


def _read_reference(path: Path, options: CorpusOptions) -> _Side:
    is_corpus = path.is_dir() and (
        find_table(path, RECORDINGS_FILE) or any(files_under(path, AUDIO_SUFFIXES))
    )
    if not is_corpus:
        return _read_side(path, options, tiers_optional=False)
    draft = draft_corpus(path, options)
    refuse(draft.problems)
    corpus = finish(path, draft)
    return _Side(
        {recording.name: {None: list(recording.events)} for recording in corpus.recordings},
        {recording.name: recording for recording in corpus.recordings},
        list(corpus.notes),
    )


def _read_side(path: Path, options: CorpusOptions, *, tiers_optional: bool) -> _Side:
    """With `tiers_optional`, files without the chosen tiers are read whole: `detect` wrote them."""
    side = _Side()
    documents = [read_document(file) for file in _files(path, side)]
    labeller = Labeller(options.tiers, options.spellings, options.labels)
    if tiers_optional and not any(labeller.picks(t) for d in documents for t in d.tiers or ()):
        labeller = Labeller((), options.spellings, options.labels)
    for document in documents:
        own = file_name(document.path, path if path.is_dir() else path.parent)
        names = [*document.durations, *(entry.recording for entry in document.entries)]
        if not names and len(documents) > 1:
            names = [own]
        for name in dict.fromkeys(name or own for name in names):
            if name in side.events:
                other = side.recordings[name].path
                raise NonlexError(f"{other} and {document.path} both have {name!r}. Keep one.")
            side.events[name] = {}
            side.recordings[name] = _with_speaker(name, document.path, options, labeller, document)
        for entry, event in labeller.events(document):
            side.events[entry.recording or own].setdefault(entry.channel, []).append(event)
    refuse([problem for document in documents for problem in document.problems])
    refuse([] if tiers_optional else labeller.problems())
    side.notes += labeller.notes()
    side.complete = len(documents) > 1 or bool(documents[0].durations)
    side.nameless = not path.is_dir() and None in documents[0].durations
    return side


def _files(path: Path, side: _Side) -> list[Path]:
    if not path.is_dir():
        return [path]
    if events := find_table(path, EVENTS_FILE):
        return [events]
    files = list(files_under(path, BY_SUFFIX))
    if not files:
        raise NonlexError(f"{path} holds no annotation files ({', '.join(BY_SUFFIX)}).")
    loose = [file for file in files if file.suffix.lower() in LOOSE_SUFFIXES]
    if 0 < len(loose) < len(files):
        side.notes.append(f"Left out, beside other formats: {listed([f.name for f in loose])}.")
        return [file for file in files if file.suffix.lower() not in LOOSE_SUFFIXES]
    return files


def _with_speaker(
    name: str,
    file: Path,
    options: CorpusOptions,
    labeller: Labeller | None = None,
    document: Document | None = None,
) -> Recording:
    tiers = labeller.chosen(document) if labeller and document else {}
    try:
        speaker = SpeakerRule(options.speaker_from).speaker(name, file.absolute(), tiers=tiers)
    except ValueError as error:
        raise NonlexError(f"{file}: {error}") from error
    return Recording(name, file, speaker=speaker)
