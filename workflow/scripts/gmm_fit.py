from nonlex.studies.jobs import logged
from nonlex.studies.krikke.mixtures import fit_point

with logged(snakemake.log[0]):
    fit_point(
        snakemake.input.truth,
        snakemake.input.matrices,
        int(snakemake.wildcards.components),
        snakemake.output.point,
        **snakemake.params.settings,
    )
