rule extract:
    """Put one track of one shard into the cache. Recordings that are there are passed over."""
    input:
        survey=WORK / "audio/{shard}.json",
    output:
        cached=WORK / "tracks/{track}/{shard}.json",
    params:
        track=lambda w: plan.track(w.track),
        settings=plan.settings("cache"),
        code=plan.code("extract"),
    log:
        LOGS / "extract/{track}/{shard}.log",
    priority: 9
    threads: 1
    resources:
        mem_mb=plan.scaled(1200),
        runtime=plan.scaled(5, 3, sharded=True),
    conda:
        ENV
    script:
        "../workflow/scripts/extract.py"
