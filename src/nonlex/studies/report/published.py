"""The figures that the two papers print. They come from the papers' own corpora."""

from nonlex.studies.jobs import Row

# Krikke and Truong (2013), Tables 2 to 5: EER (%) on the dev set of the SSPNet Vocalisation
# Corpus, before and after the median filter. The baseline has no filter.
_SVC_EER: dict[str, dict[str, tuple[float, ...]]] = {
    "filler": {
        "baseline": (16.9,),
        "compare": (20.1, 13.6),
        "all": (19.3, 12.9),
        "mfcc": (18.4, 10.3),
        "form_nas": (26.9, 19.2),
        "specdist": (26.0, 17.0),
        "pi_fp": (31.2, 19.0),
        "mfcc+specdist": (18.7, 10.4),
        "lls all": (18.4, 12.1),
        "lls mfcc+specdist": (19.2, 11.9),
        "llr all": (17.9, 12.4),
        "llr mfcc+specdist": (18.4, 11.4),
    },
    "laughter": {
        "baseline": (21.2,),
        "compare": (27.7, 13.8),
        "all": (23.7, 12.3),
        "mfcc": (21.0, 9.3),
        "formants": (35.0, 23.9),
        "vq": (27.1, 17.0),
        "pi_laugh": (33.8, 21.1),
        "mfcc+vq": (23.2, 11.7),
        "lls all": (20.0, 9.5),
        "lls mfcc+vq": (19.3, 9.4),
        "llr all": (19.5, 9.2),
        "llr mfcc+vq": (19.2, 9.2),
    },
}
# Their Table 1: events and frames.
_SVC_COUNTS = {
    "odd": {"filler": (842, 41490), "laughter": (333, 30451), "garbage": (1898, 796661)},
    "even": {"filler": (865, 43544), "laughter": (316, 28843), "garbage": (1898, 794781)},
    "dev": {"filler": (556, 29432), "laughter": (225, 25750), "garbage": (1217, 492607)},
}
# Brandt et al. (2017), on KOMPASS WOZ1. Table 1: speakers, segments and confirmations.
_WOZ_COUNTS = {"svm_train_1": (17, 1885, 87), "svm_test_1": (4, 415, 42)}
# Their Table 4, which is of the first test set, and Table 5.
_WOZ_COLUMNS = ("dimensions", "cv_low", "cv_high", "tpr", "fpr", "auc", "c", "epsilon", "gamma")
_WOZ_OFFLINE = {
    "mfcc13": (13, 76.5, 81.4, 82.7, 20.2, 0.87, 1, 0.5, 0.005),
    "mfcc13_deltas": (22, 80.0, 85.7, 85.7, 21.4, 0.88, 1, 0.1, 0.005),
    "mfcc13_stacked": (58, 91.0, 96.8, 82.8, 10.0, 0.92, 1, 0.5, 0.005),
    "formant_sd": (2, 73.8, 78.5, 77.1, 27.8, 0.78, 5, 0.005, 0.05),
    "formants_stacked": (30, 83.3, 88.1, 91.9, 16.8, 0.93, 1, 0.5, 0.05),
    "pitch": (1, 11.7, 17.6, 99.8, 92.0, 0.60, 5, 0.005, 0.05),
    "pitch_stacked": (11, 37.9, 43.8, 99.1, 65.1, 0.71, 5, 0.5, 0.05),
}
# Their section 4.3.
_WOZ_ONLINE = {"formants_stacked": 0.84, "mfcc13_stacked": 0.79}


def system_name(row: Row) -> str:
    """A GMM's feature set, or a fuser's input and sets."""
    return f"{row.get('input', '')} {row['features']}".strip()


def eer(row: Row) -> Row:
    figures = _SVC_EER[row["label"]].get(system_name(row), ())
    return dict(zip(("eer", "eer_raw"), reversed(figures), strict=False))


def svc_counts(row: Row) -> Row:
    counts = _SVC_COUNTS.get(row["partition"], {}).get(row["label"], ())
    return dict(zip(("events", "frames"), counts, strict=False))


def woz_counts(row: Row) -> Row:
    counts = _WOZ_COUNTS.get(row["partition"], ())
    return dict(zip(("groups", "segments", "events"), counts, strict=False))


def offline(row: Row) -> Row:
    figures = dict(zip(_WOZ_COLUMNS, _WOZ_OFFLINE.get(row["features"], ()), strict=False))
    return figures if row["test_set"] == 1 else {}


def online(row: Row) -> Row:
    known = row["test_set"] == 1 and row["features"] in _WOZ_ONLINE
    return {"accuracy": _WOZ_ONLINE[row["features"]]} if known else {}
