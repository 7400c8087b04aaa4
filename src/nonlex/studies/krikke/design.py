"""Which feature sets and settings the paper uses for which label."""

from nonlex.features.sets import SETS

SUBSETS = ("odd", "even", "dev")
# Per label: the names in the tables, and the feature sets that they stand for.
FEATURES = {
    "filler": {
        **{name: name for name in ("mfcc", "pi_fp", "form_nas", "specdist", "mfcc+specdist")},
        "all": "all_fp",
        "compare": "compare",
    },
    "laughter": {
        **{name: name for name in ("mfcc", "pi_laugh", "formants", "vq", "mfcc+vq")},
        "all": "all_laugh",
        "compare": "compare",
    },
}
_BEST_TWO = {"filler": "mfcc+specdist", "laughter": "mfcc+vq"}


def parts(label: str, features: str) -> tuple[str, ...]:
    """The plain sets that a table's feature set consists of."""
    name = FEATURES[label][features]
    return SETS[name].parts or (name,)


def fused_features(label: str, fuser: str) -> str:
    """The table's name for the sets of a fuser: "all" four, or the "best_two"."""
    return "all" if fuser == "all" else _BEST_TWO[label]


def paper_setting(label: str, features: str) -> tuple[int, int]:
    """The components and the median filter of Tables 2 to 5."""
    if label == "filler":
        return 256, 51
    return 128, 111 if features == "compare" else 91
