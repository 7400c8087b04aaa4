from nonlex.features.cache import Cache
from nonlex.studies import tables
from nonlex.studies.counts import count_rows
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    tables.write(
        snakemake.output.tables, index, corpus=count_rows(index, cache, **snakemake.params.settings)
    )
