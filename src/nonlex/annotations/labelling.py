"""Picking tiers, and turning what annotators typed into labels."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from nonlex.annotations.document import REJECTED, Document, Entry, listed
from nonlex.annotations.events import IGNORE, MAIN_LABELS, Event
from nonlex.errors import NonlexError

_PUNCTUATION = " .,;:!?"


def folded(text: str) -> str:
    """Text without differences of case, spacing or the way that accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


class Labeller:
    """The user's choice of tiers and labels, with a count of what it has left out so far.

    `tiers` are names, or patterns such as `*-words`. With neither `spellings` nor `labels`, every
    text is a label.
    """

    def __init__(
        self, tiers: Sequence[str] = (), spellings: Sequence[str] = (), labels: Sequence[str] = ()
    ) -> None:
        self.listed = tuple(dict.fromkeys(map(folded, labels)))
        self._choices = spellings, labels
        self.unmapped: Counter[str] = Counter()
        self._tiers = {folded(tier) for tier in tiers}
        self.chooses_tiers = bool(tiers)
        self._tiers_seen: dict[str, None] = {}
        self._unpicked: Counter[str] = Counter()
        self._points = 0
        self._labels = _parse_spellings(spellings)
        self._open = not (spellings or labels)
        for label in (*(self.listed or MAIN_LABELS), *self._labels.values(), IGNORE):
            self._labels.setdefault(label, label)
        self._cache: dict[str, str | None] = {}

    def picks(self, tier: str | None) -> bool:
        return not self._tiers or tier is None or any(_fits(tier, t) for t in self._tiers)

    def for_all_tiers(self) -> "Labeller":
        return Labeller((), *self._choices)

    def spells(self, texts: Iterable[str]) -> bool:
        """Whether any of the texts is a label that is known by name."""
        return any(self.label(text) in self._labels for text in texts)

    def chosen(self, document: Document) -> dict[str, str | None]:
        """The file's chosen tiers, with their speakers."""
        return {tier: who for tier, who in (document.tiers or {}).items() if self.picks(tier)}

    def see(self, document: Document) -> None:
        """Note a file's tiers. One that has none of those chosen gets a problem."""
        tiers = document.tiers or {}
        self._tiers_seen.update(dict.fromkeys(tiers))
        if tiers and not self.chosen(document):
            document.reject(
                "tiers",
                f"none of the chosen tiers is here. Pick from {', '.join(map(repr, tiers))}.",
            )

    def events(self, document: Document) -> Iterator[tuple[Entry, Event]]:
        """The entries that become events, each with its event."""
        self.see(document)
        skipped = {tier for tier in document.tiers or () if not self.picks(tier)}
        for entry in document.entries:
            if entry.tier in skipped:
                self._unpicked[entry.tier or ""] += 1
            elif (label := self.label(entry.text)) is None:
                self.unmapped[folded(entry.text)] += 1
            elif entry.end == entry.start:
                self._points += 1
            else:
                yield entry, Event(entry.start, entry.end, label, entry.score, entry.speaker)

    def rejected(self, document: Document) -> set[str]:
        """The labels of a checked list's rejected rows. They are annotated, if only as absent."""
        texts = {row.text for row in document.checked or () if row.status == REJECTED}
        return {label for text in texts if (label := self.label(text))}

    def problems(self) -> list[str]:
        """Chosen tiers that no file had: most likely misspelt."""
        seen = ", ".join(map(repr, self._tiers_seen)) or "none"
        unknown = [t for t in self._tiers if not any(_fits(name, t) for name in self._tiers_seen)]
        return [f"No file has a tier {tier!r}. The tiers are: {seen}." for tier in sorted(unknown)]

    def notes(self) -> list[str]:
        """One line for each kind of annotation that was left out."""
        notes = []
        if self.unmapped:
            notes.append(f"Left out, as no label has that spelling: {_tally(self.unmapped)}.")
        if self._unpicked:
            notes.append(f"Left out, as the tier was not chosen: {_tally(self._unpicked)}.")
        if self._points:
            notes.append(f"Left out, as points with no duration: {self._points}.")
        return notes

    def label(self, text: str) -> str | None:
        """The label that a text spells, if any."""
        if text not in self._cache:
            key = folded(text)
            if key not in self._labels:
                key = key.strip(_PUNCTUATION) or key
            label = self._labels.get(key)
            if label and self.listed and label not in (*self.listed, IGNORE):
                label = None
            self._cache[text] = label or (key if self._open and key else None)
        return self._cache[text]


def _fits(tier: str, wanted: str) -> bool:
    # A name may itself hold brackets or a star.
    return folded(tier) == wanted or fnmatchcase(folded(tier), wanted)


def _parse_spellings(items: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for item in items:
        label, _, typed = map(folded, item.partition("="))
        spellings = [spelling for spelling in map(folded, typed.split(",")) if spelling]
        if not label or not spellings:
            raise NonlexError(f"Cannot read the spellings {item!r}. Write filler=eee,uh,um.")
        for spelling in spellings:
            if labels.setdefault(spelling, label) != label:
                raise NonlexError(
                    f"{spelling!r} spells both {labels[spelling]!r} and {label!r}. Keep one."
                )
    return labels


def _tally(counts: Counter[str]) -> str:
    return listed([f"{text!r} ({count})" for text, count in counts.most_common()])
