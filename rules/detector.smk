DETECTORS = [*expand("detectors/{family}", family=config["detectors"]), *expand("compared/{entry}", entry=plan.compared)]
DETECTOR_ROWS = expand(WORK / "rows/{detector}.json", detector=DETECTORS)
DETECTOR_FINDINGS = expand(WORK / "{detector}.npz", detector=DETECTORS)


rule detector:
    """Fit one family for every label on train, and score it on dev and test."""
    input:
        index=INDEX,
        tracks=lambda w: plan.extracted(plan.family_tracks(w.family)),
    output:
        model=WORK / "detectors/{family}.nonlex",
        dev=WORK / "detectors/{family}.npz",
        rows=WORK / "rows/detectors/{family}.json",
    params:
        settings=plan.settings("seed"),
        base=lambda w: {"bundled": plan.family_base(w.family)},
        code=plan.code("detector"),
    log:
        LOGS / "detector/{family}.log",
    priority: 5
    threads: 1
    resources:
        mem_mb=plan.scaled(2000, 15),
        runtime=plan.scaled(20, 0.5),
    conda:
        ENV
    script:
        "../workflow/scripts/detector.py"


rule compare:
    """Score one entry of `compare`, a model or predictions, on dev and test."""
    input:
        index=INDEX,
    output:
        dev=WORK / "compared/{entry}.npz",
        rows=WORK / "rows/compared/{entry}.json",
    params:
        entry=lambda w: vars(plan.compared[w.entry]),
        settings=plan.settings("annotations", "seed"),
        code=plan.code("compare"),
    log:
        LOGS / "compare/{entry}.log",
    priority: 8
    threads: 1
    resources:
        mem_mb=plan.scaled(2000, 30),
        runtime=plan.scaled(10, 0.5),
    conda:
        ENV
    script:
        "../workflow/scripts/compare.py"


rule detector_tables:
    """All detectors side by side, and whether their differences exceed the noise."""
    input:
        index=INDEX,
        rows=DETECTOR_ROWS,
    output:
        tables=plan.tables("detectors", "detector_differences"),
    params:
        skipped=plan.skipped(),
        code=plan.code("detector_tables"),
    log:
        LOGS / "detector_tables.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/detector_tables.py"


rule ranking:
    """The detectors beside the 2013 study's systems, by their EER on dev."""
    input:
        index=INDEX,
        detectors=DETECTOR_ROWS,
        study=[] if config["gmm"]["speech_only"] else [*GMM_ROWS, *FUSION_ROWS],
    output:
        tables=plan.tables("ranking"),
    params:
        skipped=plan.skipped(),
        code=plan.code("ranking"),
    log:
        LOGS / "ranking.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/ranking.py"


rule models:
    """Publish the model files that `nonlex detect` and `nonlex stream` take."""
    input:
        families=expand(WORK / "detectors/{family}.nonlex", family=config["detectors"]),
        svm=SVM_ROWS,
    output:
        # Snakemake would empty a directory() output, of the user's own files too.
        done=touch(WORK / "models.done"),
    params:
        folder=str(RESULTS / "models"),
        code=plan.code("models"),
    log:
        LOGS / "models.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/models.py"
