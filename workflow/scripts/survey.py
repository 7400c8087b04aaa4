from nonlex.studies.jobs import logged
from nonlex.studies.survey import survey

with logged(snakemake.log[0]):
    audio, shard = snakemake.params.audio, int(snakemake.wildcards.shard)
    survey(
        audio["corpus"],
        snakemake.config["annotations"],
        shard,
        audio["shards"],
        snakemake.output.survey,
    )
