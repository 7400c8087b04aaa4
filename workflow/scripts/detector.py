from nonlex.features.cache import Cache
from nonlex.studies.detectors import fit_and_score
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    fit_and_score(
        index,
        cache,
        snakemake.wildcards.family,
        **snakemake.params.settings,
        **dict(snakemake.output.items()),
    )
