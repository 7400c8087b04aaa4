"""Build the bundled model, and write its figures into the model card. Run it again to resume."""

import argparse
import pickle
import re
from pathlib import Path

import numpy as np

from nonlex.detection.detector import BUNDLED, load
from nonlex.files import atomic
from recipes import fitting
from recipes.bundling import bundled_detector
from recipes.channels import coded
from recipes.figures import figures
from recipes.hesitations import hesitations
from recipes.imitations import drawn_words, imitations, revoiced
from recipes.readings import readings
from recipes.scenes import Scenes
from recipes.sounds import CROATIAN, MEETINGS, READING, Sound, read_sounds
from recipes.teacher import teach

_ROOT = Path(__file__).parents[1]
_TABLE = re.compile(r"(?<=<!-- figures -->\n).*?(?=<!-- /figures -->)", re.DOTALL)
_HEAD_STEPS = 600
_HESITANT_COPIES = 3
# How many copies in other voices are made of the talk that has few.
_VOICES = {MEETINGS: 3, CROATIAN: 1, READING: 1}


def _training_part(sounds: list[Sound]) -> tuple[list[Sound], list[Sound]]:
    """Its sounds, and its rooms."""
    own = [sound for sound in sounds if sound.part == "train"]
    return [s for s in own if s.kind != "room"], [s for s in own if s.kind == "room"]


def _with_imitations(shared: Path) -> list[Sound]:
    sounds = read_sounds(shared)
    for seed, part in enumerate(("train", "choose", "score")):
        for make in (imitations, drawn_words):
            sounds += list(make(sounds, part, np.random.default_rng(seed)))
    return sounds


def _prepared(shared: Path, voices: Path | None, count: int, path: Path) -> list[Sound]:
    """All sounds, with the teacher's frames for those of `train`. They are kept in `path`."""
    if path.exists():
        return pickle.loads(path.read_bytes())
    rng = np.random.default_rng(0)
    sounds = [*readings(shared / "ami-annotations", voices, count, rng), *_with_imitations(shared)]
    sounds += list(hesitations(sounds, _HESITANT_COPIES, rng))
    for sound in sounds:
        is_opus = sound.path and sound.path.suffix == ".opus"
        if sound.part != "score" and sound.kind != "room" and not is_opus:
            copies = _VOICES.get(sound.kind, 0) * (sound.part == "train")
            others = [revoiced(sound.samples, rng) for _ in range(copies)]
            sound.versions = tuple(map(coded, [sound.samples, *others]))
    teach(_training_part(sounds)[0], rng)
    with atomic(path) as scratch, scratch.open("wb") as file:
        pickle.dump(sounds, file)
    return sounds


def _build(sounds: list[Sound], work: Path, steps: int, output: Path) -> None:
    own, rooms = _training_part(sounds)
    others = Scenes([sound for sound in own if sound.kind != MEETINGS], fitting.SCENE_ROWS, rooms)
    outsider = fitting.fit_teacher_head(others, _HEAD_STEPS, work / "outsider.pt")
    fitting.doubt([sound for sound in own if sound.kind == MEETINGS], outsider)
    scenes = Scenes(own, fitting.SCENE_ROWS, rooms)
    fitting.soften(own, fitting.fit_teacher_head(scenes, _HEAD_STEPS, work / "head.pt"))
    learner = fitting.fit_network(scenes, steps, work / "network.pt")
    bundled_detector(learner, sounds, steps).save(output, force=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recipes", description=__doc__)
    add = parser.add_argument
    add("shared", type=Path, help="the folder that holds corpora/, clips/ and ami-annotations/")
    add("--work", type=Path, default=_ROOT / "results/recipe", help="for checkpoints; takes 7 GB")
    add("--voices", type=Path, help="a folder of Kokoro's voices; by default they are downloaded")
    add("--readings", type=int, default=500, help="how many utterances Kokoro reads")
    add("--steps", type=int, default=12_500)
    add("--output", type=Path, default=BUNDLED / "default.nonlex")
    add("--card", type=Path, default=_ROOT / "docs/model-card.md")
    add("--measure", metavar="MODEL", help="only print the figures of this model")
    args = parser.parse_args()
    if not all((args.shared / name).is_dir() for name in ("corpora", "clips", "ami-annotations")):
        parser.error(f"{args.shared} must hold the folders corpora, clips and ami-annotations")
    if args.measure:
        sounds = _with_imitations(args.shared)
    else:
        sounds = _prepared(args.shared, args.voices, args.readings, args.work / "sounds.pickle")
        _build(sounds, args.work, args.steps, args.output)
    rows = figures(load(args.measure or args.output), sounds, args.shared / "corpora")
    header = [("Data", "Measure", "Result"), ("---",) * 3]
    table = "".join(f"| {' | '.join(row)} |\n" for row in (*header, *rows))
    print(table, end="")
    if not args.measure:
        card = _TABLE.sub(lambda _: table, args.card.read_text(encoding="utf-8"))
        with atomic(args.card) as scratch:
            scratch.write_text(card, encoding="utf-8")


if __name__ == "__main__":
    main()
