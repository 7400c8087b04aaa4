"""Pages from templates. Every value is escaped, and a page loads nothing from elsewhere."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from nonlex import fingerprints
from nonlex.wording import clock, counted

_TEMPLATES = Path(__file__).with_name("templates")


def template_fingerprint(*folders: Path) -> str:
    """A digest of the shared templates, and of those in `folders`."""
    files = [file for folder in (_TEMPLATES, *folders) for file in sorted(folder.iterdir())]
    return fingerprints.of_value([fingerprints.of_file(file) for file in files if file.is_file()])


def data_uri(media_type: str, content: bytes) -> str:
    """An address that holds `content` itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def sentence(note: str) -> str:
    """The note with a capital and a full stop."""
    return f"{note[:1].upper()}{note[1:].rstrip('.')}."


def without_folders(name: str) -> str:
    """The name without the folders of an absolute path, which a shared page must not give away."""
    return Path(name).name if Path(name).is_absolute() else name


def render(template: str, values: Mapping[str, object], *folders: Path) -> str:
    """The page from a template, which is one of the shared ones or lies in one of `folders`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {f.__name__: f for f in (clock, counted, sentence, without_folders)}
    # A file name that is not UTF-8 holds surrogates, which no page can.
    return environment.get_template(template).render(values).encode(errors="replace").decode()
