"""The AMI Meeting Corpus, with one recording for each headset."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from nonlex.annotations.document import number
from nonlex.annotations.elan import parse_xml
from nonlex.annotations.events import IGNORE, Event
from nonlex.corpora.corpus import Recording
from nonlex.corpora.download import Archive, download, is_address
from nonlex.corpora.tables import write_tables
from nonlex.errors import NonlexError

ADDRESS = "https://groups.inf.ed.ac.uk/ami"
# Two train meetings, one dev and one test, each of about 20 minutes and with other people.
DEFAULT_MEETINGS = ("ES2002a", "ES2008a", "ES2011a", "ES2004a")

_ANNOTATIONS = "ami_public_manual_1.6.2.zip"
_DEV = ("ES2003", "ES2011", "IS1008", "TS3004", "TS3006", "IB40")
_TEST = ("ES2004", "ES2014", "IS1009", "TS3003", "TS3007", "EN2002")
_UNUSED = "IB4005"
_WORDS = {
    **dict.fromkeys(("um", "uh"), "filler"),
    **dict.fromkeys(("mm-hmm", "uh-huh"), "confirmation"),
    # Each of these may be a filler, a confirmation or neither.
    **dict.fromkeys(("mm", "hmm", "hm", "ah", "eh", "huh", "er", "erm", "mm-mm", "uh-uh"), IGNORE),
}
# Two in five laughs are marked as an instant. The sound lies somewhere around it.
_BEFORE_LAUGH_S, _AFTER_LAUGH_S = 0.5, 1.5


def partition(meeting: str) -> str:
    """The corpus's usual partition, which goes by series."""
    if meeting.startswith(_DEV):
        return "dev"
    return "test" if meeting.startswith(_TEST) else "train"


def prepare(
    folder: Path, *, meetings: Sequence[str], source: str | None, store: Path | None = None
) -> None:
    """Write the corpus's tables into `folder`, and what it fetches there or into `store`.

    `meetings` may also name a series, such as ES2002, or be `all`. `source` is a mirror's base
    address, or a zip archive or folder that has both the annotations and the headsets' audio.
    """
    source = (source or ADDRESS).rstrip("/")
    store = store or folder
    downloads = store / "downloads"
    with ExitStack() as stack:
        local = None if is_address(source) else stack.enter_context(Archive(source, downloads))
        if local is not None and "meetings.xml" in local:
            words = local
        else:
            address = f"{source}/AMICorpusAnnotations/{_ANNOTATIONS}"
            packed = address if local is None else str(local.file(_ANNOTATIONS, downloads))
            words = stack.enter_context(Archive(packed, downloads / _ANNOTATIONS))
        # Every transcript is found first, so that a mistake shows before the long downloads.
        headsets = [
            (meeting, channel, person, words.file(f"{meeting}.{agent}.words.xml", downloads))
            for meeting, agent, channel, person in _headsets(
                words.file("meetings.xml", downloads), meetings or DEFAULT_MEETINGS
            )
        ]
        recordings = []
        for meeting, channel, person, transcript in headsets:
            name = f"{meeting}.Headset-{channel}"
            if local is None:
                address = f"{source}/AMICorpusMirror/amicorpus/{meeting}/audio/{name}.wav"
                audio = download(address, store / "audio" / f"{name}.wav")
            else:
                audio = local.file(f"{name}.wav", store / "audio")
            events = tuple(read_events(transcript, _duration_s(audio, downloaded=local is None)))
            recordings.append(Recording(name, audio, events, person, partition=partition(meeting)))
    write_tables(folder, recordings)


def _duration_s(audio: Path, *, downloaded: bool) -> float:
    from nonlex.audio.decode import probe

    try:
        return probe(audio).duration_s
    except NonlexError as error:
        if not downloaded:
            raise
        audio.unlink()
        raise NonlexError(f"{error} Running again downloads it anew.") from error


def _headsets(table: Path, wanted: Sequence[str]) -> Iterator[tuple[str, str, str, str]]:
    """Meeting, agent letter, headset and person. The letter does not give the headset."""
    known = {
        meeting.get("observation", ""): meeting for meeting in parse_xml(table).iter("meeting")
    }
    chosen: set[str] = set()
    for name in wanted:
        if name.upper() == _UNUSED:
            raise NonlexError(
                f"AMI's usual partition leaves out {_UNUSED}. Choose another meeting."
            )
        found = {m for m in known if name.lower() in ("all", m.lower(), m[:6].lower())} - {_UNUSED}
        if not found:
            raise NonlexError(
                f"AMI has no meeting {name!r}. Name one like ES2002a, a series like ES2002, or all."
            )
        chosen |= found
    for meeting in sorted(chosen):
        for speaker in known[meeting].findall("speaker"):
            agent, channel, person = (
                speaker.get(key, "") for key in ("nxt_agent", "channel", "global_name")
            )
            # These become file names.
            if not all(re.fullmatch(r"\w+", part) for part in (meeting, agent, channel, person)):
                raise NonlexError(f"{table}: the speakers of {meeting!r} are not as AMI has them.")
            yield meeting, agent, channel, person


def read_events(path: Path, duration_s: float) -> list[Event]:
    """One talker's events. Those that the audio's end cuts off become `ignore` spans."""
    try:
        events = list(_events(parse_xml(path), duration_s))
    except ValueError as error:
        raise NonlexError(f"{path}: {error}") from error
    return [
        event if event.end <= duration_s else Event(event.start, duration_s, IGNORE)
        for event in events
        if event.start < min(event.end, duration_s)
    ]


def _events(root: ElementTree.Element, duration_s: float) -> Iterator[Event]:
    # An element without times lies between its neighbours that have them.
    last_s, untimed = 0.0, False
    for element in root:
        label = _label(element)
        times = [
            number(element.attrib[key], key) for key in ("starttime", "endtime") if element.get(key)
        ]
        if not times:
            untimed = untimed or label is not None
            continue
        start, end = times[0], times[-1]
        if untimed:
            yield Event(last_s, start, IGNORE) if start > last_s else _around(start)
        last_s, untimed = end, False
        if label:
            yield Event(start, end, label) if end > start else _around(start)
    if untimed:
        yield _around(min(last_s, duration_s))


def _around(time_s: float) -> Event:
    start, end = max(0.0, time_s - _BEFORE_LAUGH_S), time_s + _AFTER_LAUGH_S
    return Event(round(start, 6), round(end, 6), IGNORE)


def _label(element: ElementTree.Element) -> str | None:
    if element.tag == "vocalsound":
        return "laughter" if element.get("type") == "laugh" else None
    return _WORDS.get((element.text or "").strip().lower()) if element.tag == "w" else None
