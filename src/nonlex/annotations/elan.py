"""ELAN's EAF files."""

import json
import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import (
    Element,
    ParseError,
    SubElement,
    TreeBuilder,
    XMLParser,
    fromstring,
    indent,
    tostring,
)

from nonlex.annotations.document import Document, Entry, number, read_bytes
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import tiers, unqualified
from nonlex.errors import NonlexError

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# The schema fixes the order of the document's parts.
_ORDER = ("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE")
_TYPE = "nonlex"

_Spans = dict[str, tuple[float, float]]


def parse_xml(path: Path) -> Element:
    """The root of an XML file, with its comments."""
    parser = XMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True))
    try:
        return fromstring(read_bytes(path).lstrip(b" \t\r\n"), parser)
    except (ParseError, LookupError, ValueError) as error:
        raise NonlexError(f"{path} is not sound XML ({error}). Save or fetch it again.") from error


@dataclass
class Eaf:
    """A whole ELAN file, which can take further tiers and be saved again.

    It is kept as XML because pympi refuses files that lack an optional attribute, and drops what
    it does not know.
    """

    root: Element

    @classmethod
    def read(cls, path: Path) -> "Eaf":
        root = parse_xml(path)
        if root.tag != "ANNOTATION_DOCUMENT":
            raise NonlexError(
                f"{path} is not a sound ELAN file. Open it in ELAN and save it again."
            )
        # The schema allows frames, but ELAN itself takes every time for milliseconds.
        header = root.find("HEADER")
        if header is not None and (units := header.get("TIME_UNITS", "")).endswith("-frames"):
            raise NonlexError(f"{path} gives its times in {units}. Convert them to milliseconds.")
        return cls(root)

    def document(self, path: Path) -> Document:
        try:
            spans, origin_ms = self._aligned_spans(), self._origin_ms()
        except ValueError as error:
            raise NonlexError(f"{path}: {error}") from error
        self._add_referring_spans(spans)
        document, participants = Document(path, durations={None: None}), {}
        for tier in self.root.iterfind("TIER"):
            name = tier.get("TIER_ID", "")
            _, channel, speaker = unqualified(name)
            participants[name] = tier.get("PARTICIPANT") or None
            for annotation in tier.iterfind("ANNOTATION/*[@ANNOTATION_ID]"):
                key = annotation.attrib["ANNOTATION_ID"]
                place = f"tier {name!r}, annotation {key}"
                text = annotation.findtext("ANNOTATION_VALUE", "").strip()
                if key in spans:
                    start, end = ((time_ms + origin_ms) / 1000 for time_ms in spans[key])
                    document.add(Entry(start, end, text, place, None, None, channel, name, speaker))
                else:
                    document.reject(place, "it has no times. Align it in ELAN.")
        document.tiers = participants
        return document

    @property
    def start(self) -> float:
        """The time in the audio at which the file's own time begins."""
        return self._origin_ms() / 1000

    end = float("inf")

    def _origin_ms(self) -> float:
        """ELAN counts from an offset into the media, when someone has synchronised them."""
        media = self.root.findall("HEADER/MEDIA_DESCRIPTOR")
        media.sort(key=lambda medium: "audio" not in medium.get("MIME_TYPE", ""))
        return number(media[0].get("TIME_ORIGIN") or "0", "TIME_ORIGIN") if media else 0

    def _aligned_spans(self) -> _Spans:
        """Like ELAN, spread a run of boundaries with no time evenly between two that have one."""
        slots = self.root.findall("TIME_ORDER/TIME_SLOT")
        times = {
            slot.get("TIME_SLOT_ID", ""): number(slot.attrib["TIME_VALUE"], "TIME_VALUE")
            for slot in slots
            if slot.get("TIME_VALUE")
        }
        ends = [
            {
                a.get("ANNOTATION_ID", ""): (
                    a.get("TIME_SLOT_REF1", ""),
                    a.get("TIME_SLOT_REF2", ""),
                )
                for a in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
            }
            for tier in self.root.iterfind("TIER")
        ]
        chains, known = [dict(own.values()) for own in ends], -1
        # A subdivision of a subdivision gets its times only after its parent has.
        while known < len(times) < len(slots):
            known = len(times)
            for following in chains:
                for first in [slot for slot in following if slot in times]:
                    run = [following.pop(first)]
                    while run[-1] not in times and run[-1] in following:
                        run.append(following.pop(run[-1]))
                    if run[-1] in times:
                        step = (times[run[-1]] - times[first]) / len(run)
                        times |= {s: times[first] + n * step for n, s in enumerate(run[:-1], 1)}
        return {
            key: (times[start], times[end])
            for own in ends
            for key, (start, end) in own.items()
            if start in times and end in times
        }

    def _add_referring_spans(self, spans: _Spans) -> None:
        """An annotation that refers to another shares that one's time evenly with its siblings."""
        families: dict[str, list[list[str]]] = defaultdict(list)
        for tier in self.root.iterfind("TIER"):
            siblings = defaultdict(list)
            for child in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
                siblings[child.get("ANNOTATION_REF", "")].append(child)
            for parent, children in siblings.items():
                families[parent].append(_in_sequence(children))
        parents = list(spans)
        for parent in parents:
            start, end = spans[parent]
            for keys in families.pop(parent, ()):
                step = (end - start) / len(keys)
                spans |= {k: (start + n * step, start + (n + 1) * step) for n, k in enumerate(keys)}
                parents += keys

    def add(self, results: Sequence[Annotation]) -> None:
        """Add tiers after those that are there."""
        root, origin_ms = self.root, self._origin_ms()
        used = {value for element in root.iter() for value in element.attrib.values()}
        last = root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
        last_id = int(last.text) if last is not None and last.text and last.text.isdecimal() else 0
        slot_ids, annotation_ids = _unused("ts", used, 0), _unused("a", used, last_id)
        if (order := root.find("TIME_ORDER")) is None:
            self._insert(order := Element("TIME_ORDER"))
        taken = {tier.get("TIER_ID", "") for tier in root.iterfind("TIER")}
        for name, events in tiers(results, 3, taken).items():
            tier = Element("TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=name)
            if events and events[0].speaker:
                tier.set("PARTICIPANT", events[0].speaker)
            for event in events:
                keys = {"ANNOTATION_ID": next(annotation_ids)}
                for key, time in (("TIME_SLOT_REF1", event.start), ("TIME_SLOT_REF2", event.end)):
                    keys[key] = next(slot_ids)
                    time_ms = str(max(0, round(time * 1000 - origin_ms)))
                    SubElement(order, "TIME_SLOT", TIME_SLOT_ID=keys[key], TIME_VALUE=time_ms)
                aligned = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", keys)
                SubElement(aligned, "ANNOTATION_VALUE").text = event.label
                if last is not None:
                    last.text = keys["ANNOTATION_ID"][1:]
            self._insert(tier)
            if root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{_TYPE}']") is None:
                kind = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
                self._insert(Element("LINGUISTIC_TYPE", kind, LINGUISTIC_TYPE_ID=_TYPE))

    def remove(self, names: Sequence[str]) -> None:
        """Remove tiers, except those on which others depend."""
        parents = {tier.get("PARENT_REF") for tier in self.root.iterfind("TIER")}
        for tier in self.root.findall("TIER"):
            if tier.get("TIER_ID") in set(names) - parents:
                self.root.remove(tier)

    def _insert(self, part: Element) -> None:
        before = _ORDER[: _ORDER.index(part.tag) + 1]
        places = [index for index, other in enumerate(self.root, 1) if other.tag in before]
        self.root.insert(max(places, default=0), part)

    def text(self) -> str:
        indent(self.root, "    ")
        text = _NOT_IN_XML.sub("\ufffd", tostring(self.root, encoding="unicode"))
        return '<?xml version="1.0" encoding="UTF-8"?>\n' + text.replace("\r", "&#13;") + "\n"

    def saved(self) -> bytes:
        return self.text().encode()


def _in_sequence(siblings: list[Element]) -> list[str]:
    """Their ids in the order that PREVIOUS_ANNOTATION gives, else in that of the file."""
    keys = [sibling.get("ANNOTATION_ID", "") for sibling in siblings]
    after = {s.get("PREVIOUS_ANNOTATION"): key for s, key in zip(siblings, keys, strict=True)}
    chain = [after.pop(None, None)]
    while chain[-1] in after:
        chain.append(after.pop(chain[-1]))
    return [key for key in chain if key] if len(chain) == len(keys) and chain[0] else keys


def _unused(prefix: str, used: set[str], after: int) -> Iterator[str]:
    """ELAN numbers new annotations from the highest id, so these follow that one."""
    digits = (re.fullmatch(rf"{prefix}(\d{{1,9}})", key) for key in used)
    first = max([after, *(int(found[1]) for found in digits if found)]) + 1
    return (f"{prefix}{n}" for n in count(first))


def read(path: Path) -> Document:
    return Eaf.read(path).document(path)


def write(results: Sequence[Annotation], path: Path | None) -> str:
    schema = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
    root = Element(
        "ANNOTATION_DOCUMENT",
        {schema: "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"},
        AUTHOR="nonlex",
        DATE=datetime.now(UTC).isoformat(timespec="seconds"),
        FORMAT="3.0",
        VERSION="3.0",
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if audio := results[0].audio:
        SubElement(header, "MEDIA_DESCRIPTOR", _media(audio, path))
    if results[0].provenance:
        SubElement(header, "PROPERTY", NAME="nonlex").text = json.dumps(results[0].provenance)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = "0"
    eaf = Eaf(root)
    eaf.add(results)
    if root.find("TIER") is None:
        eaf.add([Annotation("", (), labels=["events"])])
    return eaf.text()


def _media(audio: Path, path: Path | None) -> dict[str, str]:
    """ELAN takes what follows `file:` as a path, and undoes no percent-encoding."""
    whole = Path(os.path.abspath(audio)).as_posix()  # noqa: PTH100
    kind = "audio/x-wav" if audio.suffix.lower() == ".wav" else mimetypes.guess_type(whole)[0]
    media = {
        "MEDIA_URL": f"file:{whole}" if whole.startswith("//") else f"file:///{whole.lstrip('/')}",
        "MIME_TYPE": kind or "audio/*",
    }
    # There is no relative path from standard output, or to another drive.
    with suppress(ValueError):
        if path:
            relative = Path(os.path.relpath(audio, path.parent)).as_posix()
            media["RELATIVE_MEDIA_URL"] = relative if relative[:3] == "../" else f"./{relative}"
    return media
