from nonlex.features.cache import Cache
from nonlex.studies import tables
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged
from nonlex.studies.krikke.boxes import box_rows

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    rows = box_rows(index, cache, **snakemake.params.settings) if snakemake.input.tracks else []
    tables.write(snakemake.output.tables, index, snakemake.params.skipped, feature_boxes=rows)
