from pathlib import Path

from nonlex.features.cache import Cache
from nonlex.studies.detectors import given_model, write_findings
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged
from nonlex.studies.predictions import read_predictions

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    entry, settings, out = snakemake.params.entry, snakemake.params.settings, snakemake.output
    if entry["is_model"]:
        found = given_model(index, cache, entry["source"])
    else:
        found = read_predictions(index, Path(entry["source"]), settings["annotations"])
    write_findings(
        index,
        entry["name"],
        found,
        settings["seed"],
        rows=out.rows,
        dev=out.dev,
        model=entry["shown"],
    )
