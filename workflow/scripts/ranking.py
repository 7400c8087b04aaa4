from nonlex.studies import tables
from nonlex.studies.comparison import ranking
from nonlex.studies.index import Index
from nonlex.studies.jobs import gathered, logged

with logged(snakemake.log[0]):
    index = Index.load(snakemake.input.index)
    rows = ranking(
        gathered(snakemake.input.detectors, "detectors"),
        gathered(snakemake.input.study, "settings"),
        groups=len({recording.unit for recording in index.partition("dev")}),
    )
    tables.write(snakemake.output.tables, index, snakemake.params.skipped, ranking=rows)
