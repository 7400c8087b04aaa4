from dataclasses import replace

import pytest

from nonlex.features.cache import Cache
from nonlex.studies.index import Index
from nonlex.studies.indexing import write_index
from nonlex.studies.survey import survey


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def index_of(tmp_path_factory):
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
