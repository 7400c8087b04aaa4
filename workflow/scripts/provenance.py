from nonlex.studies.index import Index
from nonlex.studies.jobs import logged, write_json

with logged(snakemake.log[0]):
    record = {"corpus": Index.load(snakemake.input.index).record(), **snakemake.params.record}
    write_json(snakemake.output.record, record, indent=2)
