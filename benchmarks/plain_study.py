"""The 2013 GMM grid as a straightforward script on the same libraries: the peer of the workflow.

Usage: python plain_study.py CORPUS OUTPUT.csv
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import python_speech_features as psf
import soundfile
from parselmouth.praat import call
from scipy.ndimage import convolve1d, median_filter, uniform_filter1d
from sklearn.metrics import auc, roc_curve
from sklearn.mixture import GaussianMixture

SETS = {
    "filler": {"all": "mfcc pi_fp form_nas specdist", "mfcc+specdist": "mfcc specdist"},
    "laughter": {"all": "mfcc pi_laugh formants vq", "mfcc+vq": "mfcc vq"},
}


def delta(x):
    return convolve1d(x, np.arange(4, -5, -1) / 60, axis=0, mode="nearest")


def mean_and_sd(x):
    mean, square = (uniform_filter1d(values, 9, axis=0, mode="nearest") for values in (x, x**2))
    return np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0))])


def four(x):
    return np.hstack([x, delta(x), mean_and_sd(x)])


def features(path):
    signal, rate = soundfile.read(path)
    times = (np.arange(len(signal) // 160) + 0.5) / 100
    sound, padded = parselmouth.Sound(signal, rate), np.pad(signal, 120)

    def gridded(track, values):
        return np.interp(times, track.xs()[values > 0], values[values > 0])

    pitch, level, burg = (
        sound.to_pitch(0.01),
        sound.to_intensity(100, 0.01),
        sound.to_formant_burg(0.01),
    )
    hz, candidates = pitch.selected_array["frequency"], pitch.to_array()
    periodic = (candidates["frequency"] > 0) & (candidates["frequency"] < 600)
    voicing = gridded(
        pitch, np.where(periodic, candidates["strength"], 0).max(0).clip(1e-3, 0.9999)
    )
    prosody = np.column_stack([np.log(gridded(pitch, hz)), gridded(level, level.values[0])])
    formants = np.column_stack(
        [gridded(burg, call(burg, "To Matrix", n).values[0]) for n in (1, 2)]
    )
    cepstra = psf.mfcc(padded, winfunc=np.hamming)[: len(times)]
    mfcc = np.hstack([cepstra, delta(cepstra), delta(delta(cepstra))])
    frames = psf.sigproc.framesig(padded, 400, 160)[: len(times)]
    power = psf.sigproc.powspec(frames * np.hanning(400), 512) + 1e-16
    db = 10 * np.log10(power)
    low, mid, high = (db[:, a:b].max(1) for a, b in ((0, 64), (64, 160), (160, 256)))
    slope = 10 * np.log10(power[:, 32:128].mean(1) / power[:, :32].mean(1))
    upper = np.polyfit(np.arange(32, 256) / 32, db[:, 32:256].T, 1)[0]
    quality = np.column_stack(
        [low - 2 * mid + high, mid - high, mid, low - mid, low - high, slope, upper]
    )
    nasal = np.column_stack(
        [db[:, :10].max(1) - db[:, 10:176].max(1), db[:, :26].argmax(1) * 31.25]
    )
    steps = [np.linalg.norm(np.diff(x, axis=0, prepend=x[:1]), axis=1) for x in (mfcc, formants)]
    crossings = np.diff(frames < 0).mean(1)
    hnr = 10 * np.log10(voicing / (1 - voicing))
    voice = np.column_stack([voicing, hnr, np.interp(times, pitch.xs(), hz), crossings])
    base = np.hstack([mfcc, voice, delta(voice)])
    return times, {
        "mfcc": mfcc,
        "pi_fp": four(prosody)[:, [2, 3, 6, 7]],
        "pi_laugh": four(prosody),
        "formants": four(formants),
        "form_nas": np.hstack([four(formants), nasal, mean_and_sd(nasal)]),
        "specdist": four(np.column_stack(steps)),
        "vq": four(quality),
        "compare": np.hstack([base, mean_and_sd(base)]),
    }


def error_rates(scores, truth):
    fpr, tpr, _ = roc_curve(truth, scores)
    return 100 * fpr[np.argmin(np.abs(fpr + tpr - 1))], auc(fpr, tpr)


def main(folder, output):
    recordings = pd.read_csv(folder / "recordings.csv").sort_values("recording")
    events = dict(list(pd.read_csv(folder / "events.csv").groupby(["recording", "label"])))
    data = {r.recording: features(folder / r.path) for r in recordings.itertuples()}
    train, dev = (recordings.recording[recordings.partition == name] for name in ("train", "dev"))
    subsets = {"odd": train[0::2], "even": train[1::2], "dev": dev}

    def labelled(name, label):
        times, spans = data[name][0], events.get((name, label), pd.DataFrame())
        return (
            sum(((times >= e.start) & (times < e.end) for e in spans.itertuples()), 0 * times) > 0
        )

    rows = []
    for label, joined in SETS.items():
        truth = {
            s: np.concatenate([labelled(n, label) for n in names]) for s, names in subsets.items()
        }
        for name in (*joined["all"].split(), *joined, "compare"):
            parts = joined.get(name, name).split()
            x = {
                s: [np.hstack([data[n][1][p] for p in parts]) for n in names]
                for s, names in subsets.items()
            }
            cuts = {s: np.cumsum([len(each) for each in x[s]])[:-1] for s in x}
            x = {s: np.vstack(x[s]) for s in x}
            x = {s: (x[s] - x["odd"].mean(0)) / x["odd"].std(0) for s in x}
            for components in (4, 8, 16, 32, 64, 128, 256):
                settings = {"covariance_type": "diag", "max_iter": 5, "tol": 0, "reg_covar": 0.01}
                target, other = (
                    GaussianMixture(
                        components, init_params="k-means++", random_state=0, **settings
                    ).fit(x["odd"][own])
                    for own in (truth["odd"], ~truth["odd"])
                )
                llr = {
                    s: target.score_samples(x[s]) - other.score_samples(x[s])
                    for s in ("even", "dev")
                }
                for median in range(1, 122, 10):
                    (eer_even, _), (eer, area) = (
                        error_rates(
                            np.concatenate(
                                [
                                    median_filter(own, median, mode="nearest")
                                    for own in np.split(llr[s], cuts[s])
                                ]
                            ),
                            truth[s],
                        )
                        for s in llr
                    )
                    rows.append((label, name, components, median, eer, area, eer_even))
    columns = ["label", "features", "components", "median", "eer", "auc", "eer_even"]
    pd.DataFrame(rows, columns=columns).to_csv(output, index=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), sys.argv[2])
