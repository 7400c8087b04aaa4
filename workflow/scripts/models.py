from pathlib import Path

from nonlex.studies.jobs import gathered, logged
from nonlex.studies.publishing import publish_models

with logged(snakemake.log[0]):
    online = gathered(snakemake.input.svm, "models")
    publish_models(snakemake.input.families, online, Path(snakemake.output.folder))
