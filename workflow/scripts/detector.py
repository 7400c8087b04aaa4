from pathlib import Path

from nonlex.features.cache import Cache
from nonlex.studies.detectors import fitted_family, write_findings
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    name, seed, out = (
        snakemake.wildcards.family,
        snakemake.params.settings["seed"],
        snakemake.output,
    )
    found = fitted_family(index, cache, name, seed, out.model)
    published = Path(out.model).parents[2] / f"models/{name}.nonlex"
    write_findings(index, name, found, seed, rows=out.rows, dev=out.dev, model=published.as_posix())
