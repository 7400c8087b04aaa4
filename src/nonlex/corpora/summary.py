"""What a corpus holds, in figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nonlex.annotations.events import IGNORE
from nonlex.corpora.corpus import Recording
from nonlex.corpora.read import Inspection

_PARTITIONS = ("train", "dev", "test")


class Figures(NamedTuple):
    """One row of a summary, whose `kind` is corpus, label, speaker or unmapped.

    `seconds` is of audio, or of a label's events. The partition "all" is the whole corpus.
    """

    kind: str
    name: str
    partition: str
    recordings: int | None
    speakers: int | None
    events: int
    seconds: float | None


def summarise(inspection: Inspection) -> Iterator[Figures]:
    corpus = inspection.corpus
    parts = {name: [r for r in corpus.recordings if r.partition == name] for name in _PARTITIONS}
    parts = {name: part for name, part in parts.items() if part} | {"all": list(corpus.recordings)}

    def of_audio(kind: str, name: str, partition: str, part: Sequence[Recording]) -> Figures:
        events = sum(event.label != IGNORE for r in part for event in r.events)
        seconds = sum((inspection.durations.get(r.name, 0.0) for r in part), 0.0)
        return Figures(kind, name, partition, len(part), _speakers(part), events, seconds)

    for partition, part in parts.items():
        yield of_audio("corpus", corpus.name, partition, part)
    # One pass, as a transcript read by mistake has thousands of labels.
    found = defaultdict(list)
    for partition, part in parts.items():
        for recording in part:
            for event in recording.events:
                found[event.label, partition].append((recording, event.duration))
    for label in (*corpus.labels, *([IGNORE] if (IGNORE, "all") in found else [])):
        for partition in parts:
            own = found[label, partition]
            having = list({recording.name: recording for recording, _ in own}.values())
            seconds = sum((duration for _, duration in own), 0.0)
            yield Figures(
                "label", label, partition, len(having), _speakers(having), len(own), seconds
            )
    by_speaker = defaultdict(list)
    for recording in corpus.recordings:
        if recording.speaker:
            by_speaker[recording.speaker, recording.partition or "all"].append(recording)
    for (speaker, partition), part in sorted(by_speaker.items()):
        yield of_audio("speaker", speaker, partition, part)._replace(speakers=None)
    for spelling, count in inspection.unmapped.most_common():
        yield Figures("unmapped", spelling, "all", None, None, count, None)


def _speakers(recordings: Sequence[Recording]) -> int | None:
    return len({recording.speaker for recording in recordings if recording.speaker}) or None
