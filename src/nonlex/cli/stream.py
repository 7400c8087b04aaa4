"""Detect live, from a microphone, a file or standard input.

Each event is printed as soon as it is final: as a line of JSON with start, end, label and score,
or on a terminal as text above a level meter. Times are seconds from the start of the stream.
Ctrl-C stops, after printing the events that were pending.
"""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from nonlex.audio import microphone
from nonlex.audio.convert import FORMATS, Layout, to_mono
from nonlex.audio.feed import Feed, Piece, paced, read_file, read_pcm
from nonlex.cli.model_options import add_model_options, chosen_detector
from nonlex.cli.output import print_note, print_rows
from nonlex.cli.stream_view import Lines, view
from nonlex.detection.rules import Report
from nonlex.detection.stream import Stream
from nonlex.errors import NonlexError
from nonlex.wording import counted

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MUTED_AFTER_S = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "-i",
        "--input",
        metavar="FILE",
        help="a recording, or - for raw PCM or WAV on standard input (default: the microphone)",
    )
    source.add_argument("-d", "--device", help="an input device's number, or a part of its name")
    source.add_argument("--list-devices", action="store_true", help="list the input devices")
    parser.add_argument(
        "--realtime", action="store_true", help="take the input at the pace of a live recording"
    )
    parser.add_argument("--json", action="store_true", help="print JSON lines on a terminal too")
    parser.add_argument(
        "--onsets",
        action="store_true",
        help="also report each sound as it begins; an event or a withdrawal follows",
    )
    add_model_options(parser)
    audio = parser.add_argument_group("audio layout")
    audio.add_argument(
        "-r", "--rate", type=int, metavar="HZ", help="the sample rate of raw PCM or the microphone"
    )
    audio.add_argument(
        "--sample-format",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"of raw PCM: {', '.join(FORMATS)} (default: s16le)",
    )
    audio.add_argument(
        "--channels", type=int, metavar="N", help="of raw PCM or the microphone (default: 1)"
    )
    audio.add_argument(
        "--channel", type=int, metavar="N", help="use one channel, from 0 (default: mix them)"
    )
    audio.add_argument(
        "--track", type=int, metavar="N", help="use one sound track of a file, from 0"
    )


def run(args: argparse.Namespace) -> int:
    if args.list_devices:
        rows = [
            (d.number, d.name, d.system, d.channels, d.rate_hz, "yes" if d.default else None)
            for d in microphone.devices()
        ]
        print_rows(("device", "name", "system", "channels", "rate_hz", "default"), rows)
        return 0
    if args.track is not None and not (_is_file(args.input) and args.rate is None):
        raise NonlexError("--track needs a recording as --input. For live audio, use --channel.")
    if args.input is None:
        if args.sample_format or args.realtime:
            raise NonlexError("--sample-format and --realtime need --input. For a pipe, add -i -.")
        # A missing microphone should be reported before a model's download, not after it.
        microphone.choose(microphone.devices(), args.device)
    detector = chosen_detector(args)
    # Load the model before the recording starts, so that no backlog builds up meanwhile.
    detector.stream()
    with ExitStack() as stack:
        feed = _microphone(args, stack) if args.input is None else _input(args, stack)
        caught = stack.enter_context(_catching_signals())
        shown = stack.enter_context(view(args.json, args.onsets))
        if args.input is None:
            shown.note(f"Listening to {feed.name} at {feed.rate_hz} Hz. Ctrl-C stops.")
            feed = replace(feed, pieces=_noticing_mute(feed, shown))
        stream = detector.stream(feed.rate_hz, onsets=args.onsets)
        _follow(paced(feed) if args.realtime else feed, stream, shown, caught)
    # A signal is the usual end of a live source, but it leaves a file unfinished.
    return 128 + caught[0] if caught and _is_file(args.input) else 0


def _follow(feed: Feed, stream: Stream[Report], shown: Lines, caught: list[int]) -> None:
    try:
        for samples, lost_s in feed.pieces:
            if lost_s:
                before_s = stream.elapsed_s
                shown.events(stream.skip(lost_s))
                shown.note(
                    f"Input overrun: {lost_s:.2f} s of audio were lost at {before_s:.2f} s. Later "
                    "times allow for it. Close other programs."
                )
            shown.events(stream.push(samples))
            shown.level(samples, stream.elapsed_s)
            if caught:
                break
    finally:
        shown.events(stream.close())


@contextmanager
def _catching_signals() -> Iterator[list[int]]:
    """Collects signals, as an exception would leave the stream half updated. A second one kills."""
    caught: list[int] = []

    def catch(number: int, _frame: object) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_DFL)

    previous = {number: signal.signal(number, catch) for number in _STOP_SIGNALS}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_file(name: str | None) -> bool:
    return name is not None and name != "-" and not _is_pipe(Path(name))


def _is_pipe(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def _microphone(args: argparse.Namespace, stack: ExitStack) -> Feed:
    channels = max(0, args.channel or 0) + 1 if args.channels is None else args.channels
    feed = stack.enter_context(microphone.listen(args.device, args.rate, channels))
    return _one_channel(feed, args.channel)


def _input(args: argparse.Namespace, stack: ExitStack) -> Feed:
    given = {"rate_hz": args.rate, "sample_format": args.sample_format, "channels": args.channels}
    given = {name: value for name, value in given.items() if value is not None}
    if _is_file(args.input) and args.rate is None:
        if given:
            raise NonlexError("--sample-format and --channels describe raw PCM. Add its --rate.")
        return read_file(Path(args.input), args.channel, track=args.track)
    stated = None if args.rate is None else Layout(**given)
    try:
        path = Path(args.input)
        file = sys.stdin if args.input == "-" else stack.enter_context(path.open("rb"))
    except OSError as error:
        raise NonlexError(f"{args.input}: {error.strerror}.") from error
    if file is None or file.isatty():
        raise NonlexError("Nothing is piped in. Pipe audio in, or drop --input for the microphone.")
    feed, layout = read_pcm(file.fileno(), args.input, stated)
    if replace(layout, **given) != layout:
        print_note(
            f"The input's WAV header overrules the options: {layout.rate_hz} Hz, "
            f"{layout.sample_format}, {counted(layout.channels, 'channel')}."
        )
    return _one_channel(feed, args.channel)


def _one_channel(feed: Feed, channel: int | None) -> Feed:
    if channel is None:
        return feed
    pieces = (
        Piece(to_mono(samples, channel) if len(samples) else samples, lost_s)
        for samples, lost_s in feed.pieces
    )
    return replace(feed, pieces=pieces)


def _noticing_mute(feed: Feed, shown: Lines) -> Iterator[Piece]:
    """A microphone that is muted, or that the system withholds, sends zeros and no error."""
    silent = 0
    for piece in feed.pieces:
        yield piece
        silent += len(piece.samples)
        if piece.samples.any():
            break
        if silent >= _MUTED_AFTER_S * feed.rate_hz:
            shown.note("The microphone is silent. Unmute it, or allow this terminal to use it.")
            break
    yield from feed.pieces
