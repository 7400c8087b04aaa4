"""Putting the fitted detectors where users look for them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from nonlex.detection.detector import load
from nonlex.studies.jobs import Row


def publish_models(families: Sequence[str], online: Sequence[Row], folder: Path) -> None:
    """Each family that learnt a label, and the online SVM with the best cross-validated score."""
    sources = {Path(path).name: path for path in families if load(Path(path)).heads}
    if first := [row for row in online if row["test_set"] == 1]:
        sources["svm_online.nonlex"] = max(first, key=lambda row: row["score"])["path"]
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in sources.items():
        shutil.copyfile(path, folder / name)
