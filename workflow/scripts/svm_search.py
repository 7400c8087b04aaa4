from itertools import product

from nonlex.features.cache import Cache
from nonlex.studies.brandt.search import Search
from nonlex.studies.index import Index
from nonlex.studies.jobs import logged

with logged(snakemake.log[0]):
    index, cache = Index.load(snakemake.input.index), Cache.configured(snakemake.config)
    w, svm = snakemake.wildcards, snakemake.config["svm"]
    grid = list(product(svm["c"], svm["epsilon"]))
    search = Search(index, cache, w.features, float(w.gamma), grid, **snakemake.params.settings)
    for detector, path in zip(search.run(int(w.test_set)), snakemake.output.points, strict=True):
        detector.save(path, force=True)
