"""Where a recording's speaker comes from."""

import re
from pathlib import Path

from nonlex.annotations.table import heading_key
from nonlex.errors import NonlexError

SOURCES = "folder, prefix, tier, participant, column:NAME, or a regular expression with one group"


class SpeakerRule:
    """The meaning of `speaker_from`. `column` is the heading to read in recordings.csv."""

    def __init__(self, source: str | None) -> None:
        self.source = source
        self.column = "speaker"
        self._pattern: re.Pattern[str] | None = None
        if source in (None, "folder", "tier", "participant"):
            return
        if source and source.startswith("column:"):
            self.column = heading_key(source.removeprefix("column:"))
            return
        try:
            self._pattern = re.compile(r"([^/_\- ]+)[^/]*$" if source == "prefix" else source or "")
            if self._pattern.groups != 1:
                raise re.error("it needs one group")
        except re.error as error:
            raise NonlexError(f"Cannot take speakers from {source!r}. Give {SOURCES}.") from error

    def speaker(
        self, name: str, audio: Path, cell: str = "", tiers: dict[str, str | None] | None = None
    ) -> str | None:
        """`tiers` are the chosen ones, with their participants. Raises ValueError for users."""
        if self.source is None:
            return cell or None
        if self._pattern:
            found = self._pattern.search(name)
            speakers = {found[1] if found else None}
        elif self.source == "folder":
            speakers = {audio.parent.name}
        elif self.source in ("tier", "participant"):
            speakers = set(tiers or {}) if self.source == "tier" else set((tiers or {}).values())
        else:
            speakers = {cell}
        named = sorted(speaker for speaker in speakers if speaker)
        if len(named) != 1:
            raise ValueError(
                f"{self.source!r} gives {name!r} "
                + (f"several speakers ({', '.join(named)})" if named else "no speaker")
                + ". Take speakers from elsewhere, or choose other tiers."
            )
        return named[0]
