from nonlex.studies.jobs import logged
from nonlex.studies.krikke.fused import summarise

with logged(snakemake.log[0]):
    summarise(
        snakemake.input.truth,
        snakemake.input.points,
        output=snakemake.output.rows,
        **snakemake.wildcards,
        **snakemake.params.settings,
    )
