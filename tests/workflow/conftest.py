import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from nonlex.cli.pipeline import ROOT

TINY = {
    "annotations": {"labels": ["filler", "confirmation"]},
    "gmm": {"features": ["mfcc", "specdist"], "components": [4], "medians": [1, 11]},
    "fusion": {"inputs": ["llr"], "sets": ["best_two"]},
    "svm": {"features": ["mfcc13"], "c": [1], "epsilon": [0.5], "gamma": [0.05], "max_frames": 300},
    "detectors": [],
}
TABLES = ["gmm_tables", "fusion_table", "svm_tables"]


class Project:
    """A working folder with a tiny configuration, in which `nonlex run` is called as users do."""

    def __init__(self, folder, config):
        self.folder, self.config, self.source = folder, config, ROOT / "src"
        self.results = folder / "results" / Path(config["corpus"]).name
        (folder / "config").mkdir(parents=True, exist_ok=True)

    def start(self, *arguments, comment="", **options):
        (self.folder / "config/config.yaml").write_text(comment + yaml.safe_dump(self.config))
        return subprocess.Popen(
            [sys.executable, "-m", "nonlex", "run", *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.source)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *arguments, succeeds=True, **options):
        """Afterwards, `jobs` names what ran, `extracted` the track of each new cache file, and
        `fitted` the new points of the GMM grid.
        """
        before = self._stamps()
        process = self.start(*(arguments or (*TABLES, "--cores", "2")), **options)
        self.output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, self.output
        new = [path for path, stamp in self._stamps().items() if before.get(path) != stamp]
        logs = self.results / "logs"
        self.jobs = {p.relative_to(logs).as_posix()[:-4] for p in new if p.suffix == ".log"}
        self.rules = {job.split("/")[0] for job in self.jobs}
        self.extracted = sorted(p.parts[-3].split("-")[0] for p in new if p.suffix == ".parquet")
        self.fitted = {f"{p.parent.name}/{p.stem}" for p in new if p.suffix == ".npz"}

    def _stamps(self):
        kinds = ("*.log", "*.parquet", "gmm/*/*/[0-9]*.npz")
        files = [path for kind in kinds for path in self.folder.glob(f"results/**/{kind}")]
        return {path: path.stat().st_mtime_ns for path in files}

    def tables(self):
        return {path.name: path.read_text() for path in self.results.glob("tables/*")}

    def twin(self):
        """The same configuration and code in an empty folder."""
        shutil.rmtree(folder := self.folder.with_name("twin"), ignore_errors=True)
        twin = Project(folder, self.config)
        twin.source = self.source
        return twin

    def clean_tables(self):
        twin = self.twin()
        twin.run()
        return twin.tables()


@pytest.fixture
def corpus(tmp_path, small_corpus):
    return shutil.copytree(small_corpus, tmp_path / "talks")


@pytest.fixture
def project(tmp_path, corpus):
    return Project(tmp_path / "my project", copy.deepcopy(TINY) | {"corpus": str(corpus)})


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, small_corpus):
    project = Project(tmp_path_factory.mktemp("first"), TINY | {"corpus": str(small_corpus)})
    project.run()
    return project


@pytest.fixture
def finished(tmp_path, first_run):
    """A copy of a project whose tables are made. Its corpus is shared, and must stay as it is."""
    folder = shutil.copytree(first_run.folder, tmp_path / "my project")
    return Project(folder, copy.deepcopy(first_run.config))
