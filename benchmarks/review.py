"""How soon `nonlex review` opens three hours with 2,000 events, and plays each next event.

    python -m benchmarks.review [--browser firefox] [--suffixes wav mp3 m4a] [--decisions 100]

It needs what the browser tests need. The audio is noise, which costs what speech does. Times are
wall times, and end at the browser's `playing` event: a sound card's own delay comes on top.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import psutil

from tests.conftest import BROWSERS, Tab, start_browser

MINUTES, EVENTS, RATE_HZ = 180, 2000, 44100
CODECS = {"wav": "pcm_s16le", "mp3": "libmp3lame", "m4a": "aac"}
# Each decision comes this long after its event began to sound: sooner than anybody could judge.
PAUSE_MS = 200
DECIDE = """
const [count, pause, done] = arguments;
const delays = [];
for (let index = 0; index < count; index++) {
  await new Promise((resume) => setTimeout(resume, pause));
  const playing = new Promise((resume) => (player.onplaying = resume));
  const start = performance.now();
  const key = new KeyboardEvent("keydown", { key: "kj"[index % 2], bubbles: true });
  document.body.dispatchEvent(key);
  await playing;
  delays.push(performance.now() - start);
}
done(delays);
"""


def write_recording(path: Path) -> None:
    """One minute is encoded, and its packets are repeated."""
    noise = np.random.default_rng(0).normal(0, 0.05, (1, 60 * RATE_HZ)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
    frame.sample_rate, frame.pts = RATE_HZ, 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream(CODECS[path.suffix[1:]], RATE_HZ, layout="mono")
        minute = [(bytes(packet), packet.duration) for packet in stream.encode(frame)]
        position = 0
        while position < MINUTES * 60 * RATE_HZ:
            for content, duration in minute:
                packet = av.Packet(content)
                packet.stream, packet.time_base = stream, stream.codec_context.time_base
                packet.pts = packet.dts = position
                packet.duration = duration
                container.mux(packet)
                position += duration


def write_events(path: Path) -> None:
    rng = np.random.default_rng(0)
    starts = np.sort(rng.uniform(1, MINUTES * 60 - 2, EVENTS))
    rows = [f"{start:.2f},{start + 0.4:.2f},filler,{rng.uniform(0.5, 1):.3f}" for start in starts]
    path.write_text("\n".join(["start,end,label,score", *rows]))


def megabytes(process: psutil.Process) -> float:
    return sum(p.memory_full_info().uss for p in [process, *process.children(recursive=True)]) / 1e6


def measure(tab: Tab, audio: Path, decisions: int) -> None:
    write_events(events := audio.with_name("events.csv"))
    line = [sys.executable, "-m", "nonlex", "review", audio, "--events", events, "--no-browser"]
    began = time.perf_counter()
    with subprocess.Popen(
        [*line, "-o", f"{audio}.csv"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            address = server.stdout.readline().strip()
            serving_s = time.perf_counter() - began
            tab.open(address).wait("drawnView === view")
            opened_s = time.perf_counter() - began
            print(f"{audio.name}: address after {serving_s:.2f} s, first event {opened_s:.2f} s")
            # A browser plays nothing until a real key has been pressed.
            tab.press("e")
            # The first order is timed while the overview is still being read.
            for index, order in enumerate(("by time", "least certain first")):
                tab.click("#order option", index)
                delays = tab.driver.execute_async_script(DECIDE, decisions, PAUSE_MS)
                pids = server.pid, tab.driver.service.process.pid
                own_mb, browser_mb = (megabytes(psutil.Process(pid)) for pid in pids)
                print(
                    f"  {order}: key to sound {np.median(delays):.0f} ms, 95% within "
                    f"{np.percentile(delays, 95):.0f} ms; then {own_mb:.0f} MB, and the browser "
                    f"{browser_mb:.0f} MB",
                    flush=True,
                )
            tab.open("about:blank")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browser", choices=BROWSERS, default="chromium")
    parser.add_argument("--suffixes", nargs="+", choices=CODECS, default=list(CODECS))
    parser.add_argument("--decisions", type=int, default=100, help="in each of the two orders")
    args = parser.parse_args()
    driver, _ = start_browser(args.browser, *map(shutil.which, BROWSERS[args.browser]))
    with driver:
        driver.set_script_timeout(60 + args.decisions)
        for suffix in args.suffixes:
            with tempfile.TemporaryDirectory() as folder:
                write_recording(audio := Path(folder, f"long.{suffix}"))
                measure(Tab(driver), audio, args.decisions)


if __name__ == "__main__":
    main()
