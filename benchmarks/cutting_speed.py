"""`nonlex cut` on long files: picture against sound, and time and memory beside its peers.

    python -m benchmarks.cutting_speed sync    500 cuts in an hour, by flashes and beeps
    python -m benchmarks.cutting_speed video   beside ffmpeg making the same cuts
    python -m benchmarks.cutting_speed audio   an hour to MP3
    python -m benchmarks.cutting_speed erm     beside erm, with --whisper FOLDER

All need the ffmpeg program, and `audio` and `erm` the Croatian corpus.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd
import soundfile

from benchmarks.cutting import CORPORA, CROATIAN
from nonlex.editing.video import ENCODERS

CUT = [sys.executable, "-m", "nonlex", "cut", "--force"]
FFMPEG = ["ffmpeg", "-v", "error", "-y"]
# A process's peak memory starts at its parent's, so a small parent runs each command.
WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def measured(name, *command):
    """Run a command, print its costs, and return its CPU and wall seconds."""
    start = time.perf_counter()
    used = subprocess.check_output([sys.executable, "-S", "-c", WATCHER, *map(str, command)])
    (cpu_s, peak_kb), wall_s = map(float, used.split()), time.perf_counter() - start
    print(f"{name}: {cpu_s:.1f} s CPU, {wall_s:.1f} s wall, {peak_kb / 1024:.0f} MB", flush=True)
    return np.array([cpu_s, wall_s])


def write_events(path, starts_s, rng):
    ends_s = starts_s + rng.uniform(0.15, 0.8, len(starts_s))
    pd.DataFrame({"start": starts_s, "end": ends_s, "label": "filler"}).to_csv(path, index=False)


def flashing(path, times_s, flashes):
    """A film with frames at these times, in which each white frame starts a beep."""
    with av.open(str(path), "w") as file:
        options = {"preset": "ultrafast", "g": "60", "bf": "2"}
        picture = file.add_stream("libx264", 30, options, width=32, height=32)
        picture.codec_context.time_base = picture.time_base = Fraction(1, 90_000)
        picture.codec_context.framerate = Fraction(
            1 / np.median(np.diff(times_s))
        ).limit_denominator(1001)
        picture.codec_context.thread_count = 1
        sound = file.add_stream("alac", 8000, layout="mono")
        samples = np.zeros((1, round(8000 * times_s[-1])), np.int16)
        for at in np.rint(8000 * times_s[flashes]).astype(int):
            samples[0, at : at + 80] = 20_000 * np.cos(np.arange(80) * np.pi / 4)
        frame = av.AudioFrame.from_ndarray(samples, "s16p", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        file.mux([*sound.encode(frame), *sound.encode(None)])
        black, white = (
            av.VideoFrame.from_ndarray(np.full((32, 32), level, np.uint8), "gray").reformat(
                format="yuv420p"
            )
            for level in (0, 255)
        )
        flashes = set(flashes.tolist())
        for number, time_s in enumerate(times_s):
            frame = white if number in flashes else black
            frame.pts, frame.time_base = round(time_s * 90_000), Fraction(1, 90_000)
            file.mux(picture.encode(frame))
        file.mux(picture.encode(None))


def sync(args):
    rng, source, output = np.random.default_rng(0), args.scratch / "a.mp4", args.scratch / "b.mp4"
    lengths_s = {
        "25": np.full(90_000, 1 / 25),
        "29.97": np.full(107_892, 1001 / 30_000),
        "variable": rng.choice([1 / 60, 1 / 30, 1 / 24, 1 / 15], 100_000, p=[0.1, 0.6, 0.2, 0.1])
        + rng.uniform(-0.002, 0.002, 100_000),
    }
    for name, each_s in lengths_s.items():
        times_s, slots_s = np.append(0, np.cumsum(each_s)), np.arange(500) * 7.18
        flashing(source, times_s, times_s.searchsorted(slots_s + 6.5))
        write_events(events := args.scratch / "a.csv", slots_s + rng.uniform(0.5, 5.4, 500), rng)
        measured(name, *CUT, source, "--events", events, "--exact", "-o", output)
        # The ffmpeg program reads the result, as a player would.
        both = [
            "ffmpeg",
            "-v",
            "info",
            "-nostats",
            "-copyts",
            "-i",
            output,
            "-vsync",
            "passthrough",
        ]
        filters = "[0:v]signalstats,metadata=select:lavfi.signalstats.YAVG:128:greater,showinfo"
        filters += ";[0:a]silencedetect=-20dB:0.1"
        log = subprocess.check_output(
            [*both, "-filter_complex", filters, "-f", "null", "-"],
            stderr=subprocess.STDOUT,
            text=True,
        )
        flashes_s = np.array(re.findall(r" pts: *(\d+) ", log), float) / 90_000
        sound = subprocess.check_output(
            [*FFMPEG, "-i", output, "-af", "aresample=async=1:first_pts=0", "-f", "s16le", "-"]
        )
        loud_s = np.flatnonzero(np.abs(np.frombuffer(sound, "<i2")) > 8000) / 8000
        beeps_s = loud_s[np.diff(loud_s, prepend=-1) > 0.1]
        worst_ms = 1000 * np.abs(flashes_s - beeps_s).max()
        print(
            f"  {len(flashes_s)} flashes and {len(beeps_s)} beeps, {worst_ms:.2f} ms apart at most"
        )


def video(args):
    rng, length_s = np.random.default_rng(0), args.seconds or 60
    source, ours, theirs = (args.scratch / f"{name}.mp4" for name in ("source", "ours", "theirs"))
    quality = [word for key, value in ENCODERS["h264"][1].items() for word in (f"-{key}", value)]
    inputs = f"-f lavfi -i testsrc2=s={args.size}:r=30 -f lavfi -i anoisesrc=c=pink:r=48000:a=0.1"
    coding = f"-t {length_s} -c:v libx264 -preset veryfast -g 60 -c:a aac -b:a 96k"
    subprocess.run([*FFMPEG, *inputs.split(), *coding.split(), source], check=True)
    for every_s in (15, 7.2, 2):
        slots_s = np.arange(0, length_s - every_s + 0.01, every_s)
        starts_s = slots_s + rng.uniform(0, every_s - 0.9, len(slots_s))
        write_events(events := args.scratch / "a.csv", starts_s, rng)
        options = ["--events", events, "--exact", "--edits", args.scratch / "edits.csv"]
        print(f"A cut every {every_s} s")
        mine = measured("  nonlex", *CUT, source, *options, "-o", ours)
        edits = pd.read_csv(args.scratch / "edits.csv").eval("pause = (new_end - new_start) / 2")
        kept = "+".join(
            f"between(t,{e.start + e.pause},{e.end - e.pause})" for e in edits.itertuples()
        )
        filters = ["-vf", f"select='not({kept})',setpts=N/FRAME_RATE/TB"]
        filters += ["-af", f"aselect='not({kept})',asetpts=N/SR/TB"]
        peer = measured(
            "  ffmpeg", *FFMPEG, "-i", source, *filters, *quality, "-b:a", "96k", theirs
        )
        print("  {:.1f}x by CPU, {:.1f}x by wall time".format(*(peer / mine)))


def speech(path, length_s):
    """Croatian utterances in a row, as a podcast's MP3: 44.1 kHz, mono, 128 kbit/s."""
    files = sorted((CORPORA / CROATIAN / "audio").glob("*.flac"))
    with soundfile.SoundFile(plain := path.with_suffix(".wav"), "w", 16_000, 1) as file:
        for each in files:
            if file.frames < 16_000 * length_s:
                file.write(soundfile.read(each)[0])
    options = f"-t {length_s} -ar 44100 -b:a 128k -compression_level 9"
    subprocess.run([*FFMPEG, "-i", plain, *options.split(), path], check=True)
    return path


def audio(args):
    source = speech(args.scratch / "talk.mp3", args.seconds or 3600)
    measured("nonlex", *CUT, source, "-o", args.scratch / "clean.mp3")


def erm(args):
    source = speech(args.scratch / "talk.mp3", args.seconds or 120)
    mine = measured("nonlex", *CUT, source, "-o", args.scratch / "clean.mp3")
    options = ["--model", args.whisper, "--device", "cpu", "--compute-type", "int8"]
    peer = measured("erm, to WAV", args.erm, source, *options, "-o", args.scratch / "clean.wav")
    print("{:.1f}x by CPU, {:.1f}x by wall time".format(*(peer / mine)))


def main():
    jobs = {job.__name__: job for job in (sync, video, audio, erm)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seconds", type=int, help="the input's length")
    parser.add_argument("--size", default="1280x720", help="for video")
    parser.add_argument("--erm", default="erm", help="the program")
    parser.add_argument("--whisper", default="small", help="a faster-whisper model or its folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.scratch = Path(folder)
        jobs[args.job](args)


if __name__ == "__main__":
    main()
