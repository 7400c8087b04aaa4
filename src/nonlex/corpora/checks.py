"""What can be wrong with a corpus whose files each read well."""

from dataclasses import replace
from pathlib import Path

from nonlex.corpora.draft import Draft
from nonlex.corpora.tables import moved_audio
from nonlex.errors import NonlexError

# Annotation tools round times, and decoders differ in how much padding they keep.
_END_SLACK_S = 0.5


def check_files(folder: Path, draft: Draft) -> set[str]:
    """Settle where each listed recording's audio is. Return the names of those that have none."""
    missing = set()
    for name, (place, written) in draft.rows.items():
        if name not in draft.recordings or draft.recordings[name].path.is_file():
            continue
        if found := moved_audio(folder, written):
            draft.recordings[name] = replace(draft.recordings[name], path=found)
        else:
            missing.add(name)
            draft.problems.append(
                f"{place}: there is no file {written}. Give its path from {folder}."
            )
    return missing


def check_partitions(draft: Draft) -> None:
    """Scores flatter a detector that has heard the speaker, or the very audio, in training."""
    first: dict[tuple[str, str], str | None] = {}
    reported = set()
    for name, recording in draft.recordings.items():
        if recording.partition is None:
            continue
        audio = str(recording.path)
        if recording.channel is not None:
            audio += f", channel {recording.channel}"
        for kind, who in (
            ("speaker", recording.speaker),
            ("group", recording.group),
            ("audio", audio),
        ):
            if not who or (kind, who) in reported:
                continue
            if (other := first.setdefault((kind, who), recording.partition)) != recording.partition:
                reported.add((kind, who))
                draft.problems.append(
                    f"{draft.rows[name][0]}: {kind} {who!r} is in both {other} and "
                    f"{recording.partition}. Put all of its recordings in one partition."
                )


def check_audio(draft: Draft, missing: set[str]) -> dict[str, float]:
    """Open each recording, compare its events with its length, and return the lengths."""
    from nonlex.audio.decode import probe

    durations = {}
    for name, recording in draft.recordings.items():
        if name in missing:
            continue
        try:
            info = probe(recording.path)
        except NonlexError as error:
            draft.problems.append(str(error))
            continue
        durations[name] = info.duration_s
        if (recording.channel or 0) >= info.channels:
            draft.problems.append(
                f"{draft.rows[name][0]}: there is no channel {recording.channel}. "
                f"The audio has {info.channels}, counted from 0."
            )
        late = [
            found
            for found in draft.events.get(name, ())
            if found[0].end > info.duration_s + _END_SLACK_S or found[0].start >= info.duration_s
        ]
        if late:
            event, file, place = late[0]
            others = f", as do {len(late) - 1} more" if len(late) > 1 else ""
            remedy = (
                "Are the times in milliseconds? Give seconds."
                if event.end > 10 * info.duration_s
                else "Correct the time, or check that this is the right audio."
            )
            draft.problems.append(
                f"{file}, {place}: the event ends at {event.end:g} s, after the end of {name!r} "
                f"at {info.duration_s:.2f} s{others}. {remedy}"
            )
    return durations
