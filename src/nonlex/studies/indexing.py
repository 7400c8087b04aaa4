"""Checking and splitting the corpus, once for all jobs."""

from collections.abc import Mapping, Sequence
from typing import Any

from nonlex.corpora.corpus import CorpusOptions
from nonlex.corpora.read import read_corpus
from nonlex.corpora.splits import partitioned
from nonlex.studies.jobs import log, read_json, write_json


def write_index(
    folder: str,
    surveys: Sequence[str],
    output: str,
    *,
    name: str,
    annotations: Mapping[str, Any],
    dev_share: float,
    seed: int,
) -> None:
    corpus = read_corpus(folder, CorpusOptions(**annotations))
    notes = list(corpus.notes)
    if not any(recording.partition == "dev" for recording in corpus.recordings):
        notes.append(f"The corpus names no dev set, so one was drawn by {corpus.grouped_by}.")
    audio = {name: found for path in surveys for name, found in read_json(path).items()}
    recordings = []
    for r in partitioned(corpus, dev_share, seed).recordings:
        if not audio[r.name]["n_frames"]:
            notes.append(f"The recording {r.name} has no samples, and was left out.")
            continue
        events = [(event.start, event.end, event.label) for event in r.events]
        fields = {"speaker": r.speaker, "group": r.group, "partition": r.partition or "train"}
        recordings.append({"name": r.name, "events": events, **fields, **audio[r.name]})
    for note in notes:
        log.info("%s", note)
    about = {"name": name, "labels": corpus.labels, "synthetic": corpus.synthetic, "notes": notes}
    write_json(output, {**about, "recordings": recordings})
