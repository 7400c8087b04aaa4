"""The page of `nonlex detect --format html`: a timeline, and the events to click and hear."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, takewhile, zip_longest

from nonlex.annotations.events import Annotation, Event, in_order
from nonlex.arrays import Floats
from nonlex.features.grid import boundary_s
from nonlex.pages.cards import Card, card, context, outline, with_audio
from nonlex.pages.page import render

# Together these keep the page under 25 MB.
MOST_LISTED = 10_000
MOST_CLIP_FRAMES = 180_000
_TIMELINE_STEPS = 30_000


def _by_confidence(lanes: Mapping[str, Sequence[Event]]) -> list[Event]:
    """The labels take turns, so that a frequent one cannot crowd out the others."""
    ranked = [sorted(own, key=lambda event: -(event.score or 0)) for own in lanes.values()]
    return [event for event in chain.from_iterable(zip_longest(*ranked)) if event]


def recording_page(
    annotation: Annotation, probabilities: Floats, thresholds: Mapping[str, float]
) -> str:
    """`probabilities` is (frames, labels) on the 10 ms grid, ordered as `annotation.labels`."""
    columns = dict(zip(annotation.labels, probabilities.T, strict=True))
    found = {label: [e for e in annotation.events if e.label == label] for label in columns}
    listed = _by_confidence(found)[:MOST_LISTED]
    spans = (context(event, len(probabilities)) for event in listed)
    totals = accumulate(span.stop - span.start for span in spans)
    affordable = len(list(takewhile(lambda total: total <= MOST_CLIP_FRAMES, totals)))
    cards: list[Card] = [
        card(e, columns[e.label], thresholds[e.label], {"Detected": found[e.label]})
        for e in listed[:affordable]
    ]
    if annotation.audio:
        cards = with_audio(cards, annotation.audio, annotation.channel)
    lanes = [
        {
            "label": label,
            "count": len(own),
            "total_s": sum(event.duration for event in own),
            "curve": outline(columns[label], thresholds[label], _TIMELINE_STEPS // len(found)),
            "events": [event for event in listed if event.label == label],
        }
        for label, own in found.items()
    ]
    values = {
        "annotation": annotation,
        "duration_s": annotation.duration_s or boundary_s(len(probabilities)),
        "lanes": lanes,
        "events": sorted(listed, key=in_order),
        "cards": {each.event: each for each in cards},
    }
    return render("recording.html", values)
