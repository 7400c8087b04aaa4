"""Praat TextGrids."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from praatio.utilities import textgrid_io

from nonlex.annotations.document import Document, Entry, check_file, read_text
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import split_channel, tiers
from nonlex.errors import NonlexError

# praatio writes smaller times with an exponent, and cannot read those back.
_DIGITS = 4


def read(path: Path) -> Document:
    grid = textgrid_io.parseTextgridStr(_as_praat_writes_it(path), includeEmptyIntervals=True)
    document = Document(path, durations={None: float(grid["xmax"])})
    document.tiers = dict.fromkeys(tier["name"] for tier in grid["tiers"])
    for tier in grid["tiers"]:
        name = tier["name"]
        channel = split_channel(name)[1]
        for index, (*times, text) in enumerate(tier["entries"], 1):
            if text:
                place = f"tier {name!r}, {'interval' if len(times) == 2 else 'point'} {index}"
                start, end = float(times[0]), float(times[-1])
                document.add(Entry(start, end, text, place, channel=channel, tier=name))
    return document


def _as_praat_writes_it(path: Path) -> str:
    """Praat reads every form of TextGrid and notices a broken one, where praatio would drop its
    last intervals. But Praat hands intervals over only one slow call at a time.
    """
    import parselmouth

    check_file(path)
    try:
        grid = parselmouth.read(str(path))
    except parselmouth.PraatError as error:
        cause = str(error).splitlines()[0] if path.stat().st_size else "It is empty."
        raise NonlexError(f"{path}: Praat cannot read it. {cause} Save it again.") from error
    if not isinstance(grid, parselmouth.TextGrid):
        raise NonlexError(f"{path} holds a {grid.class_name}. Save a TextGrid in its place.")
    with TemporaryDirectory() as folder:
        copy = Path(folder, "copy.TextGrid")
        grid.save_as_short_text_file(str(copy))
        # This header keeps praatio from guessing the form by the labels' text.
        return read_text(copy).replace("ooTextFile", "ooTextFile short", 1)


def write(results: Sequence[Annotation]) -> str:
    laid_out = tiers(results, _DIGITS)
    end = max(
        10**-_DIGITS,
        *(float(result.duration_s or 0) for result in results),
        *(events[-1].end for events in laid_out.values() if events),
    )
    span = {"xmin": 0.0, "xmax": end}
    grid = [
        {
            "class": "IntervalTier",
            "name": name,
            "entries": [(event.start, event.end, event.label) for event in events],
            **span,
        }
        for name, events in laid_out.items()
    ]
    return textgrid_io.getTextgridAsStr(
        {**span, "tiers": grid}, "long_textgrid", includeBlankSpaces=True
    )
