"""Time a cold workflow run on the demo or a generated corpus, then a run with nothing to do.

Usage: python -m benchmarks.scale [--size RECORDINGS SECONDS] [--beside PYTHON] [ARGUMENTS]
"""

import argparse
import re
import resource
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import inputs
from benchmarks.processes import call

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--size", nargs=2, type=int, help="by default, each version's own demo")
parser.add_argument("--beside", help="the interpreter of another version's installation")
args, passed_on = parser.parse_known_args()
if args.size:
    corpus = inputs.corpus(*args.size, speakers=min(args.size[0], 120))
    passed_on += ["--config", f"corpus={corpus}"]


def measured(command, folder):
    """Seconds on the clock and of the processor."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    call(*command, cwd=folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{time.perf_counter() - start:.1f} s ({sum(after[:2]) - sum(before[:2]):.1f} s of CPU)"


for python in filter(None, (sys.executable, args.beside)):
    folder = Path(tempfile.mkdtemp(dir=inputs.SCRATCH))
    command = [python, "-m", "nonlex", "run", *passed_on]
    print(f"{python}\n  cold run: {measured(command, folder)}", flush=True)
    if python == sys.executable:
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"  largest process: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")
    print(f"  nothing to do: {measured(command, folder)}")
    seconds = defaultdict(list)
    for log in sorted(folder.glob("results/*/logs/**/*.log")):
        rule = Path(log.relative_to(folder).parts[3]).stem
        seconds[rule] += map(float, re.findall(r"^Took (\S+) s", log.read_text(), re.MULTILINE))
    for rule, own in seconds.items():
        if own:
            print(f"  {rule:16} {len(own):4} jobs {sum(own):7.1f} s of CPU")
