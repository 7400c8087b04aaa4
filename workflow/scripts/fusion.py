from nonlex.studies.jobs import logged
from nonlex.studies.krikke.scores import write_fusion_rows

with logged(snakemake.log[0]):
    write_fusion_rows(
        snakemake.input.truth,
        snakemake.input.points,
        output=snakemake.output.rows,
        **dict(snakemake.wildcards.items()),
        **snakemake.params.settings,
    )
