"""Taking sounds out of recordings: find the events, plan the edits, and write what follows."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.labelling import folded
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.detection.batch import all_events, recording_names
from nonlex.detection.detector import Detector, load
from nonlex.detection.speakers import own_sound
from nonlex.editing import media, timeline_formats, timelines
from nonlex.editing.plan import Edit, Microphone, Plan, TimeMap, edits_table
from nonlex.editing.planner import plan_edits, settled
from nonlex.editing.streams import check_pyav
from nonlex.editing.subtitles import retimed_file
from nonlex.errors import NonlexError, note
from nonlex.files import AnyPath, Inputs, atomic, check_writable

# Higher than detection's, because a drawn-out "and" can pass for a filler, and a missed filler
# costs less than a lost word. `python -m benchmarks.cutting tune` compares values.
FILLER_THRESHOLD = 0.9
# Opens a display for a stage, given its title and total. It takes each further amount done.
Progress = Callable[[str, float], AbstractContextManager[Callable[[float], object]]]


@dataclass(frozen=True)
class _Scene:
    """Recordings that are cut alike, and where each one, and each subtitle file, goes."""

    outputs: dict[Path, Path]
    subtitles: dict[Path, Path]
    tracks: dict[Path, list[int]]
    timeline: timelines.Timeline | None


def cut(
    audio: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    events: AnyPath | Sequence[Event] | None = None,
    model: AnyPath | Detector = "default",
    labels: Iterable[str] = ("filler",),
    threshold: float | Mapping[str, float] | None = None,
    channels: str = "mix",
    track: int | None = None,
    together: bool = False,
    mute: bool = False,
    exact: bool = False,
    markers: bool = False,
    frame_rate: float | None = None,
    reencode: bool = False,
    edits: AnyPath | None = None,
    subtitles: AnyPath | Sequence[AnyPath] = (),
    force: bool = False,
    inputs: Iterable[AnyPath] = (),
    progress: Progress = lambda title, total: nullcontext(lambda amount: None),
) -> list[Edit]:
    """Write `audio` without its fillers, and return an edit for each, also for those left.

    `output` is a media file, a timeline, or a folder for several recordings. `events` is an
    annotation file or one recording's events. The other options are those of `nonlex cut`, and
    `inputs` are further files that no output may replace.
    """
    paths, labels = _paths(audio), [labels] if isinstance(labels, str) else list(labels)
    check_pyav()
    if not paths:
        raise NonlexError("There is no recording to cut. Name one.")
    scenes = _scenes(paths, output, _paths(subtitles), together, track, markers, frame_rate)
    named = [each for each in (events, model) if isinstance(each, str | os.PathLike)]
    protected = Inputs([*paths, *_paths(subtitles), *named, *inputs])
    _check_outputs(scenes, edits, force, protected)
    if not isinstance(threshold, Mapping):
        threshold = {} if threshold is None else dict.fromkeys(labels, threshold)
    source: Detector | Path | Sequence[Event]
    if events is None:
        detector = (model if isinstance(model, Detector) else load(model)).select(labels)
        if "filler" in labels:
            threshold = {
                "filler": max(FILLER_THRESHOLD, detector.thresholds["filler"]),
                **threshold,
            }
        source = detector.select(threshold=threshold)
    else:
        source = Path(events) if isinstance(events, str | os.PathLike) else events
    found = _events(paths, source, channels, track, together, progress)
    if events is not None:
        found = _wanted(found, labels, threshold)
    made: list[Edit] = []
    with ExitStack() as files:

        def scratch(path: Path) -> Path:
            return files.enter_context(atomic(path, replace=force, inputs=protected))

        for scene in scenes:
            own = [each for each in found if each.audio in scene.outputs]
            plan = _plan(scene, _edits(own, track, mute, exact, progress), markers)
            _write(scene, plan, scratch, reencode, progress)
            made += plan.edits
        if edits:
            scratch(Path(edits)).write_text(edits_table(made), encoding="utf-8", newline="")
    return made


def _paths(given: AnyPath | Sequence[AnyPath]) -> list[Path]:
    each = [given] if isinstance(given, str | os.PathLike) else given
    return list(dict.fromkeys(map(Path, each)))


def _scenes(
    paths: list[Path],
    output: AnyPath,
    subtitles: list[Path],
    together: bool,
    track: int | None,
    markers: bool,
    frame_rate: float | None,
) -> list[_Scene]:
    """Settle what goes where, and refuse now whatever could not be done at the end."""
    target, suffix = Path(output), Path(output).suffix.lower()
    folder = target.is_dir() or os.fspath(output).endswith(("/", os.sep))
    folder |= len(paths) > 1 and not suffix
    as_timeline = suffix in timeline_formats.WRITERS and not folder
    if (markers or frame_rate is not None) and not as_timeline:
        raise NonlexError(
            f"--markers and --frame-rate are for timelines: {', '.join(timeline_formats.WRITERS)}."
        )
    if len(paths) > 1 and not (folder or (as_timeline and together)):
        raise NonlexError(
            f"{target} holds one recording, not {len(paths)}. Pass --output FOLDER/"
            f"{', or --together' if as_timeline else ''}."
        )
    if subtitles and len(paths) > 1 and not together:
        raise NonlexError("Subtitles belong to one recording. Cut it alone, or pass --together.")
    outputs = {
        path: target / (name.removesuffix(path.suffix) + path.suffix) if folder else target
        for path, name in recording_names(paths).items()
    }
    for path, file in outputs.items():
        # A bad recording gets the same message here as in every other command.
        with decode.opened(path, track=track):
            pass
        if not as_timeline and file.suffix.lower() not in media.SUFFIXES:
            known = ", ".join([*media.SUFFIXES, *timeline_formats.WRITERS])
            raise NonlexError(f"{file}: the suffix names no format to write. Use one of {known}.")
    beside = {}
    for file in subtitles:
        retimed_file(file, TimeMap([]))
        # talk.en.srt beside talk.mp4 becomes clean.en.srt.
        alike = file.name.startswith(f"{paths[0].stem}.")
        rest = file.name.removeprefix(paths[0].stem) if alike else file.suffix
        beside[file] = target / file.name if folder else target.with_name(target.stem + rest)
    return [
        _Scene(
            {path: outputs[path] for path in group},
            beside,
            {p: media.kept_tracks(p, outputs[p], track) for p in group if not as_timeline},
            timelines.empty_timeline(group, target, frame_rate) if as_timeline else None,
        )
        for group in ([paths] if together else [[path] for path in paths])
    ]


def _check_outputs(
    scenes: Sequence[_Scene], edits: AnyPath | None, force: bool, inputs: Inputs
) -> None:
    files = [Path(edits)] if edits else []
    for scene in scenes:
        files += [*set(scene.outputs.values()), *scene.subtitles.values()]
    seen = set()
    for file in files:
        check_writable(file, replace=force, inputs=inputs)
        if file.resolve() in seen:
            raise NonlexError(f"{file} would be written twice. Give the outputs different names.")
        seen.add(file.resolve())


def _duration_s(paths: Iterable[Path], track: int | None) -> float:
    """The length that the headers state, which is enough for a progress bar."""
    total_s = 0.0
    for path in paths:
        with decode.opened(path, track=track) as sound:
            total_s += sound.info.duration_s
    return total_s


def _events(
    paths: list[Path],
    source: Detector | Path | Sequence[Event],
    channels: str,
    track: int | None,
    together: bool,
    progress: Progress,
) -> list[Annotation]:
    if not isinstance(source, Detector | Path):
        if len(paths) > 1:
            raise NonlexError("A list of events is one recording's. For several, name a file.")
        if bad := [event for event in source if not 0 <= event.start <= event.end < 1e9]:
            raise NonlexError(f"{bad[0]} does not run forwards from 0. Correct its times.")
        name = recording_names(paths)[paths[0]]
        return [Annotation(name, source, _duration_s(paths, track), paths[0])]
    found: list[Annotation] = []
    with progress("Listening", _duration_s(paths, track)) as advance:
        # A file's sound tracks are different microphones, where its channels often are not.
        ways = {}
        for path in paths:
            with decode.opened(path, track=track) as sound:
                ways[path] = "each" if len(sound.info.tracks) > 1 and not together else channels
        for way in set(ways.values()):
            options = {"channels": way, "track": track, "together": together, "advance": advance}
            found += all_events([path for path in paths if ways[path] == way], source, **options)
    return found


def _wanted(
    found: list[Annotation], labels: Sequence[str], thresholds: Mapping[str, float]
) -> list[Annotation]:
    """Only the events with these labels. One without a score passes any threshold."""
    least = {folded(label): thresholds.get(label, 0) for label in labels}
    present = {folded(event.label) for each in found for event in each.events}
    if present and present.isdisjoint(least):
        note(
            f"No event is labelled {' or '.join(labels)}. "
            f"To cut others, pass --labels with any of: {', '.join(sorted(present)[:10])}."
        )

    def passes(event: Event) -> bool:
        label = folded(event.label)
        return label in least and (event.score is None or event.score >= least[label])

    return [replace(each, events=list(filter(passes, each.events))) for each in found]


def _edits(
    found: list[Annotation], track: int | None, mute: bool, exact: bool, progress: Progress
) -> list[Edit]:
    """An edit for each event of one scene."""
    names = {each.audio: each.recording for each in found if each.audio}
    paths = list(names)
    blocks = decode.channel_blocks(paths, track=track)
    microphones = [Microphone(path, name, track) for path, name in names.items()]
    events = [[e for each in found if each.audio == path for e in each.events] for path in paths]
    apart = {each.channel for each in found if each.events or each.channel is not None}
    if len(paths) == 1 and apart and None not in apart:
        with decode.opened(paths[0], track=track) as (info, _):
            numbers = range(info.channels)
        microphones = [
            replace(microphones[0], track=info.tracks[number])
            if len(info.tracks) > 1
            else replace(microphones[0], track=info.tracks[0], channel=number)
            for number in numbers
        ]
        if missing := apart.difference(numbers):
            raise NonlexError(f"{paths[0]} has no channel {missing.pop()}, which events name.")
        events = [[e for each in found if each.channel == n for e in each.events] for n in numbers]
    elif len(paths) == 1:
        blocks = (block[:, None] for block in decode.blocks(paths[0], track=track))
    last_s = max((event.end for own in events for event in own), default=0.0)
    with progress("Planning", last_s) as advance:

        def counted() -> Iterator[Floats]:
            for block in blocks:
                advance(len(block) / RATE_HZ)
                yield block

        return plan_edits(
            microphones,
            events,
            counted(),
            lambda spans: own_sound(paths, spans, track=track),
            mute=mute,
            exact=exact,
        )


def _plan(scene: _Scene, edits: list[Edit], markers: bool) -> Plan:
    if markers:
        return Plan(replace(edit, action="mark", removed_s=0.0, tone=None) for edit in edits)
    if scene.timeline:
        return timelines.on_frames(edits, scene.timeline.clock.rate)
    lengths_s = (media.frame_length_s(*pair) for pair in scene.outputs.items())
    return settled(edits, max(filter(None, lengths_s), default=None))


def _write(
    scene: _Scene, plan: Plan, scratch: Callable[[Path], Path], reencode: bool, progress: Progress
) -> None:
    for path, output in scene.subtitles.items():
        scratch(output).write_bytes(retimed_file(path, plan.new_time))
    if scene.timeline:
        (output,) = set(scene.outputs.values())
        text = timeline_formats.timeline_text(scene.timeline, plan, output.suffix)
        scratch(output).write_text(text, encoding="utf-8", newline="")
        return
    for path, output in scene.outputs.items():
        total_s = plan.new_time(_duration_s([path], scene.tracks[path][0]))
        with progress(f"Writing {output.name}", total_s) as advance:
            media.write_media(path, scratch(output), plan, scene.tracks[path], reencode, advance)
