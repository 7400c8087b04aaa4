from pathlib import Path

from nonlex.detection.detector import load
from nonlex.studies.jobs import gathered, logged, where
from nonlex.studies.results import publish

with logged(snakemake.log[0]):
    files = {path.name: path for path in map(Path, snakemake.input.families) if load(path).heads}
    if online := where(gathered(snakemake.input.svm, "models"), test_set=1):
        files["svm_online.nonlex"] = Path(max(online, key=lambda row: row["score"])["path"])
    publish(Path(snakemake.params.folder), files)
