from nonlex.studies.index import survey
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    audio, shard = snakemake.params.audio, int(snakemake.wildcards.shard)
    survey(
        audio["corpus"],
        snakemake.config["annotations"],
        shard,
        audio["shards"],
        snakemake.output.survey,
    )
