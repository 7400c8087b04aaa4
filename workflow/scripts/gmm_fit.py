from nonlex.studies.jobs import logged
from nonlex.studies.krikke.mixtures import fit_points

with logged(snakemake.log[0]):
    fit_points(
        snakemake.input.truth,
        snakemake.input.matrices,
        dict(zip(snakemake.config["gmm"]["components"], snakemake.output.points, strict=True)),
        snakemake.params.code,
        **snakemake.params.settings,
    )
