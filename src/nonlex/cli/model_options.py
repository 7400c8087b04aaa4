"""The options that choose a detector, shared by `detect` and `stream`."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from nonlex.annotations.labelling import folded

if TYPE_CHECKING:
    from nonlex.detection.detector import Detector


def _thresholds(text: str) -> list[tuple[str, float]]:
    try:
        pairs = [item.rpartition("=") for item in text.split(",")]
        return [(folded(label), float(value)) for label, _, value in pairs]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a probability, such as 0.7, nor a list such as filler=0.7"
        ) from None


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m",
        "--model",
        default="default",
        help="a model file (default: the bundled model)",
    )
    parser.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="LABEL,...",
        help="find only these labels; the bundled model also has cough, breath and speech",
    )
    parser.add_argument(
        "--threshold",
        action="extend",
        type=_thresholds,
        metavar="[LABEL=]P,...",
        help="the probability that an event must reach; higher gives fewer, surer events",
    )
    parser.add_argument(
        "--weights",
        metavar="FOLDER",
        help="for a model on Whisper: a folder with model.safetensors, instead of the download",
    )


def chosen_detector(args: argparse.Namespace) -> "Detector":
    from nonlex.detection.detector import load

    thresholds = dict(args.threshold or ())
    detector = load(args.model)
    # A model's own label may hold a comma.
    given = (
        [text] if folded(text) in detector.all_labels else text.split(",") for text in args.labels
    )
    detector = detector.select([folded(label) for labels in given for label in labels])
    if "" in thresholds:
        thresholds = dict.fromkeys(detector.labels, thresholds.pop("")) | thresholds
    if args.weights and "encoder" in detector.settings:
        encoder = {**detector.settings["encoder"], "folder": args.weights}
        detector = replace(detector, settings={**detector.settings, "encoder": encoder})
    return detector.select(threshold=thresholds)
