from nonlex.studies import tables
from nonlex.studies.brandt.design import size_rows
from nonlex.studies.index import Index
from nonlex.studies.jobs import gathered, logged

with logged(snakemake.log[0]):
    kinds = ("grid", "speakers", "evaluation", "online")
    tables.write(
        snakemake.output.tables,
        Index.load(snakemake.input.index),
        snakemake.params.skipped,
        svm_features=size_rows(**snakemake.params.settings),
        **{f"svm_{kind}": gathered(snakemake.input.rows, kind) for kind in kinds},
    )
