"""Checking the workflow's configuration against its schema."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from nonlex.errors import NonlexError


def _typed(value: Any, schema: Mapping[str, Any]) -> Any:
    """Give values the schema's types, and sort keys, so that equal settings are equal text.

    Snakemake reads every nested value of --config as a string, and `name=2013` as a number.
    """
    kind = schema.get("type", "")
    if isinstance(value, Mapping):
        known = schema.get("properties", {})
        return {key: _typed(value[key], known.get(key, {})) for key in sorted(value, key=str)}
    if kind == "array" and schema.get("x-one-is-a-list") and not isinstance(value, list):
        value = [] if value is None else [value]
    if isinstance(value, list):
        return [_typed(item, schema.get("items", {})) for item in value]
    if "null" in kind and value in ("null", ""):
        return None
    if kind == "boolean" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    if "string" in kind and type(value) in (int, float):
        return str(value)
    if kind in ("number", "integer") and type(value) in (str, int, float):
        with suppress(ValueError, OverflowError):
            number = float(value)
            return int(number) if number == int(number) else number
        return str(value)
    return value


def _explained(error: jsonschema.ValidationError) -> list[str]:
    path = [str(part) for part in error.absolute_path if not isinstance(part, int)]
    schema: Any = error.schema
    if error.validator == "additionalProperties":
        given: Any = error.instance
        known = schema["properties"]
        return [
            f"'{'.'.join([*path, str(key)])}' is not a setting. "
            + (
                f"Did you mean '{close[0]}'?"
                if (close := get_close_matches(str(key), known, 1))
                else f"Choose from: {', '.join(known)}."
            )
            for key in given
            if key not in known
        ]
    wanted = schema.get("description") if path else None
    cause = f"{error.instance!r} is not {wanted}" if wanted else error.message
    return [f"'{'.'.join(path)}': {cause}."]


def checked(config: Mapping[str, Any], schema_path: Path) -> dict[str, Any]:
    """The configuration with the schema's types. Raises with every mistake in it."""
    schema = yaml.safe_load(schema_path.read_bytes())
    typed = _typed(config, schema)
    errors = jsonschema.Draft202012Validator(schema).iter_errors(typed)
    if problems := sorted({line for error in errors for line in _explained(error)}):
        raise NonlexError("\n  ".join(["The configuration is wrong:", *problems]))
    return typed


def _repeats(node: yaml.Node | None, path: str = "") -> Iterator[str]:
    if not isinstance(node, yaml.MappingNode):
        return
    lines: dict[str, int] = {}
    for key, value in node.value:
        name, line = f"{path}{key.value}", key.start_mark.line + 1
        if name in lines:
            yield f"'{name}' is set on line {lines[name]} and again on line {line}."
        lines[name] = line
        # An alias may lead back to a mapping that holds it.
        if value.start_mark.index > key.start_mark.index:
            yield from _repeats(value, f"{name}.")


def refuse_repeated_keys(files: Iterable[str | Path]) -> None:
    """Raise if a file sets a key twice, as YAML's readers would silently drop the first."""
    for path in map(Path, files):
        # Snakemake has read the file, so one that is not YAML is JSON.
        with suppress(yaml.YAMLError):
            if repeats := list(_repeats(yaml.compose(path.read_bytes(), yaml.SafeLoader))):
                raise NonlexError(f"{path}: {' '.join(repeats)} Merge them into one.")
