from nonlex.studies.index import write_index
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    corpus = snakemake.params.corpus
    write_index(
        corpus["folder"],
        snakemake.input.surveys,
        snakemake.output.index,
        name=corpus["name"],
        **snakemake.params.settings,
    )
