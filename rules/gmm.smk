from nonlex.studies.krikke import boxes, design

GMM_POINTS = expand(WORK / "gmm/{{label}}/{{features}}/{components}.json", components=config["gmm"]["components"])


rule gmm_truth:
    """Label the frames of the odd, even and dev subsets."""
    input:
        index=INDEX,
        tracks=plan.extracted(plan.gmm_tracks()),
    output:
        truth=WORK / "gmm/{label}/truth.npz",
    params:
        settings=plan.settings("gmm.speech_only"),
        code=plan.code("gmm_truth"),
    log:
        LOGS / "gmm_truth/{label}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(500, 5),
        runtime=plan.scaled(5, 0.1),
    conda:
        ENV
    script:
        "../workflow/scripts/gmm_truth.py"


rule gmm_matrix:
    """Build one feature set for those frames."""
    input:
        index=INDEX,
        tracks=lambda w: plan.extracted(plan.gmm_tracks(w.features)),
    output:
        matrix=WORK / "matrices/{features}.npy",
    params:
        settings=plan.settings("gmm.speech_only"),
        code=plan.code("gmm_matrix"),
    log:
        LOGS / "gmm_matrix/{features}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(1200, 2),
        runtime=plan.scaled(5, 0.2),
    conda:
        ENV
    script:
        "../workflow/scripts/gmm_matrix.py"


rule gmm_fit:
    """Fit one feature set's GMMs, and score even and dev. Stored points are passed over."""
    input:
        truth=WORK / "gmm/{label}/truth.npz",
        matrices=lambda w: expand(WORK / "matrices/{part}.npy", part=design.parts(w.label, w.features)),
    output:
        points=GMM_POINTS,
    params:
        settings=plan.settings("gmm.iterations", "gmm.variance_floor", "seed"),
        code=plan.code("gmm_fit"),
    log:
        LOGS / "gmm_fit/{label}/{features}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(500, 6),
        runtime=plan.scaled(5, 0.5),
    conda:
        ENV
    script:
        "../workflow/scripts/gmm_fit.py"


rule gmm_metrics:
    """One feature set's rows of the tables, for every median filter."""
    input:
        truth=WORK / "gmm/{label}/truth.npz",
        points=GMM_POINTS,
    output:
        rows=WORK / "rows/gmm/{label}/{features}.json",
    params:
        settings=plan.settings("gmm.components", "gmm.medians", "seed"),
        code=plan.code("gmm_metrics"),
    log:
        LOGS / "gmm_metrics/{label}/{features}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(400, 15),
        runtime=plan.scaled(3, 0.2),
    conda:
        ENV
    script:
        "../workflow/scripts/gmm_metrics.py"


rule baseline:
    """The challenge's linear SVM, for each label."""
    input:
        truths=expand(WORK / "gmm/{label}/truth.npz", label=plan.gmm_labels),
        matrix=WORK / "matrices/compare.npy",
    output:
        rows=WORK / "rows/baseline.json",
    params:
        labels=plan.gmm_labels,
        settings=plan.settings("baseline", "seed"),
        code=plan.code("baseline"),
    log:
        LOGS / "baseline.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(1600, 10),
        runtime=plan.scaled(10, 0.1),
    conda:
        ENV
    script:
        "../workflow/scripts/baseline.py"


GMM_ROWS = [WORK / f"rows/gmm/{label}/{features}.json" for label, features in plan.gmm_sets()]
# The baseline goes with the feature set that it is the baseline for.
if plan.gmm_labels and "compare" in config["gmm"]["features"]:
    GMM_ROWS.append(rules.baseline.output.rows)


rule gmm_tables:
    """Krikke and Truong's Tables 2 and 3, and the whole grid."""
    input:
        index=INDEX,
        rows=GMM_ROWS,
    output:
        tables=plan.tables("gmm_grid", "gmm_eer"),
    params:
        skipped=plan.skipped(*design.FEATURES),
        code=plan.code("gmm_tables"),
    log:
        LOGS / "gmm_tables.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/gmm_tables.py"


rule feature_boxes:
    """The distributions behind Figures 1 and 2."""
    input:
        index=INDEX,
        tracks=plan.extracted(boxes.TRACKS if plan.gmm_sets() else []),
    output:
        tables=plan.tables("feature_boxes"),
    params:
        settings=plan.settings("seed"),
        skipped=plan.skipped(*design.FEATURES),
        code=plan.code("feature_boxes"),
    log:
        LOGS / "feature_boxes.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(1200),
        runtime=plan.scaled(10),
    conda:
        ENV
    script:
        "../workflow/scripts/feature_boxes.py"
