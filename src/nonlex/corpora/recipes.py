"""The corpora that nonlex can make by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nonlex.corpora import ami, demo, svc


def make(folder: Path, settings: Mapping[str, Any], store: Path) -> None:
    """Make the corpus that `settings` names as `corpus`, with its settings under that name."""
    name = settings["corpus"]
    if name == "demo":
        demo.generate(folder, seed=settings["seed"], **settings[name])
    else:
        {"ami": ami, "svc": svc}[name].prepare(folder, store=store, **settings[name])
