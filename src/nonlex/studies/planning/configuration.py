"""Checking the workflow's configuration against its schema."""

from collections.abc import Mapping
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
    schema = yaml.safe_load(schema_path.read_bytes())
    typed = _typed(config, schema)
    errors = jsonschema.Draft202012Validator(schema).iter_errors(typed)
    if problems := sorted({line for error in errors for line in _explained(error)}):
        raise NonlexError("\n  ".join(["The configuration is wrong:", *problems]))
    return typed
