from nonlex.features.cache import Cache
from nonlex.studies.brandt.testing import summarise
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    summarise(
        index, cache, snakemake.input.points, snakemake.output.rows, **snakemake.params.settings
    )
