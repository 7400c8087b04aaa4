"""Race nonlex against its peers, and write results/benchmarks.csv. Name rows to run only those."""

import sys
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from benchmarks import numerics, processes
from benchmarks.timing import one_thread

# Each race, and its small and large input with the ratio that each should reach.
RACES = {
    "mfcc": (numerics.mfcc, {(10,): 6, (1800,): 6}),
    "gmm_fit": (numerics.gmm_fit, {(20_000, 32): 6, (400_000, 256): 15}),
    "svm_score": (numerics.svm_score, {(1000, 1000): 10, (6000, 50_000): 10}),
    "svm_search": (numerics.svm_search, {(800,): 10, (4000,): 10}),
    "detect": (processes.detect, {(30,): 6, (90,): 6}),
    "study": (processes.study, {(48,): 7, (225,): 10}),
}

names = sys.argv[1:] or list(RACES)
if unknown := set(names) - set(RACES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(RACES)}.")
rows = []
for name in names:
    run, targets = RACES[name]
    for size, target in targets.items():
        with one_thread() if name != "study" else nullcontext():
            race = run(*size)
        ratio = race.peer_s / race.ours_s
        verdict = "meets" if ratio >= target else "MISSES"
        print(
            f"{name}, {race.size}: {race.ours_s:.3g} s against {race.peer_s:.3g} s, "
            f"{ratio:.1f}x {verdict} {target}x ({race.remark})",
            flush=True,
        )
        rows.append((name, race.size, race.ours_s, race.peer_s, ratio))
Path("results").mkdir(exist_ok=True)
table = pd.DataFrame(rows, columns=["name", "size", "ours_s", "peer_s", "ratio"])
table.to_csv("results/benchmarks.csv", index=False, float_format="%.4g")
