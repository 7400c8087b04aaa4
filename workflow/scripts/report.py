from pathlib import Path

from nonlex.studies.jobs import logged
from nonlex.studies.report.build import write_report

with logged(snakemake.log[0]):
    write_report(
        Path(snakemake.output.page),
        Path(snakemake.output.figures),
        snakemake.input.rows,
        **snakemake.params.settings["report"],
    )
