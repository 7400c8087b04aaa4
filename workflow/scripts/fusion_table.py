from nonlex.studies import tables
from nonlex.studies.index import Index
from nonlex.studies.jobs import gathered, logged

with logged(snakemake.log[0]):
    tables.write(
        snakemake.output.tables,
        Index.load(snakemake.input.index),
        snakemake.params.skipped,
        fusion_eer=gathered(snakemake.input.rows, "settings"),
    )
