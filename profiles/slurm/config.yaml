# snakemake --profile profiles/slurm, with the `slurm` extra installed. See docs/workflow.md.
executor: slurm
jobs: 100
latency-wait: 30
# Memory and time grow with each attempt.
retries: 2
show-failed-logs: true
# Short jobs share one allocation.
groups: [gmm_truth=prepare, gmm_matrix=prepare, gmm_metrics=metrics, fusion=metrics, svm_test=svm_test]
group-components: [prepare=4, metrics=4, svm_test=4]
# A group runs its jobs on at most this many cores at once.
cores: 4
