"""The page of `nonlex detect --format html`: a timeline, and the events to click and hear."""

import zlib
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, takewhile, zip_longest
from pathlib import Path

from nonlex.annotations.events import Annotation, Event, in_order
from nonlex.arrays import Floats
from nonlex.features.grid import boundary_s
from nonlex.pages.cards import Card, card, context, score_curve, with_audio
from nonlex.pages.page import render

# Together these keep the page under 25 MB.
MOST_LISTED = 10_000
MOST_CLIP_FRAMES = 180_000
_TIMELINE_STEPS = 30_000
_SAMPLE_BYTES = 1 << 20


def _by_confidence(lanes: Mapping[str, Sequence[Event]]) -> list[Event]:
    """The events, surest first. Labels take turns, so a frequent one cannot crowd out the rest."""
    ranked = [sorted(own, key=lambda event: -(event.score or 0)) for own in lanes.values()]
    return [event for event in chain.from_iterable(zip_longest(*ranked)) if event]


def _sample(audio: Path) -> tuple[int, int, int, int]:
    """A file's size, two offsets in its middle and the checksum between them, to know it again."""
    size = audio.stat().st_size
    start = max(0, size - _SAMPLE_BYTES) // 2
    with audio.open("rb") as file:
        file.seek(start)
        return size, start, start + _SAMPLE_BYTES, zlib.adler32(file.read(_SAMPLE_BYTES))


def recording_page(
    annotation: Annotation,
    probabilities: Floats,
    thresholds: Mapping[str, float],
    track: int | None = None,
) -> str:
    """The page's HTML. `probabilities` is (frames, labels), ordered as `annotation.labels`."""
    columns = dict(zip(annotation.labels, probabilities.T, strict=True))
    found = {label: [e for e in annotation.events if e.label == label] for label in columns}
    listed = _by_confidence(found)[:MOST_LISTED]
    spans = (context(event, len(probabilities)) for event in listed)
    totals = accumulate(span.stop - span.start for span in spans)
    n_cards = len(list(takewhile(lambda total: total <= MOST_CLIP_FRAMES, totals)))
    cards: list[Card] = [
        card(e, columns[e.label], thresholds[e.label], {"Detected": found[e.label]})
        for e in listed[:n_cards]
    ]
    if annotation.audio:
        cards = with_audio(cards, annotation.audio, annotation.channel, track)
    lanes = [
        {
            "label": label,
            "count": len(own),
            "total_s": sum(event.duration for event in own),
            "curve": score_curve(columns[label], thresholds[label], _TIMELINE_STEPS // len(found)),
            "events": [event for event in listed if event.label == label],
        }
        for label, own in found.items()
    ]
    values = {
        "annotation": annotation,
        "duration_s": annotation.duration_s or boundary_s(len(probabilities)),
        "sample": _sample(annotation.audio) if annotation.audio else (),
        "lanes": lanes,
        "events": sorted(listed, key=in_order),
        "cards": {each.event: each for each in cards},
    }
    return render("recording.html", values)
