"""Time every other feature on a small and a large input. Usage: python -m benchmarks.features"""

from functools import partial

import numpy as np
import soundfile
import soxr

import nonlex
from benchmarks import inputs
from benchmarks.processes import NONLEX, call
from benchmarks.timing import one_thread, timed
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import FORMATS, annotation_bytes, read_annotations
from nonlex.audio.decode import read
from nonlex.evaluation.events import count_events
from nonlex.evaluation.frames import eer_and_auc, resampled_rocs
from nonlex.features.sets import SETS
from nonlex.features.tracks import TRACKS, extract


def on_audio(duration_s):
    samples, tracks = inputs.samples(duration_s), {}
    network = nonlex.load().network
    for name in TRACKS:
        tracks[name] = extract(name, samples, network=network)
        yield f"track {name}", partial(extract, name, samples, network=network)
    for name, features in SETS.items():
        yield f"set {name}", partial(features.frames, tracks)
    for suffix in ("wav", "flac", "mp3"):
        path = inputs.SCRATCH / f"cd.{suffix}"
        soundfile.write(path, soxr.resample(samples, 16_000, 44_100), 44_100)
        yield f"decode 44.1 kHz {suffix}", partial(read, path)
    yield "Python detect", partial(nonlex.detect, inputs.recording(duration_s))


def on_events(count):
    events = [Event(2 * i, 2 * i + 0.5, "filler", 0.9) for i in range(count)]
    for name, format in FORMATS.items():
        write = partial(annotation_bytes, [Annotation("talk", events, 2 * count)], name)
        (path := inputs.SCRATCH / f"talk{format.suffix}").write_bytes(write())
        yield f"write {name}", write
        yield f"read {name}", partial(read_annotations, path)
    yield "match events", partial(count_events, events, events, "filler", "collar")
    rng = np.random.default_rng(inputs.SEED)
    truth = (rng.random(200 * count) < 0.05).astype(np.int8)
    scores, units = rng.normal(truth).astype(np.float32), rng.integers(50, size=len(truth))
    yield "EER and AUC", partial(eer_and_auc, scores, truth)
    yield "their bootstrap", lambda: resampled_rocs(scores, truth, units, 0).eer


def commands(duration_s):
    audio, corpus = inputs.recording(duration_s), inputs.corpus(max(12, duration_s // 10), 10)
    for name, arguments in {
        "--help": ["--help"],
        "detect": ["detect", audio],
        "detect folder": ["detect", corpus],
        "detect html": ["detect", audio, "--format", "html"],
        "stream": ["stream", "--input", audio],
        "corpus": ["corpus", corpus],
        "evaluate": ["evaluate", corpus, corpus / "events.csv"],
        "train": ["train", corpus, "--output", inputs.SCRATCH / "model", "--force"],
    }.items():
        yield f"nonlex {name}", partial(call, *NONLEX, *arguments)


def show(title, jobs, sizes):
    columns = [{name: timed(job, 1.0)[1] for name, job in jobs(size)} for size in sizes]
    print(f"\n{title:28}" + "".join(f"{size:>12}" for size in sizes))
    for name in columns[0]:
        print(
            f"{name:28}" + "".join(f"{1000 * column[name]:9.1f} ms" for column in columns),
            flush=True,
        )


show("seconds of audio, all cores", commands, (10, 1200))
with one_thread():
    show("seconds of audio, one core", on_audio, (10, 1200))
    show("events, 200 frames each", on_events, (50, 20_000))
