#!/usr/bin/env bash
# Scans an archive on a private one-node SLURM, kills a worker midway, and compares the results
# with a local run's. The argument is the number of one-minute recordings: a shard must last 20 s.
# Needs root and Debian's slurm-wlm and munge.
. "$(dirname "$0")/slurm_node.sh"
cd "$work"
python - "${1:-480}" <<'PYTHON'
import sys
from pathlib import Path

from nonlex.corpora.demo import generate

generate(Path("voices"), seed=1, recordings=4, duration_s=60, speakers=4)
voices = sorted(Path("voices/audio").iterdir())
for i in range(int(sys.argv[1])):
    Path(f"archive/{i % 3}").mkdir(parents=True, exist_ok=True)
    Path(f"archive/{i % 3}/{i}.wav").hardlink_to(voices[i % len(voices)])
Path("archive/bad.wav").write_text("no sound")
PYTHON

nonlex scan archive -o cluster --shards 2 --profile profiles/slurm --slurm-no-account \
    --slurm-status-command squeue --slurm-init-seconds-before-status-checks 3 &
scan=$!
until compgen -G 'cluster/.scan/parts/*-0-*.jsonl' >/dev/null; do
    kill -0 "$scan"
    sleep 0.2
done
# Shard 0's process, known by its working folder, and its children.
descendants() { for child in $(pgrep -P "$1"); do echo "$child"; descendants "$child"; done; }
for pid in $(pgrep -f 'python.* -m nonlex[.]cli[.]scan 0$'); do
    if [[ $(readlink "/proc/$pid/cwd") == "$work"/cluster/* ]]; then
        kill -KILL $(descendants "$pid") "$pid"
        saved=$(cat cluster/.scan/parts/*-0-*.jsonl | wc -l)
    fi
done
: "${saved:?The shard had finished already. Ask for more recordings.}"

# The status is 1 because of the bad file.
wait "$scan" || [[ $? == 1 ]]
nonlex scan archive -o local || [[ $? == 1 ]]
for file in events.parquet stats.csv _manifest.jsonl; do cmp {cluster,local}/$file; done
submitted=$(grep -c _slurm_rpc_submit_batch_job slurmctld.log)
heard=$(cat cluster/.scan/parts/*.jsonl | wc -l)
[[ $submitted == 3 && $heard == $(wc -l <local/_manifest.jsonl) ]]
echo "A worker was killed after $saved recordings. SLURM ran $submitted jobs for 2 shards, which"
echo "saved $heard results, each once. The three files equal a local run's, byte for byte."
