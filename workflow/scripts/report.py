from pathlib import Path

from nonlex.studies.jobs import logged
from nonlex.studies.report.build import write_report

with logged(snakemake.log[0]):
    settings, compared = snakemake.params.settings, snakemake.params.compared
    findings = dict(zip(settings["detectors"] + compared, snakemake.input.findings, strict=True))
    page = Path(snakemake.output.page)
    write_report(page, snakemake.input.rows, findings, compared, **settings["report"])
