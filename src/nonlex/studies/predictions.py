"""Another detector's output for the corpus: a file or folder of events, frame scores or both."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nonlex.annotations.document import listed, number, refuse
from nonlex.annotations.event_table import channel_number
from nonlex.annotations.formats import BY_SUFFIX
from nonlex.annotations.labelling import Labeller
from nonlex.annotations.pairing import MANIFEST_FILE, name_in_folder, pair_names, read_event_set
from nonlex.annotations.table import heading_key, read_table
from nonlex.arrays import Array, Floats
from nonlex.audio.find import files_under
from nonlex.corpora.corpus import Recording
from nonlex.errors import NonlexError
from nonlex.features.grid import HOP_S, centres
from nonlex.studies.detectors import SCORED, Findings
from nonlex.studies.index import Index
from nonlex.wording import counted

_KEYS = {"time": ("time", "time_s"), "recording": ("recording",), "channel": ("channel",)}
# Decoders and analysis windows disagree a little about where a recording starts and ends.
_SLACK_S = 1.0
# A table's columns, by "time" and by label.
_Columns = dict[str, Array]


def _cells(path: Path) -> dict[str, Array]:
    """The columns of a table that has a `time` column, by their plain headings."""
    if path.suffix.lower() == ".parquet":
        # `read_table` would turn millions of numbers into text.
        with suppress(pa.ArrowException, OSError):
            stored = pq.read_table(path, use_threads=False)
            names = {"time_s": "time"}
            keys = [names.get(key, key) for key in map(heading_key, stored.column_names)]
            return dict(zip(keys, (column.to_numpy() for column in stored.columns), strict=True))
    elif path.suffix.lower() in (".csv", ".tsv"):
        try:
            table = read_table(path, _KEYS, ["time"])
        except NonlexError:
            return {}
        refuse(table.problems)
        known = {key: [row[key] for _, row in table.rows] for key in table.headings}
        others = {heading_key(heading): cells for heading, cells in table.others.items()}
        return {key: np.array(cells, str) for key, cells in (others | known).items()}
    return {}


def _numbers(path: Path, heading: str, cells: Array) -> Array:
    try:
        text = cells.dtype.kind in "OU"
        values = np.array([number(str(cell), heading) for cell in cells]) if text else cells
    except ValueError as error:
        raise NonlexError(f"{path}: {error}") from error
    if not np.isfinite(values).all():
        raise NonlexError(f"{path}: the column {heading!r} has gaps. Give each frame a number.")
    return values


def _score_tables(
    path: Path, own: str, labels: Collection[str], labeller: Labeller
) -> Iterator[tuple[str, int | None, _Columns]]:
    """Each recording and channel in a table of frame scores. Any other file has none."""
    cells = _cells(path)
    keys = {heading_key(label): label for label in labels}
    named = {keys.get(key) or labeller.label(key): key for key in cells}
    if "time" not in cells or named.keys().isdisjoint(labels):
        return
    wanted = {"time": "time"} | {label: named[label] for label in labels if label in named}
    columns = {name: _numbers(path, key, cells[key]) for name, key in wanted.items()}
    stem, marked, channel = own.rpartition(".channel")
    name, channel = (stem, channel) if marked and channel.isdecimal() else (own, "")
    if "recording" not in cells and "channel" not in cells:
        yield name, channel_number(channel), columns
        return
    count, rows = len(columns["time"]), defaultdict(list)
    names, channels = (
        cells.get("recording", [name] * count),
        cells.get("channel", [channel] * count),
    )
    for row, key in enumerate(zip(names, channels, strict=True)):
        rows[key].append(row)
    for (name, channel), chosen in rows.items():
        try:
            which = channel_number(str(channel))
        except ValueError as error:
            raise NonlexError(f"{path}: {error}") from error
        yield str(name), which, {key: values[chosen] for key, values in columns.items()}


def _paired(index: Index, names: Collection[str], source: Path) -> dict[str, str]:
    """For the corpus's recordings, the names under which `source` has them or their audio."""
    recordings = index.corpus.recordings
    exact = {r.name: r.name for r in recordings if r.name in names}
    uses = Counter(r.path for r in recordings)
    rest = [r for r in recordings if r.name not in exact]
    audio = {r.path: r.name if uses[r.path] == 1 else r.path.stem for r in rest}
    by_audio = pair_names(audio, set(names) - set(exact), source)
    paired = exact | {r.name: by_audio[r.path] for r in rest if r.path in by_audio}
    if not any(r.name in paired for r in recordings if r.partition in SCORED):
        raise NonlexError(
            f"'compare': {source} has none of the scored recordings, such as "
            f"{listed([r.name for r in index.partition('dev')])}. It has {listed(list(names))}."
        )
    return paired


def _covered(index: Index, paired: Collection[str]) -> list[Recording]:
    """All recordings of those scored partitions that the predictions know of."""
    partitions = map(index.partition, SCORED)
    return [r for own in partitions if any(r.name in paired for r in own) for r in own]


def _on_grid(source: Path, r: Recording, n_frames: int, columns: _Columns) -> dict[str, Floats]:
    order = np.argsort(columns["time"], kind="stable")
    times_s, duration_s = columns["time"][order], n_frames * HOP_S
    steps_s = np.diff(times_s, prepend=0, append=duration_s)
    usual_s = float(np.median(steps_s[1:-1])) if len(times_s) > 1 else 0
    if np.abs(steps_s).max() > _SLACK_S + min(usual_s, 10) or not steps_s[1:-1].all():
        raise NonlexError(
            f"'compare': in {source}, the times of {r.name!r} do not step through its "
            f"{duration_s:.2f} s. Give each frame one row, with its middle in seconds."
        )
    return {
        label: np.interp(centres(n_frames), times_s, values[order]).astype(np.float32)
        for label, values in columns.items()
        if label != "time"
    }


def _add_scores(
    found: Findings, index: Index, source: Path, tables: Mapping[str, Mapping[int | None, _Columns]]
) -> None:
    paired = _paired(index, tables, source)
    recordings = _covered(index, paired)
    for r in recordings:
        own = tables.get(paired.get(r.name, ""), {})
        if columns := own.get(r.channel) or own.get(None):
            for label, scores in _on_grid(source, r, index.n_frames[r.name], columns).items():
                found.scores.setdefault(label, {})[r.name] = scores
    for label, covered in (found.scores or {"any label": {}}).items():
        if lacking := [r.name for r in recordings if r.name not in covered]:
            raise NonlexError(
                f"'compare': {source} has no frame scores of {label} for {listed(lacking)}. "
                "Give them for every scored recording, with the channel that the corpus uses."
            )


def _add_events(
    found: Findings, index: Index, source: Path, labeller: Labeller, score_files: Sequence[Path]
) -> None:
    given = read_event_set(source, labeller, tiers_optional=True, leave_out=score_files)
    paired = _paired(index, given.events, source)
    named = {e.label for own in given.events.values() for events in own.values() for e in events}
    named |= {label for document in given.documents.values() for label in document.labels}
    if not (labels := [label for label in index.corpus.labels if label in named]):
        raise NonlexError(
            f"'compare': {source} has none of the labels {listed(index.corpus.labels)}. "
            "Say what it calls them in annotations.spellings."
        )
    recordings = _covered(index, paired)
    for r in recordings:
        own = given.events.get(paired.get(r.name, ""), {})
        events = [e for c in own if r.channel is None or c in (None, r.channel) for e in own[c]]
        if any(e.start > index.n_frames[r.name] * HOP_S + _SLACK_S for e in events):
            raise NonlexError(
                f"'compare': {source} has events after the end of {r.name!r}. Use seconds."
            )
        for label in labels:
            found.events.setdefault(label, {})[r.name] = [e for e in events if e.label == label]
    if given.complete and (absent := sum(r.name not in paired for r in recordings)):
        found.notes.append(f"it lacks {counted(absent, 'recording')}, taken to have no events")


def read_predictions(index: Index, source: Path, annotations: Mapping[str, Any]) -> Findings:
    """The findings in a file or folder. Labels are spelled as the corpus's `annotations` say."""
    labels, labeller = index.corpus.labels, Labeller(annotations["tiers"], annotations["spellings"])
    folder = source if source.is_dir() else source.parent
    files = list(files_under(source, BY_SUFFIX)) if source.is_dir() else [source]
    tables: dict[str, dict[int | None, _Columns]] = defaultdict(dict)
    score_files: dict[Path, None] = {}
    for path in files:
        for name, channel, own in _score_tables(
            path, name_in_folder(path, folder), labels, labeller
        ):
            if tables[name].setdefault(channel, own) is not own:
                raise NonlexError(f"'compare': {source} has frame scores for {name!r} twice.")
            score_files[path] = None
    found = Findings("another detector's predictions")
    found.skipped = dict.fromkeys(labels, "the predictions have no such label")
    if tables:
        _add_scores(found, index, source, tables)
    if not tables or any(p not in score_files and p.name != MANIFEST_FILE for p in files):
        _add_events(found, index, source, labeller, list(score_files))
    found.skipped = {k: v for k, v in found.skipped.items() if k not in found.scores | found.events}
    return found
