"""Identifying each recording's audio, and filling the cache, one shard of the corpus at a time."""

import zlib
from collections.abc import Mapping
from typing import Any

from nonlex import fingerprints
from nonlex.audio import decode
from nonlex.corpora.corpus import CorpusOptions
from nonlex.corpora.read import read_corpus
from nonlex.features.grid import frame_count
from nonlex.studies.jobs import log, write_json


def shard_of(name: str, shards: int) -> int:
    """Stable, so that adding a recording disturbs one shard."""
    return zlib.crc32(name.encode(errors="replace")) % shards


def survey(
    folder: str, annotations: Mapping[str, Any], shard: int, shards: int, output: str
) -> None:
    """Decode every file once, so that an unreadable one stops the run before any training."""
    corpus = read_corpus(folder, CorpusOptions(**annotations), probe_audio=False)
    found = {
        recording.name: {
            "path": str(recording.path),
            "channel": recording.channel,
            "digest": fingerprints.of_file(recording.path),
            "n_frames": frame_count(
                sum(map(len, decode.blocks(recording.path, recording.channel)))
            ),
        }
        for recording in corpus.recordings
        if shard_of(recording.name, shards) == shard
    }
    log.info("Read %d recordings.", len(found))
    write_json(output, found)
