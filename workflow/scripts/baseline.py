from nonlex.studies.jobs import logged, write_json
from nonlex.studies.krikke.scores import baseline_row

with logged(snakemake.log[0]):
    settings, matrix = snakemake.params.settings, snakemake.input.matrix
    rows = [
        baseline_row(truth, matrix, label, seed=settings["seed"], **settings["baseline"])
        for truth, label in zip(snakemake.input.truths, snakemake.params.labels, strict=True)
    ]
    write_json(snakemake.output.rows, {"settings": rows})
