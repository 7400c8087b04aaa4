from nonlex.features.cache import Cache
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged
from nonlex.studies.krikke.frames import write_truth

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    write_truth(
        index,
        cache,
        snakemake.wildcards.label,
        output=snakemake.output.truth,
        **snakemake.params.settings,
    )
