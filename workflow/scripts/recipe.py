from pathlib import Path

from nonlex.corpora.recipes import make
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    make(Path(snakemake.output[0]).parent, snakemake.params.settings, Path(snakemake.params.store))
