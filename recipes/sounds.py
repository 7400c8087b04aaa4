"""The recordings and clips behind the bundled model, their split, and their frame targets.

A target is 1 or 0 for each 20 ms row and label, or NaN where nobody knows.
"""

import csv
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_closing, binary_dilation, find_objects, label

from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ, decode

ROW = 320
ROW_S = ROW / RATE_HZ
REPORTED = ("filler", "laughter", "confirmation")
LABELS = (*REPORTED, "cough", "breath", "speech")
# What is mistaken for them. The network learns these too, and the model leaves them out.
DECOYS = ("reply", "refusal", "other_vocal")
COLUMN = {name: i for i, name in enumerate(LABELS + DECOYS)}
EVENTS = [COLUMN[name] for name in REPORTED]
CROATIAN, MEETINGS, READING, HESITANT = "parlaspeech-hr", "ami-excerpts", "reading", "hesitant"
# What a listener says in the places where others say "mhm".
REPLIES = frozenset({"yeah", "yep", "yes", "right", "okay", "kay", "alright", "sure", "no"})
# Groups and works are too few to be split by chance. The corpora's own `dev` is scored.
_PARTS = {
    "group-EN2001": "choose",
    "group-EN2003": "choose",
    "group-EN2005": "choose",
    "manolo_camp-morning_coffee": "choose",
    "reno_project-system": "score",
    "sectoid-metal_madness": "score",
}

Row = dict[str, str]


@dataclass(eq=False)
class Sound:
    """A recording, a clip or an excerpt. `part` is train, choose or score.

    `versions` are the same audio through the clips' codec, some in other voices. `teacher` holds
    the teacher's frames.
    """

    kind: str
    part: str
    samples: Floats
    targets: Floats
    path: Path | None = None
    about: Row = field(default_factory=dict)
    versions: tuple[Floats, ...] = ()
    teacher: Floats | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def mark(self, rows: slice | Array, value: float, *names: str) -> None:
        for name in names:
            self.targets[rows, COLUMN[name]] = value

    def excerpt(self, start: int, end: int, kind: str | None = None) -> "Sound":
        """A view of these rows."""
        rows = slice(max(start, 0), min(end, len(self)))
        samples = slice(rows.start * ROW, rows.stop * ROW)
        return Sound(
            kind or self.kind,
            self.part,
            self.samples[samples],
            self.targets[rows],
            about=self.about,
            versions=tuple(version[samples] for version in self.versions),
            teacher=None if self.teacher is None else self.teacher[rows],
        )


def blank(kind: str, part: str, samples: Floats) -> Sound:
    """A sound of whole rows in which no label occurs."""
    samples = np.pad(samples, (0, -len(samples) % ROW)).astype(np.float32)
    return Sound(kind, part, samples, np.zeros((len(samples) // ROW, len(COLUMN)), np.float32))


def rows_of(about: Row) -> slice:
    return slice(*(round(float(about[key]) / ROW_S) for key in ("start", "end")))


def spans(flags: Array) -> list[slice]:
    return [span for (span,) in find_objects(label(flags)[0])]


def level_db(samples: Floats) -> Floats:
    return 10 * np.log10(samples.reshape(-1, ROW).var(axis=1) + 1e-12)


def _sounding(level: Floats, depth_db: float, gap: int = 5) -> Array:
    """Rows within `depth_db` of the loud ones, with gaps shorter than `gap` rows closed."""
    loud = np.pad(level > np.percentile(level, 97) - depth_db, gap)
    return binary_closing(loud, np.ones(gap, bool))[gap:-gap]


def _part(unit: str, choose: float = 0.08, score: float = 0.12) -> str:
    place = zlib.crc32(unit.encode()) / 2**32
    drawn = "score" if place < score else "choose" if place < score + choose else "train"
    return _PARTS.get(unit, drawn)


def corpus_part(corpus: str, about: Row) -> str:
    """The part of a recording, from its row in a corpus's `recordings.csv`."""
    if about["partition"] == "dev":
        return "score"
    return _part(about["group"], 0.17, 0) if corpus == CROATIAN else _part(about["speaker"], 0, 0)


def table(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def by_recording(path: Path) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in table(path):
        rows[row["recording"]].append(row)
    return rows


def _read(folder: Path, about: Row, kind: str, part: str) -> Sound:
    sound = blank(kind, part, decode.read(folder / about["path"]))
    sound.path, sound.about = folder / about["path"], about
    return sound


def mark_words(sound: Sound) -> None:
    level = level_db(sound.samples)
    above_noise = level > np.percentile(level, 5) + 6
    sound.mark(_sounding(level, 38, 3) & binary_dilation(above_noise), np.nan, "speech")
    sound.mark(_sounding(np.where(above_noise, level, -120), 24), 1, "speech")


def _mark_breaths(sound: Sound) -> None:
    """Nobody marked breaths in speech, so a faint, unvoiced hiss in a pause is taken for one."""
    power = np.abs(np.fft.rfft(sound.samples.reshape(-1, ROW) * np.hanning(ROW))) ** 2 + 1e-12
    hz = np.fft.rfftfreq(ROW, 1 / RATE_HZ)
    low, middle, high = (
        10 * np.log10(power[:, (hz >= a) & (hz < b)].sum(axis=1))
        for a, b in ((100, 500), (800, 4000), (4000, 8000))
    )
    level = level_db(sound.samples)
    faint = level < np.percentile(level, 95) - 13
    raised = middle - np.percentile(middle, 4)
    sound.mark(faint & (raised > 4), np.nan, "breath")
    hiss = faint & (raised > 8) & (middle > low) & (middle > high - 2)
    for span in spans(binary_closing(hiss, np.ones(2, bool))):
        if 10 <= span.stop - span.start <= 45:
            sound.mark(span, 1, "breath")
            sound.mark(span, 0, "speech")


def _croatian(folder: Path) -> Iterator[Sound]:
    events = by_recording(folder / "events.csv")
    for about in table(folder / "recordings.csv"):
        sound = _read(folder, about, CROATIAN, corpus_part(CROATIAN, about))
        mark_words(sound)
        _mark_breaths(sound)
        for rows in map(rows_of, events[about["recording"]]):
            sound.mark(rows, 1, "filler")
            sound.mark(rows, 0, "speech", "breath")
        yield sound


def _core(level: Floats, rows: slice) -> slice:
    """The sounding part of a token of AMI's, whose end often includes the pause that follows."""
    own = level[rows][:50]
    loud = np.pad(own > own[:30].max() - 20, 4)
    found = spans(binary_closing(loud, np.ones(4, bool))[4:-4])
    longest = max(found, key=lambda span: (span.start < 30, span.stop - span.start))
    return slice(rows.start + longest.start, rows.start + longest.stop)


def tokens(words: list[Row], events: list[Row]) -> Iterator[tuple[str, slice, bool]]:
    """Each word or event of a meeting: its label, its rows, and whether it is heard alone."""
    times = np.array([(word["start"], word["end"]) for word in words], float).reshape(-1, 2)
    talkers = np.array([word["speaker"] for word in words], str)
    labelled = {(float(event["start"]), event["talker"]) for event in events}
    plain = [word for word in words if (float(word["start"]), word["speaker"]) not in labelled]
    for row in plain + events:
        start, end = float(row["start"]), float(row["end"])
        covered = np.diff(
            np.clip(times[talkers != row.get("talker", row.get("speaker"))], start, end)
        )
        word = "reply" if row["text"].lower().strip("'") in REPLIES else "word"
        yield row.get("label", word), rows_of(row), covered.sum() < (end - start) / 4


def _meetings(folder: Path) -> Iterator[Sound]:
    words, events = (by_recording(folder / name) for name in ("words.csv", "events.csv"))
    for about in table(folder / "recordings.csv"):
        sound = _read(folder, about, MEETINGS, corpus_part(MEETINGS, about))
        level = level_db(sound.samples)
        audible = _sounding(level, 30) & (level > np.percentile(level, 10) + 5)
        found = [
            (name, rows, alone)
            for name, rows, alone in tokens(words[about["recording"]], events[about["recording"]])
            if len(level[rows])
        ]
        # A headset also hears the talkers whose words are not listed.
        sound.mark(audible, np.nan, "speech")
        _mark_breaths(sound)
        for name, rows, _ in found:
            if name == "ignore":
                sound.mark(rows, np.nan, *REPORTED)
            elif name != "word":
                sound.mark(rows, np.nan, name)
            if name in LABELS:
                sound.mark(rows, 0, "speech", "breath")
        for name, rows, alone in found:
            inside = np.zeros(len(sound), bool)
            inside[rows] = True
            if name in ("word", "reply"):
                sound.mark(inside & audible, 1, "speech")
            if name in ("filler", "confirmation", "reply"):
                rows = _core(level, rows)
                sound.mark(
                    rows if alone else slice(rows.start, min(rows.stop, rows.start + 25)), 1, name
                )
            # A shorter laugh is a single breath.
            elif name == "laughter" and inside.sum() > 22:
                sound.mark(inside & audible, 1, name)
        sound.about = about | {
            "alone": " ".join(
                f"{name}:{rows.start}:{rows.stop}" for name, rows, alone in found if alone
            )
        }
        yield sound


def _burst(sound: Sound, rows: slice) -> None:
    kind = sound.kind
    if kind in ("laughter", "breath"):
        sound.mark(slice(None), np.nan, kind)
        sound.mark(rows, 1, kind)
    if kind == "laughter":
        sound.mark(slice(None), np.nan, "breath")
    elif kind == "uncertain":
        sound.mark(slice(None), np.nan, "laughter", "breath", "other_vocal")
    elif kind == "hum":
        sound.mark(rows, np.nan, "filler", "confirmation", "refusal", "other_vocal")
    elif kind != "breath":
        sound.mark(rows, 1, "other_vocal")
        sound.mark(slice(None), np.nan, "breath" if kind != "other_vocal" else "speech")
        # Some of these sound just like "uh".
        if kind == "other_vocal" and zlib.crc32(sound.about["path"].encode()) % 2:
            sound.mark(rows, np.nan, "filler")


def _clips(folder: Path) -> Iterator[Sound]:
    def each(name: str) -> Iterator[tuple[Path, Row]]:
        return ((folder / name, about) for about in table(folder / name / "clips.csv"))

    for place, about in each("vocal-bursts"):
        sound = _read(place, about, about["label"], _part(about["speaker"]))
        _burst(sound, rows_of(about))
        yield sound
    for place, about in each("coughs"):
        # Speakers are unknown, so files with neighbouring numbers at least stay together.
        sound = _read(place, about, "cough", _part(about["path"][:-6]))
        sound.mark(rows_of(about), np.nan, "cough", "breath", "speech")
        sound.mark(_sounding(level_db(sound.samples), 18, 8), 1, "cough")
        sound.mark(sound.targets[:, COLUMN["cough"]] == 1, 0, "breath", "speech")
        yield sound
    for place, about in each("korean-fillers"):
        held_out = "/test/" in about["source_file"]
        sound = _read(
            place, about, "filler", _part(about["path"], 0.4, 0.6) if held_out else "train"
        )
        sound.mark(rows_of(about), 1, "filler")
        yield sound
    for name, kind in (("read-speech", "read"), ("words", "word")):
        for place, about in each(name):
            sound = _read(place, about, kind, _part(about["speaker"]))
            mark_words(sound)
            if kind == "read":
                _mark_breaths(sound)
            elif about["text"] in REPLIES:
                sound.targets[:, COLUMN["reply"]] = sound.targets[:, COLUMN["speech"]]
            yield sound
    for place, about in each("backgrounds"):
        if about["label"] == "music":
            yield _read(place, about, "music", _PARTS.get(about["source"], "train"))
        else:
            yield _read(place, about, "noise", _part(about["source"]))
    for place, about in each("rooms"):
        yield _read(place, about, "room", "score" if about["label"] == "office" else "train")


def read_sounds(shared: Path) -> list[Sound]:
    """Everything under `corpora` and `clips` that the model may learn from or be scored on."""
    corpora = shared / "corpora"
    return [
        *_croatian(corpora / CROATIAN),
        *_meetings(corpora / MEETINGS),
        *_clips(shared / "clips"),
    ]


def cut_outs(sound: Sound) -> Iterator[Sound]:
    """The events and words of a corpus that no other voice covers."""
    if sound.kind == CROATIAN:
        for rows in spans(sound.targets[:, COLUMN["filler"]] == 1):
            yield sound.excerpt(rows.start, rows.stop, "spoken filler")
    for token in sound.about.get("alone", "").split():
        name, start, end = token.split(":")
        own = sound.excerpt(int(start), int(end))
        rows = np.flatnonzero(own.targets[:, COLUMN.get(name, COLUMN["speech"])] == 1)
        if name != "ignore" and len(rows) >= 7:
            yield sound.excerpt(
                int(start) + rows[0] - 1, int(start) + rows[-1] + 3, f"spoken {name}"
            )
