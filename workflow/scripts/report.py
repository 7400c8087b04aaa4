from pathlib import Path

from nonlex.report.build import write_report
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    write_report(
        Path(snakemake.output.page),
        Path(snakemake.output.figures),
        snakemake.input.rows,
        **snakemake.params.settings["report"],
    )
