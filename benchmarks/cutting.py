"""What `nonlex cut` does to real speech: words lost, fillers gone, and clicks.

python -m benchmarks.cutting tune      the choices, on the part of train that the model never fitted
python -m benchmarks.cutting words     AMI's words and the Croatian fillers, on dev
python -m benchmarks.cutting whisper   what whisper-base stops hearing (needs faster-whisper)
python -m benchmarks.cutting picture   docs/cut.png
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.stats import chi2

import nonlex
from nonlex.audio import RATE_HZ, decode
from nonlex.editing import planner
from nonlex.editing.plan import Microphone
from nonlex.editing.splicing import FADE_S, Lookback
from nonlex.evaluation.bootstrap import interval, resample_weights
from recipes.sounds import corpus_part

ROOT = Path(__file__).resolve().parents[1]
CORPORA = ROOT.parent / "shared" / "corpora"
AMI, CROATIAN = "ami-excerpts", "parlaspeech-hr"
# A clipped word costs as much as this many missed fillers.
COST = 5
EXCERPT = "EN2002b_headset-2_0106655,2.4,6.2"
FILLER = re.compile(r"u+[hm]+|e+[hm]*|a+h+|h*m+|erm?")


def recordings(corpus, partition):
    """Each recording's path, its kind, its marked fillers, and its other words if known."""
    table = pd.read_csv(CORPORA / corpus / "recordings.csv")
    events = pd.read_csv(CORPORA / corpus / "events.csv").query("label == 'filler'")
    words = pd.DataFrame(columns=["recording", "start", "end", "text"])
    if corpus == AMI:
        words = pd.read_csv(CORPORA / corpus / "words.csv", keep_default_na=False)
        words = words[~words.text.str.lower().isin(["um", "uh"])]
    chosen = [corpus_part(corpus, row) == "choose" for row in table.to_dict("records")]
    table.loc[chosen, "partition"] = "choose"
    for row in table[table.partition == partition].itertuples():
        alone = corpus == AMI and row.microphone.startswith("headset")
        kind = "AMI, one talker" if alone else "AMI, mixes" if corpus == AMI else "Croatian"
        own = (part[part.recording == row.recording] for part in (events, words))
        yield CORPORA / corpus / row.path, kind, *own


def tally(edits, fillers, words):
    """Counts for one recording. A span counts as gone whether it was cut or became room tone."""
    made = [edit for edit in edits if edit.action != "leave"]

    def gone_s(spans):
        starts, ends = (spans[key].to_numpy(float) for key in ("start", "end"))
        overlaps = (np.minimum(ends, e.end) - np.maximum(starts, e.start) for e in made)
        return sum((each.clip(0) for each in overlaps), np.zeros(len(spans)))

    shares = gone_s(fillers) / (fillers.end - fillers.start).to_numpy()
    marked = sum(((fillers.start < e.end) & (fillers.end > e.start)).any() for e in made)
    return Counter(
        edits=len(made),
        left=len(edits) - len(made),
        unmarked=len(made) - int(marked),
        clipped=int((gone_s(words) > 0.05 + 1e-9).sum()),
        fillers=len(fillers),
        gone=int((shares >= 0.8).sum()),
    )


def evidence(partition):
    """Each recording with every likely filler, and what the planner would know about it."""
    detector = nonlex.load().select(["filler"], 0.5)
    for corpus in (AMI, CROATIAN):
        for path, kind, fillers, words in recordings(corpus, partition):
            samples = decode.read(path)
            source = Lookback([samples[:, None]])
            events = detector.detect(samples, RATE_HZ)
            yield kind, fillers, words, [(e, planner.listen(source, e, 0, None)) for e in events]


def tune(_):
    heard, rows = list(evidence("choose")), []
    for word, doubt, margin in product((0.3, 0.5, 0.7), (0.05, 0.2), (0, 2)):
        caution = planner.Caution(word, doubt, margin)
        planned = [
            [planner.decide(e, Microphone(ROOT, ""), known, caution=caution) for e, known in found]
            for *_, found in heard
        ]
        for threshold in (0.6, 0.7, 0.8, 0.85, 0.9, 0.95):
            totals = {}
            for (kind, fillers, words, _), edits in zip(heard, planned, strict=True):
                sure = [edit for edit in edits if edit.event.score >= threshold]
                totals.setdefault(kind[:3], Counter()).update(tally(sure, fillers, words))
            ami, croatian = totals["AMI"], totals["Cro"]
            rows.append(
                {"threshold": threshold, "word": word, "doubt": doubt, "margin": margin}
                | {f"AMI {key}": ami[key] for key in ("edits", "unmarked", "clipped")}
                | {f"Croatian {key}": croatian[key] for key in ("unmarked", "gone", "fillers")}
            )
    table = pd.DataFrame(rows)
    harm = table["AMI clipped"] + table["Croatian unmarked"]
    table["worth"] = (
        table["AMI edits"] - table["AMI unmarked"] + table["Croatian gone"] - COST * harm
    )
    table = table.sort_values("worth", ascending=False, kind="stable")
    print("The best first, at each threshold:")
    print(table.groupby("threshold").head(2).to_string(index=False))


def steps(samples, time_s):
    """The largest step between samples within a fade at this time, and in the 100 ms each side."""
    at, half = round(time_s * RATE_HZ), round(FADE_S * RATE_HZ / 2)
    jumps = np.abs(np.diff(np.pad(samples, 2000)[at + 400 - half : at + 3601 + half]))
    return jumps[1600:-1600].max(), max(jumps[:1600].max(), jumps[-1600:].max(), 1e-4)


def words(args):
    totals, ratios, rng = {}, defaultdict(list), np.random.default_rng(0)
    output = args.scratch / "cut.wav"
    for corpus in (AMI, CROATIAN):
        for path, kind, fillers, spoken in recordings(corpus, args.partition):
            marked = [nonlex.Event(row.start, row.end, "filler") for row in fillers.itertuples()]
            for way, options in {
                "marked, --exact": {"events": marked, "exact": True},
                "marked": {"events": marked},
                "detected": {},
            }.items():
                edits = nonlex.cut(path, output, force=True, **options)
                totals.setdefault((way, kind), Counter()).update(tally(edits, fillers, spoken))
            before, after = decode.read(path), soundfile.read(output)[0]
            for edit in (edit for edit in edits if edit.action == "cut"):
                own = max(steps(before, time_s)[0] for time_s in (edit.start, edit.end))
                for time_s in {round(edit.new_start, 4), round(edit.new_end, 4)}:
                    within, around = steps(after, time_s)
                    ratios["at splices, over their surroundings"].append(within / around)
                    ratios["at splices, over those or the source's own edges"].append(
                        within / max(around, own)
                    )
                ratios["at random times in the source, over their surroundings"] += [
                    np.divide(*steps(before, t)) for t in rng.uniform(0, len(before) / RATE_HZ, 20)
                ]
    table = pd.DataFrame(totals).T.sort_index()
    # The exact 95% interval of a Poisson count.
    bounds = chi2.ppf([[0.025], [0.975]], [2 * table.clipped, 2 * table.clipped + 2]) / 2
    table["clipped_per_50"] = 50 * table.clipped / table.edits
    table[["low", "high"]] = (
        50 * np.nan_to_num(bounds.T) / table[["edits"]].replace(0, np.nan).to_numpy()
    )
    print(table.round(1).to_string())
    for name, each in ratios.items():
        print(f"{len(each)} steps {name}: median {np.median(each):.2f}, largest {max(each):.2f}")


def converted_whisper(name, folder):
    """OpenAI's weights in the form that faster-whisper reads."""
    from ctranslate2.converters import TransformersConverter

    if not (folder := folder / f"whisper-{name}").exists():
        converter = TransformersConverter(f"openai/whisper-{name}", copy_files=["tokenizer.json"])
        converter.convert(str(folder), quantization="int8")
    return str(folder)


def whisper(args):
    from faster_whisper import WhisperModel

    model = WhisperModel(converted_whisper("base", args.scratch), compute_type="int8")

    def heard(path, language):
        segments, _ = model.transcribe(
            decode.read(path), language, beam_size=1, temperature=0, without_timestamps=True
        )
        found = re.findall(r"[\w']+", " ".join(segment.text for segment in segments).lower())
        return Counter(word for word in found if not FILLER.fullmatch(word))

    for corpus, language in ((AMI, "en"), (CROATIAN, "hr")):
        rows = []
        for path, *_ in recordings(corpus, "dev"):
            if len(rows) == args.clips or (length_s := decode.probe(path).duration_s) > 30.5:
                continue
            edits = nonlex.cut(path, args.scratch / "cut.mp3", force=True)
            if made := sum(edit.action == "cut" for edit in edits):
                nonlex.cut(path, args.scratch / "same.mp3", events=[], force=True)
                before = heard(path, language)
                after = (heard(args.scratch / name, language) for name in ("cut.mp3", "same.mp3"))
                rows.append(
                    [length_s, made, before.total(), *((before - a).total() for a in after)]
                )
        length_s, made, *_ = np.sum(rows, axis=0)
        counts = np.array(rows)[:, 2:]
        print(
            f"{corpus}: {len(rows)} clips, {length_s:.0f} s, {made:.0f} cuts, "
            f"{counts[:, 0].sum():.0f} words"
        )
        drawn = resample_weights(len(rows), seed=0) @ counts
        for name, mix in {"cut": [0, 1, 0], "re-encoded": [0, 0, 1], "more": [0, 1, -1]}.items():
            low, high = interval(100 * (drawn @ mix) / drawn[:, 0])
            share = 100 * (counts @ mix).sum() / counts[:, 0].sum()
            print(f"  no longer heard, {name}: {share:.1f}% ({low:.1f} to {high:.1f})")


def picture(args):
    import matplotlib.pyplot as plt

    name, first_s, last_s = args.excerpt.split(",")
    first_s, last_s = float(first_s), float(last_s)
    path, output = CORPORA / AMI / "audio" / f"{name}.flac", args.scratch / "cut.wav"
    before = decode.read(path)[round(first_s * RATE_HZ) : round(last_s * RATE_HZ)]
    soundfile.write(args.scratch / "excerpt.wav", before, RATE_HZ)
    edits = nonlex.cut(args.scratch / "excerpt.wav", output, force=True)
    edits = [edit for edit in edits if edit.action == "cut"]
    spoken = pd.read_csv(CORPORA / AMI / "words.csv").query("recording == @name")
    figure, axes = plt.subplots(2, sharex=True, sharey=True, figsize=(8, 2.3), layout="constrained")
    peak, saved_s = np.abs(before).max(), sum(edit.removed_s for edit in edits)
    titles = "before", f"after\n{saved_s:.1f} s shorter"
    for axis, samples, title in zip(axes, (before, decode.read(output)), titles, strict=True):
        rows = samples[: len(samples) // 80 * 80].reshape(-1, 80) / peak
        axis.fill_between(
            np.arange(len(rows)) / 200, rows.min(1), rows.max(1), color="#24527a", lw=0.4
        )
        axis.set_ylabel(title, rotation=0, ha="right", va="center", size=9)
        axis.set(xticks=[], yticks=[], frame_on=False, xmargin=0.005, ylim=(-1, 1.3))
    for edit in edits:
        axes[0].axvspan(edit.start, edit.end, color="#e4572e", alpha=0.25, lw=0)
        axes[1].axvline((edit.new_start + edit.new_end) / 2, color="#e4572e", lw=1)
        start_s, end_s = first_s + edit.start, first_s + edit.end
        said = " ".join(spoken.text[(spoken.start < end_s - 0.05) & (spoken.end > start_s + 0.05)])
        axes[0].text((edit.start + edit.end) / 2, 0.95, said.lower(), ha="center", color="#a5300f")
    credit = (
        f"{last_s - first_s:g} s of meeting {name.split('_')[0]}, AMI Meeting Corpus, CC BY 4.0"
    )
    axes[1].set_xlabel(credit, loc="right", size=7, color="#666666")
    figure.savefig(ROOT / "docs" / "cut.png", dpi=110)


def main():
    jobs = {job.__name__: job for job in (tune, words, whisper, picture)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--partition", default="dev", help="for words")
    parser.add_argument("--clips", type=int, default=20, help="for whisper, from each corpus")
    parser.add_argument("--excerpt", default=EXCERPT, help="for picture: RECORDING,START,END")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps converted models")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.scratch = args.scratch or Path(folder)
        jobs[args.job](args)


if __name__ == "__main__":
    main()
