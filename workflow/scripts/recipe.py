from pathlib import Path

from nonlex.corpora.recipes import make
from nonlex.studies.jobs import logged, write_json

with logged(snakemake.log[0]):
    recipe = snakemake.params.recipe
    make(Path(snakemake.output.tables[0]).parent, recipe["settings"], Path(recipe["store"]))
    write_json(snakemake.output.record, recipe)
