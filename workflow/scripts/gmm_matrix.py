from nonlex.features.cache import Cache
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged
from nonlex.studies.krikke.frames import write_matrix

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    write_matrix(
        index,
        cache,
        snakemake.wildcards.features,
        output=snakemake.output.matrix,
        **snakemake.params.settings,
    )
