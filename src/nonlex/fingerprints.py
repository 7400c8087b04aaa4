"""Short digests of values, files and code. They decide what is computed again."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_SOURCE_ROOT = Path(__file__).parents[1]


def of_value(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def of_state(path: Path) -> tuple[int, int]:
    """A file's size and date, which cost nothing to read."""
    state = path.stat()
    return state.st_size, state.st_mtime_ns


def module_path(module: str) -> Path:
    return _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the expressions that make up most of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


@cache
def _parsed(path: Path) -> tuple[str, frozenset[Path]]:
    """A file's digest without comments, docstrings and layout, and the nonlex files it imports.

    The ONNX graphs in a package count as its code.
    """
    tree = ast.parse(path.read_bytes())
    modules = set()
    for node in _statements(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("nonlex"):
            named = [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
            modules |= {*named, *(f"{name}.__init__" for name in named)}
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node, clean=False) else node.body
    modules.discard("nonlex.__init__")
    graphs = sorted(path.parent.glob("*.onnx")) if path.stem == "__init__" else []
    digest = of_value([ast.dump(tree), *map(of_file, graphs)])
    return digest, frozenset(filter(Path.is_file, map(module_path, modules)))


@cache
def of_code(path: Path) -> str:
    """A digest of a Python file and of all the nonlex code that it imports, directly or not."""
    seen, waiting = set(), [path]
    while waiting:
        if (current := waiting.pop()) not in seen:
            seen.add(current)
            waiting.extend(_parsed(current)[1])
    return of_value(sorted(_parsed(file)[0] for file in seen))
