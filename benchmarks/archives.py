"""Folders, scans and statistics at scale: python -m benchmarks.archives [PART...].

Each figure is of a whole command, with its worker processes. The audio is synthetic speech,
except in `speech`, which needs the AMI excerpts in ../shared.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

from benchmarks import inputs

NONLEX = [sys.executable, "-m", "nonlex"]


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.cpu_s:.2f} s CPU, {self.wall_s:.2f} s wall, {self.peak_mb:.0f} MB"


def cost(*command, cores=1):
    """The command's cost when it may use only so many cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    if len(allowed) < cores:
        raise SystemExit(f"This needs {cores} cores.")
    with (inputs.SCRATCH / "log").open("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(Path(log.name).read_text()[-3000:])
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss / 1000)


def output(name):
    shutil.rmtree(inputs.SCRATCH / name, ignore_errors=True)
    return f"{inputs.SCRATCH / name}/"


def archive(files, seconds, suffix=".wav", rate_hz=16_000):
    """A folder of links to 20 short recordings or one long one, a hundred to a subfolder."""
    folder = inputs.SCRATCH / f"{files}x{seconds}{suffix}"
    if folder.exists():
        return folder
    speech = inputs.samples(60)
    if rate_hz != 16_000:
        import soxr

        speech = soxr.resample(speech, 16_000, rate_hz)
    paths = [folder / str(i // 100) / f"{i}{suffix}" for i in range(files)]
    distinct = 20 if seconds <= 60 else 1
    for i, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if i >= distinct:
            path.hardlink_to(paths[i % distinct])
            continue
        with soundfile.SoundFile(path, "w", rate_hz, 1) as file:
            for start in range(0, seconds, 60):
                file.write(np.roll(speech, 3 * rate_hz * i)[: min(60, seconds - start) * rate_hz])
    return folder


def planning():
    for suffix in (".wav", ".mp3"):
        folder = archive(100_000, 3, suffix)
        planned = cost(*NONLEX, "scan", folder, "-o", output("plan"), "--shards", 100, "--dry-run")
        print(f"Planning 100,000 {suffix} files, with Snakemake's dry run: {planned}")


def clips():
    long = cost(*NONLEX, "detect", archive(1, 15_000), "-o", output("long"))
    print(f"One file of 15,000 s: {long}")
    for format in ("csv", "parquet"):
        command = [*NONLEX, "detect", archive(5000, 3), "-f", format, "-o", output("clips")]
        short = cost(*command)
        print(f"5,000 clips of 3 s, a {format} file each: {short}")
        print(f"  {long.cpu_s / short.cpu_s:.2f} of the long file's speed")
    print(f"  the same command again: {cost(*command)}")


def cores():
    folder = archive(24, 600)
    one, two = (cost(*NONLEX, "detect", folder, "-o", output("out"), cores=n) for n in (1, 2))
    print(f"24 files of 10 minutes. One core: {one}. Two: {two}.")
    print(f"  {one.wall_s / two.wall_s:.2f} times as fast")


def hours():
    """Two sizes of scan give the cost of an hour apart from the fixed cost."""
    for suffix, rate_hz in ((".wav", 16_000), (".mp3", 44_100)):
        small, large = (
            cost(*NONLEX, "scan", archive(files, 60, suffix, rate_hz), "-o", output("scan"))
            for files in (1, 121)
        )
        per_hour_s = (large.cpu_s - small.cpu_s) / 2
        # 10,000 hours make 200 shards, and none costs more to start than a whole small scan.
        total_h = (10_000 * per_hour_s + 200 * small.cpu_s) / 3600
        print(f"Scan of {suffix} at {rate_hz} Hz. One minute: {small}. Two hours more: {large}.")
        print(f"  {per_hour_s:.1f} s CPU an hour: {total_h:.0f} core-hours for 10,000 hours")


def stats():
    for files in (1, 500):
        folder, results = archive(files, 10), output("results")
        print(f"stats on {files} x 10 s of audio: {cost(*NONLEX, 'stats', folder)}")
        cost(*NONLEX, "detect", folder, "-f", "textgrid", "-o", results)
        grids = sorted(Path(results).rglob("*.TextGrid"))
        print(f"stats on {files} x TextGrid: {cost(*NONLEX, 'stats', *grids)}")
        page = f"{output('page')}stats.html"
        print(f"  as a page: {cost(*NONLEX, 'stats', *grids, '-o', page)}")


def speech():
    """Minutes of speech as detected, beside those from the words, in AMI's held-out mixes."""
    ami = Path(__file__).resolve().parents[2] / "shared/corpora/ami-excerpts"
    listed = pd.read_csv(ami / "recordings.csv").query("partition == 'dev'")
    audio = [ami / path for path in listed[~listed["microphone"].str.startswith("headset")]["path"]]
    # One name for all talkers, so that speech at the same time counts once.
    words, folder = pd.read_csv(ami / "words.csv").assign(speaker="all"), Path(output("speech"))
    words.to_csv(inputs.SCRATCH / "words.csv", index=False)
    minutes = []
    for i, options in enumerate([(), ("--speakers", inputs.SCRATCH / "words.csv")]):
        cost(*NONLEX, "stats", *audio, *options, "--by", "recording", "-o", folder / f"{i}.csv")
        minutes.append(pd.read_csv(folder / f"{i}.csv").groupby("recording")["speech_min"].first())
    both = pd.concat(minutes, axis=1, keys=["detected", "words"]).dropna()
    error = (both["detected"] / both["words"] - 1).abs().median()
    print(f"{len(both)} recordings: {both.sum().round(2).to_dict()}; median error {error:.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planning, clips, cores, hours, stats, speech)}
    for name in sys.argv[1:] or parts:
        parts[name]()
