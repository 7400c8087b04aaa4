if plan.origin.is_recipe:

    rule recipe:
        """Generate or download the corpus."""
        input:
            ancient(plan.since) if plan.recipe_is_current() else plan.since,
        output:
            tables=plan.recipe_files("recordings.csv", "events.csv"),
            record=WORK / "recipe.json",
        params:
            recipe=lambda w: plan.recipe(),
        log:
            LOGS / "recipe.log",
        localrule: True
        threads: 1
        resources:
            mem_mb=plan.scaled(1000),
            runtime=plan.scaled(10, 2),
        conda:
            ENV
        script:
            "../workflow/scripts/recipe.py"


rule survey:
    """Decode and identify the audio of one shard of the recordings."""
    input:
        plan.recipe_files("recordings.csv"),
        plan.since,
    output:
        survey=WORK / "audio/{shard}.json",
    params:
        audio=lambda w: {"corpus": plan.corpus_folder, "files": plan.origin.audio[int(w.shard)], "shards": len(plan.shards)},
        code=plan.code("survey"),
    log:
        LOGS / "survey/{shard}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(600, 2),
        runtime=plan.scaled(5, 1, sharded=True),
    conda:
        ENV
    script:
        "../workflow/scripts/survey.py"


rule index:
    """Check the annotations against the audio, and split the corpus."""
    input:
        tables=plan.recipe_files("recordings.csv", "events.csv"),
        surveys=expand(WORK / "audio/{shard}.json", shard=plan.shards),
    output:
        index=INDEX,
    params:
        corpus=lambda w: {"folder": plan.corpus_folder, "labels": plan.origin.annotations, "name": plan.origin.name},
        settings=plan.settings("annotations", "dev_share", "seed"),
        code=plan.code("index"),
    log:
        LOGS / "index.log",
    priority: 10
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600, 4),
        runtime=plan.scaled(5, 0.1),
    conda:
        ENV
    script:
        "../workflow/scripts/index.py"


rule corpus_table:
    """Table 1 of both papers."""
    input:
        index=INDEX,
        tracks=plan.extracted(["vad"]),
    output:
        tables=plan.tables("corpus"),
    params:
        settings=plan.settings("svm.test_share", "seed"),
        code=plan.code("corpus_table"),
    log:
        LOGS / "corpus_table.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(600, 10),
        runtime=plan.scaled(5, 0.2),
    conda:
        ENV
    script:
        "../workflow/scripts/corpus_table.py"
