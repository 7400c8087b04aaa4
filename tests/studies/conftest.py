from dataclasses import replace
from functools import cache as once

import pandas as pd
import pytest

from nonlex.features.cache import Cache
from nonlex.studies.detectors import write_findings
from nonlex.studies.index import Index, survey, write_index
from nonlex.studies.jobs import read_json


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def index_of(tmp_path_factory):
    @once
    def build(folder):
        work = tmp_path_factory.mktemp("index")
        survey(folder, {}, 0, 1, work / "audio.json")
        settings = {"name": "test", "annotations": {}, "dev_share": 0.3, "seed": 0}
        write_index(folder, [work / "audio.json"], work / "index.json", **settings)
        return Index.load(work / "index.json")

    return build


@pytest.fixture(scope="session")
def index(index_of, small_corpus):
    return index_of(small_corpus)


@pytest.fixture(scope="session")
def with_other_audio():
    """An index in which the chosen recordings sound like another one, labels unchanged."""

    def swap(index, chosen):
        donor = next(r for r in index.corpus.recordings if not chosen(r))
        recordings = [
            replace(r, path=donor.path) if chosen(r) else r for r in index.corpus.recordings
        ]
        digests = {r.name: index.digests[donor.name if chosen(r) else r.name] for r in recordings}
        return replace(index, corpus=replace(index.corpus, recordings=recordings), digests=digests)

    return swap


@pytest.fixture
def rows_of(tmp_path):
    """A detector's rows of the table. What it found in dev is left in `tmp_path / "dev.npz"`."""

    def score(index, found):
        write_findings(index, "it", found, 0, rows=tmp_path / "r.json", dev=tmp_path / "dev.npz")
        return pd.DataFrame(read_json(tmp_path / "r.json")["detectors"])

    return score
