"""Race nonlex against its peers, and write results/benchmarks.csv. Name rows to run only those."""

import sys
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from benchmarks import numerics, processes
from benchmarks.timing import one_thread

# Each race, its target, and its small and large input.
RACES = {
    "mfcc": (numerics.mfcc, 6, [(10,), (1800,)]),
    "gmm_fit": (numerics.gmm_fit, 8, [(20_000, 32), (400_000, 256)]),
    "svm_score": (numerics.svm_score, 10, [(1000, 1000), (6000, 50_000)]),
    "svm_search": (numerics.svm_search, 3, [(800,), (4000,)]),
    "detect": (processes.detect, 2, [(30,), (90,)]),
    "study": (processes.study, 4, [(48,), (225,)]),
}

names = sys.argv[1:] or list(RACES)
if unknown := set(names) - set(RACES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(RACES)}.")
rows = []
for name in names:
    run, target, sizes = RACES[name]
    for size in sizes:
        with one_thread() if run.__module__ == numerics.__name__ else nullcontext():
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
