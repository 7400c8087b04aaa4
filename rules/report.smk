from nonlex.pages.page import template_fingerprint
from nonlex.studies.report import TEMPLATES
from nonlex.studies.results import versions


rule provenance:
    """Record the configuration, the package versions and the corpus's fingerprint."""
    input:
        index=INDEX,
    output:
        record=RESULTS / "run.json",
    params:
        record=lambda w: {"config": plan.config, "skipped": plan.skipped(), "versions": versions()},
        code=plan.code("provenance"),
    log:
        LOGS / "provenance.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=plan.scaled(600, 4),
        runtime=plan.scaled(5),
    conda:
        ENV
    script:
        "../workflow/scripts/provenance.py"


rule report:
    """The figures, and the page that holds everything."""
    input:
        index=INDEX,
        record=rules.provenance.output.record,
        models=rules.models.output.done,
        findings=DETECTOR_FINDINGS,
        rows=[*GMM_ROWS, *SVM_ROWS, *DETECTOR_ROWS],
        tables=[
            *rules.corpus_table.output,
            *rules.feature_boxes.output,
            *rules.gmm_tables.output,
            *rules.fusion_table.output,
            *rules.svm_tables.output,
            *rules.detector_tables.output,
            *rules.ranking.output,
        ],
    output:
        page=RESULTS / "report.html",
    params:
        settings=plan.settings("report", "detectors"),
        compared=lambda w: [entry.name for entry in plan.compared.values()],
        code=plan.code("report"),
        templates=template_fingerprint(TEMPLATES),
    log:
        LOGS / "report.log",
    threads: 1
    resources:
        mem_mb=plan.scaled(1500, 5),
        runtime=plan.scaled(10),
    conda:
        ENV
    script:
        "../workflow/scripts/report.py"
