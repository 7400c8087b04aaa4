from nonlex.studies.brandt.design import LABEL, TEST_SETS

# One job makes all the points of one gamma, because they share a kernel.
SVM_POINTS = expand(
    WORK / "svm/{{features}}/{{test_set}}/{{gamma}}/{c}_{epsilon}.nonlex",
    c=config["svm"]["c"],
    epsilon=config["svm"]["epsilon"],
)
SVM_ROWS = expand(WORK / "rows/svm/{features}.json", features=plan.svm_sets)


rule svm_search:
    """Cross-validate every C and epsilon on one split's training speakers."""
    input:
        index=INDEX,
        tracks=lambda w: plan.extracted(plan.svm_tracks(w.features)),
    output:
        points=SVM_POINTS,
    params:
        settings=plan.settings(
            "svm.solver",
            "svm.labelling",
            "svm.pca_variance",
            "svm.max_frames",
            "svm.max_folds",
            "svm.test_share",
            "seed",
        ),
        code=plan.code("svm_search"),
    log:
        LOGS / "svm_search/{features}/{test_set}/{gamma}.log",
    priority: 3
    threads: 1
    resources:
        mem_mb=plan.scaled(800 + 8e-6 * config["svm"]["max_frames"] ** 2, 25),
        runtime=plan.scaled(20, 0.5),
    conda:
        ENV
    script:
        "../workflow/scripts/svm_search.py"


rule svm_test:
    """Score one feature set's best point on both test sets, offline and online."""
    input:
        index=INDEX,
        tracks=lambda w: plan.extracted([*plan.svm_tracks(w.features), "audible"]),
        points=expand(SVM_POINTS, test_set=TEST_SETS, gamma=config["svm"]["gamma"], allow_missing=True),
    output:
        rows=WORK / "rows/svm/{features}.json",
    params:
        settings=plan.settings("svm.select_by", "svm.labelling", "svm.test_share", "seed"),
        code=plan.code("svm_test"),
    log:
        LOGS / "svm_test/{features}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(600, 10),
        runtime=plan.scaled(5, 0.2),
    conda:
        ENV
    script:
        "../workflow/scripts/svm_test.py"


rule svm_tables:
    """Brandt et al.'s Tables 3 to 5, and the online results."""
    input:
        index=INDEX,
        rows=SVM_ROWS,
    output:
        tables=plan.tables("svm_features", "svm_grid", "svm_speakers", "svm_evaluation", "svm_online"),
    params:
        settings=plan.settings("svm.features"),
        skipped=plan.skipped(LABEL),
        code=plan.code("svm_tables"),
    log:
        LOGS / "svm_tables.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/svm_tables.py"
