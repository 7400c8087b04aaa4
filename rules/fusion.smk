rule fusion:
    """Fit LDA fusers on the even subset, for every component count and median filter."""
    input:
        truth=WORK / "gmm/{label}/truth.npz",
        points=lambda w: expand(
            WORK / "gmm/{label}/{part}/{components}.json",
            label=w.label,
            part=design.parts(w.label, w.features),
            components=config["gmm"]["components"],
        ),
    output:
        rows=WORK / "rows/fusion/{label}/{kind}/{features}.json",
    params:
        settings=plan.settings("gmm.components", "gmm.medians", "seed"),
        code=plan.code("fusion"),
    log:
        LOGS / "fusion/{label}/{kind}/{features}.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(800, 25),
        runtime=plan.scaled(5, 0.2),
    conda:
        ENV
    script:
        "../workflow/scripts/fusion.py"


FUSION_ROWS = [
    WORK / f"rows/fusion/{label}/{kind}/{design.fused_features(label, sets)}.json"
    for label in plan.gmm_labels
    for kind in config["fusion"]["inputs"]
    for sets in config["fusion"]["sets"]
]


rule fusion_table:
    """Krikke and Truong's Tables 4 and 5."""
    input:
        index=INDEX,
        rows=FUSION_ROWS,
    output:
        tables=plan.tables("fusion_eer"),
    params:
        skipped=plan.skipped(*design.FEATURES),
        code=plan.code("fusion_table"),
    log:
        LOGS / "fusion_table.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/fusion_table.py"
