from nonlex.studies import tables
from nonlex.studies.comparison import differences, in_rank_order
from nonlex.studies.index import Index
from nonlex.studies.jobs import gathered, logged

with logged(snakemake.log[0]):
    rows = in_rank_order(gathered(snakemake.input.rows, "detectors"))
    tables.write(
        snakemake.output.tables,
        Index.load(snakemake.input.index),
        snakemake.params.skipped,
        detectors=rows,
        detector_differences=differences(rows),
    )
