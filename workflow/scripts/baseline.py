from nonlex.studies.jobs import logged
from nonlex.studies.krikke.baseline import summarise

with logged(snakemake.log[0]):
    settings = snakemake.params.settings
    summarise(
        snakemake.input.truth,
        snakemake.input.matrix,
        snakemake.wildcards.label,
        snakemake.output.rows,
        seed=settings["seed"],
        **settings["baseline"],
    )
