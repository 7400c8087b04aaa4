#!/usr/bin/env bash
# Runs the demo through a private one-node SLURM on loopback, then locally, and compares the tables.
# Needs root and Debian's slurm-wlm and munge. Arguments go to both runs.
. "$(dirname "$0")/slurm_node.sh"

(cd "$work/cluster" && nonlex run --profile profiles/slurm --slurm-no-account \
    --slurm-status-command squeue --slurm-init-seconds-before-status-checks 3 "$@")
submitted=$(grep -c _slurm_rpc_submit_batch_job "$work/slurmctld.log")
(cd "$work/local" && nonlex run --quiet all "$@")
diff -r "$work"/{cluster,local}/results/demo/tables
echo "SLURM ran $submitted batch jobs, and the tables equal those of a local run."
