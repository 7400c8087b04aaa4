"""Filling the templates. Every value is escaped, and a page loads nothing from elsewhere."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from nonlex import fingerprints

_TEMPLATES = Path(__file__).with_name("templates")


def template_fingerprint() -> str:
    return fingerprints.of_value([fingerprints.of_file(p) for p in sorted(_TEMPLATES.iterdir())])


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def clock(time_s: float, decimals: int = 2) -> str:
    """Such as 0:07.25 or 1:02:07.25."""
    minutes, seconds = divmod(round(time_s, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{seconds:0{decimals + 3 if decimals else 2}.{decimals}f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def sentence(note: str) -> str:
    return f"{note[:1].upper()}{note[1:].rstrip('.')}."


def without_folders(name: str) -> str:
    """A recording may be named by its absolute path, which a shared page must not give away."""
    return Path(name).name if Path(name).is_absolute() else name


def render(template: str, values: Mapping[str, object]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {f.__name__: f for f in (clock, counted, sentence, without_folders)}
    # A file name that is not UTF-8 holds surrogates, which no page can.
    return environment.get_template(template).render(values).encode(errors="replace").decode()
