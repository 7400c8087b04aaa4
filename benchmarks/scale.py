"""Time a cold workflow run on a generated corpus, then a run with nothing to do.

Usage: python -m benchmarks.scale RECORDINGS SECONDS [Snakemake's arguments]
"""

import re
import sys
import time
from collections import defaultdict

import psutil

from benchmarks import inputs
from benchmarks.processes import NONLEX, call
from benchmarks.timing import timed


def watch(run):
    """Each rule's processor seconds and greatest resident memory, sampled while it runs."""
    jobs = defaultdict(dict)
    while run.poll() is None:
        for job in run.children(recursive=True):
            try:
                if len(words := job.cmdline()) == 2 and (
                    rule := re.search(r"\.(\w+)\.py$", words[1])
                ):
                    peak = max(jobs[rule[1]].get(job.pid, (0, 0))[1], job.memory_info().rss)
                    jobs[rule[1]][job.pid] = sum(job.cpu_times()[:2]), peak
            except psutil.Error:
                continue
        time.sleep(0.2)
    return jobs


corpus = inputs.corpus(int(sys.argv[1]), int(sys.argv[2]), speakers=min(int(sys.argv[1]), 120))
command = [*NONLEX, "run", *sys.argv[3:], "--config", f"corpus={corpus}"]
print(
    f"planning: {timed(lambda: call(*command, '--dry-run', cwd=inputs.SCRATCH))[1]:.1f} s",
    flush=True,
)
start = time.perf_counter()
with (log := inputs.SCRATCH / "run.log").open("w") as file:
    run = psutil.Popen(command, cwd=inputs.SCRATCH, stdout=file, stderr=file)
    jobs = watch(run)
print(f"cold run: {time.perf_counter() - start:.0f} s")
for rule, own in jobs.items():
    seconds, peaks = zip(*own.values(), strict=True)
    print(f"  {rule:16} {len(own):4} jobs {sum(seconds):7.0f} s {max(peaks) / 1e6:6.0f} MB")
if run.returncode:
    sys.exit(log.read_text()[-3000:])
print(f"nothing to do: {timed(lambda: call(*command, cwd=inputs.SCRATCH), 6)[1]:.1f} s")
