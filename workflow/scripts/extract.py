from nonlex.features.cache import Cache
from nonlex.studies.index import fill_cache
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    cache = Cache.configured(snakemake.config)
    fill_cache(snakemake.input.survey, cache, snakemake.wildcards.track, snakemake.output.cached)
