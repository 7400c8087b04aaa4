"""ELAN's EAF files."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from pympi import Elan

from nonlex.annotations.document import Document, Entry, check_file
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import split_channel, tiers
from nonlex.errors import NonlexError

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_Spans = dict[str, tuple[float, float]]


def read(path: Path) -> Document:
    check_file(path)
    try:
        eaf = Elan.Eaf(str(path.absolute()), suppress_version_warning=True)
        origin_ms = _origin_ms(eaf)
    # pympi raises a bare Exception for bad XML, and a KeyError for a missing attribute.
    except Exception as error:
        raise NonlexError(
            f"{path} is not a sound ELAN file ({error.__context__ or repr(error)}). "
            "Open it in ELAN and save it again."
        ) from error
    spans = _aligned_spans(eaf)
    _add_referring_spans(eaf, spans)
    document = Document(path, durations={None: None})
    document.tiers = {name: tier[2].get("PARTICIPANT") for name, tier in eaf.tiers.items()}
    for name, (aligned, referring, *_) in eaf.tiers.items():
        channel = split_channel(name)[1]
        texts = {key: value[2] for key, value in aligned.items()}
        for key, text in (texts | {key: value[1] for key, value in referring.items()}).items():
            place = f"tier {name!r}, annotation {key}"
            if key in spans:
                start, end = ((time_ms + origin_ms) / 1000 for time_ms in spans[key])
                document.add(Entry(start, end, text.strip(), place, channel=channel, tier=name))
            else:
                document.reject(place, "it has no times. Align it in ELAN.")
    return document


def _origin_ms(eaf: Elan.Eaf) -> int:
    """ELAN counts from an offset into the media, when someone has synchronised them."""
    media = sorted(eaf.media_descriptors, key=lambda m: "audio" not in m.get("MIME_TYPE", ""))
    return int(media[0].get("TIME_ORIGIN", 0)) if media else 0


def _aligned_spans(eaf: Elan.Eaf) -> _Spans:
    """Like ELAN, spread a run of boundaries that have no time evenly between two that have."""
    times: dict[str, float] = {slot: ms for slot, ms in eaf.timeslots.items() if ms is not None}
    chains = [{span[0]: span[1] for span in tier[0].values()} for tier in eaf.tiers.values()]
    known = -1
    # A subdivision of a subdivision gets its times only after its parent has.
    while known < len(times) < len(eaf.timeslots):
        known = len(times)
        for following in chains:
            for first in [slot for slot in following if slot in times]:
                run = [following.pop(first)]
                while run[-1] not in times and run[-1] in following:
                    run.append(following.pop(run[-1]))
                if run[-1] in times:
                    step = (times[run[-1]] - times[first]) / len(run)
                    times |= {slot: times[first] + n * step for n, slot in enumerate(run[:-1], 1)}
    return {
        key: (times[start], times[end])
        for aligned, *_ in eaf.tiers.values()
        for key, (start, end, *_) in aligned.items()
        if start in times and end in times
    }


def _add_referring_spans(eaf: Elan.Eaf, spans: _Spans) -> None:
    """An annotation that refers to another shares that one's time evenly with its siblings."""
    families: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, (_, referring, *_) in eaf.tiers.items():
        for key, (parent, *_) in referring.items():
            families[parent][name].append(key)
    parents = list(spans)
    for parent in parents:
        start, end = spans[parent]
        for children in families.pop(parent, {}).values():
            step = (end - start) / len(children)
            spans |= {k: (start + n * step, start + (n + 1) * step) for n, k in enumerate(children)}
            parents += children


def write(results: Sequence[Annotation]) -> str:
    eaf = Elan.Eaf(author="nonlex")
    eaf.remove_tier("default")
    if audio := results[0].audio:
        kind = mimetypes.guess_type(audio)[0] or "audio/*"
        beside = f"./{quote(audio.name, errors='surrogateescape')}"
        eaf.add_linked_file(audio.absolute().as_uri(), beside, kind)
    for name, events in tiers(results, 3).items():
        eaf.add_tier(name)
        for event in events:
            eaf.add_annotation(
                name, round(event.start * 1000), round(event.end * 1000), event.label
            )
    text = ElementTree.tostring(Elan.to_adocument(eaf), encoding="unicode")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_IN_XML.sub("\ufffd", text)
