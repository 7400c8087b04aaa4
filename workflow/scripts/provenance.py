from nonlex.studies.index import Index
from nonlex.studies.jobs import logged, write_json
from nonlex.studies.planning.provenance import corpus_record

with logged(snakemake.log[0]):
    record = {"corpus": corpus_record(Index.load(snakemake.input.index)), **snakemake.params.record}
    write_json(snakemake.output.record, record, indent=2)
