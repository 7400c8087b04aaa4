"""Whole commands against their peers: `study` on every core, and `detect` on one thread."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import inputs
from benchmarks.timing import Race, agree, timed

NONLEX = [sys.executable, "-m", "nonlex"]


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    return done.stdout


def study(recordings):
    corpus, folder = inputs.corpus(recordings, 8), Path(tempfile.mkdtemp(dir=inputs.SCRATCH))
    ours = [*NONLEX, "run", "gmm_tables", "--config", f"corpus={corpus}", "name=run"]
    peer = [sys.executable, Path(__file__).with_name("plain_study.py"), corpus, "plain.csv"]
    ours_s, peer_s = (
        timed(lambda c=command: call(*c, cwd=folder), 1e-9)[1] for command in (ours, peer)
    )
    both = pd.read_csv(folder / "results/run/tables/gmm_grid.csv").merge(
        pd.read_csv(folder / "plain.csv"), on=["label", "features", "components", "median"]
    )
    # The two start EM from different random points, so single rows may differ by more.
    remark = agree("study", (both["eer_x"] - both["eer_y"]).abs().mean(), 2.5)
    return Race(
        "study", f"{recordings * 8 / 60:.0f} minutes", ours_s, peer_s, f"{remark} EER points"
    )


def detect(minutes):
    """The peer is a bare encoder that finds no events, so there are no answers to compare."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    path, samples = inputs.recording(60 * minutes), inputs.samples(60 * minutes)
    call(*NONLEX, "detect", inputs.recording(10))
    found, ours_s = timed(lambda: call(*NONLEX, "detect", path))

    torch.set_num_threads(1)
    peer = WhisperModel.from_pretrained("openai/whisper-tiny").encoder.eval()
    windows = list(samples.reshape(-1, 30 * 16_000))
    mels = WhisperFeatureExtractor()(
        windows, sampling_rate=16_000, return_tensors="pt"
    ).input_features
    with torch.inference_mode():
        peer_s = timed(lambda: [peer(mel[None]).last_hidden_state.shape for mel in mels])[1]
    return Race(
        "detect", f"{minutes} minutes", ours_s, peer_s, f"{len(found.splitlines()) - 1} events"
    )
