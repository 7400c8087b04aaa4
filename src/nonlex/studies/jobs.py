"""What every job of the workflow does: keep a log, and pass rows of results on as JSON."""

import json
import logging
import sys
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nonlex.errors import NonlexError
from nonlex.files import atomic

Row = dict[str, Any]
FAILURE = "Failed: "
log = logging.getLogger("nonlex")


def log_failure(path: str, cause: str) -> None:
    """Add the cause to a job's log, or print it if the disk is full."""
    try:
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            print(FAILURE + cause, file=file)
    except OSError:
        with suppress(OSError):
            print(f"nonlex: {cause}", file=sys.stderr)


@contextmanager
def logged(path: str) -> Iterator[None]:
    """Log to `path` while a job runs. A failure is logged too, and ends the process."""
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    try:
        logging.basicConfig(
            filename=path, filemode="w", encoding="utf-8", format="%(message)s", force=True
        )
        start_s = time.process_time()
        yield
        log.info("Took %.2f s of processor time.", time.process_time() - start_s)
    except (NonlexError, OSError, MemoryError) as error:
        log_failure(path, str(error) or "Out of memory.")
        raise SystemExit(1) from None
    except Exception as error:
        log_failure(path, f"{error!r}\n{traceback.format_exc()}")
        raise SystemExit(1) from None


def write_json(path: str | Path, value: object, indent: int | None = None) -> None:
    with atomic(Path(path)) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, default=lambda array: array.tolist()))


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def gathered(paths: Iterable[str], key: str) -> list[Row]:
    """The rows that several jobs stored under one key."""
    return [row for path in paths for row in read_json(path).get(key, [])]


def where(rows: Sequence[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def having(rows: Sequence[Row], key: str) -> list[Row]:
    """The rows with a result under `key`: not missing, empty or NaN."""
    return [row for row in rows if (value := row.get(key, [])) != [] and value == value]


def grouped(rows: Sequence[Row], key: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def noted(row: Row, *notes: str) -> Row:
    """The row with these notes before its own."""
    return row | {"note": "; ".join(dict.fromkeys(filter(None, [*notes, row.get("note")])))}
