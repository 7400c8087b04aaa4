"""Filling the cache with one track of one shard."""

from pathlib import Path

from nonlex.features.cache import Cache, Source
from nonlex.studies.jobs import log, read_json, write_json


def fill_cache(survey: str, cache: Cache, track: str, output: str) -> None:
    sources = [
        Source(Path(a["path"]), a["channel"], a["digest"]) for a in read_json(survey).values()
    ]
    extracted = sum(cache.fill(source, track) for source in sources)
    log.info("Extracted %d recordings; %d were in the cache.", extracted, len(sources) - extracted)
    write_json(output, [str(cache.path(source, track)) for source in sources])
