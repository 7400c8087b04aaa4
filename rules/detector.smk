DETECTOR_ROWS = expand(WORK / "rows/detectors/{family}.json", family=config["detectors"])
DETECTOR_MODELS = expand(WORK / "detectors/{family}.nonlex", family=config["detectors"])
DETECTOR_SCORES = expand(WORK / "detectors/{family}.npy", family=config["detectors"])


rule detector:
    """Fit one family for every label on train, and score it on dev and test."""
    input:
        index=INDEX,
        tracks=lambda w: plan.extracted(plan.family_tracks(w.family)),
    output:
        model=WORK / "detectors/{family}.nonlex",
        scores=WORK / "detectors/{family}.npy",
        rows=WORK / "rows/detectors/{family}.json",
    params:
        settings=plan.settings("seed"),
        code=plan.code("detector"),
    log:
        LOGS / "detector/{family}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(2000, 15),
        runtime=plan.scaled(20, 0.5),
    conda:
        ENV
    script:
        "../workflow/scripts/detector.py"


rule detector_tables:
    """All families side by side, and whether their differences exceed the noise."""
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


rule models:
    """Publish the model files that `nonlex detect` and `nonlex stream` take."""
    input:
        families=DETECTOR_MODELS,
        svm=SVM_ROWS,
    output:
        folder=directory(RESULTS / "models"),
    params:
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
