"""The results' tables: their columns, their captions, and the notes that every form carries."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nonlex.studies.index import Index
from nonlex.studies.jobs import Row
from nonlex.studies.table_formats import write_table

SYNTHETIC = "The audio is synthetic, so these figures say nothing about real speech."
_SETTING = (
    "setting components median eer_raw eer eer_low eer_high auc_raw auc auc_low auc_high note"
)


@dataclass(frozen=True)
class Table:
    columns: str
    caption: str


TABLES = {
    "corpus": Table(
        "partition label events frames recordings groups minutes segments "
        "mean_s sd_s median_s min_s max_s note",
        "Events, frames, speech segments and event durations (Table 1 of both papers).",
    ),
    "feature_boxes": Table(
        "figure measure class frames low q1 median q3 high",
        "Quartiles and whiskers of features by class (Krikke and Truong, Figures 1 and 2).",
    ),
    "gmm_grid": Table(
        "label features components median eer auc eer_even note",
        "EER (%) and AUC on dev for every GMM and median filter (Krikke and Truong, Figure 3).",
    ),
    "gmm_eer": Table(
        f"label features {_SETTING}",
        "EER (%) on dev by feature set, before and after the median filter, with 95% intervals "
        "(Krikke and Truong, Tables 2 and 3).",
    ),
    "fusion_eer": Table(
        f"label input features {_SETTING}",
        "EER (%) on dev of GMMs fused by LDA, with 95% intervals "
        "(Krikke and Truong, Tables 4 and 5).",
    ),
    "svm_features": Table(
        "features size pca", "Feature vector sizes before PCA (Brandt et al., Table 3)."
    ),
    "svm_grid": Table(
        "features test_set c epsilon gamma cv_accuracy cv_auc selected note",
        "Cross-validated accuracy (%) and AUC. The selected rows are Brandt et al.'s Table 5.",
    ),
    "svm_speakers": Table(
        "features test_set speaker confirmations frames accuracy",
        "Frame accuracy (%) on each held-out speaker at the selected point (Brandt et al., 4.1).",
    ),
    "svm_evaluation": Table(
        "features test_set dimensions c epsilon gamma cv_low cv_high tpr fpr "
        "auc auc_low auc_high note",
        "The range of cross-validated accuracy (%), and frame TPR (%), FPR (%) and AUC on each "
        "test set (Brandt et al., Table 4).",
    ),
    "svm_online": Table(
        "features test_set votes segments confirmations accuracy precision recall f1 "
        "accuracy_of_no note",
        "One decision per speech segment by a rolling vote (Brandt et al., 3.4 and 4.3). "
        "Scores run from 0 to 1, and accuracy_of_no is the accuracy of never answering yes.",
    ),
    "detectors": Table(
        "label detector partition eer eer_low eer_high auc auc_low auc_high event_f1 event_f1_low "
        "event_f1_high event_precision event_recall overlap_f1 events groups note",
        "Every family of detector, fitted on train: frame EER (%) and AUC, and event scores within "
        "a collar, with 95% intervals.",
    ),
    "detector_differences": Table(
        "label partition detector other measure difference low high verdict",
        "Differences between detectors, with 95% intervals from a paired bootstrap over groups.",
    ),
}


def write(
    outputs: Sequence[str], index: Index, skipped: Sequence[str] = (), **rows: list[Row]
) -> None:
    """Write each named table beside `outputs`, as CSV, Markdown and LaTeX."""
    import pandas as pd

    synthetic = index.corpus.synthetic
    for name, own in rows.items():
        frame = pd.DataFrame(own, columns=TABLES[name].columns.split())
        if synthetic:
            frame["audio"] = "synthetic"
        caption = " ".join([TABLES[name].caption, *skipped, *[SYNTHETIC] * synthetic])
        write_table(frame, caption, Path(outputs[0]).parent / name)
