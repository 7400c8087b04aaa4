"""A dialogue agent that gives the next step of a recipe whenever the listener says "mhm".

python examples/agent.py [MODEL] [RECORDING]

It listens to the microphone, unless a recording stands in for the listener.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import nonlex
from nonlex.audio import microphone
from nonlex.audio.feed import Feed, read_file

STEPS = ["Boil a litre of water.", "Add the pasta and some salt.", "Drain it after ten minutes."]


def confirmations(detector: nonlex.Detector, feed: Feed) -> Iterator[nonlex.Event]:
    stream = detector.select(["confirmation"]).stream(rate_hz=feed.rate_hz)
    for samples, lost_s in feed.pieces:
        yield from stream.skip(lost_s)
        yield from stream.push(samples)
    yield from stream.close()


def instruct(heard: Iterator[nonlex.Event]) -> None:
    for step in STEPS:
        print(f"Agent: {step}", flush=True)
        if (event := next(heard, None)) is None:
            return
        print(f"Listener: mhm ({event.end:.2f} s)")
    print("Agent: Enjoy your meal.")


def main(model: str = "default", recording: str | None = None) -> None:
    detector = nonlex.load(model)
    if recording:
        instruct(confirmations(detector, read_file(Path(recording))))
    else:
        with microphone.listen() as feed:
            instruct(confirmations(detector, feed))


if __name__ == "__main__":
    main(*sys.argv[1:])
