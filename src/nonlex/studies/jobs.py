"""What every job of the workflow does: keep a log, and pass results on as JSON."""

import gc
import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nonlex.errors import NonlexError
from nonlex.files import atomic

Row = dict[str, Any]
FAILURE = "Failed: "
log = logging.getLogger("nonlex")


@contextmanager
def logged(path: str) -> Iterator[None]:
    """Log to `path`. A failure also goes to the terminal, as the log may be on a full disk."""
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    try:
        logging.basicConfig(filename=path, filemode="w", encoding="utf-8", format="%(message)s")
        yield
    except (NonlexError, OSError, MemoryError) as error:
        cause = str(error) or "Out of memory."
        log.error("%s%s", FAILURE, cause)
        with suppress(OSError):
            print(f"nonlex: {cause}", file=sys.stderr)
        raise SystemExit(1) from None
    except Exception as error:
        log.exception("%s%r", FAILURE, error)
        raise
    # The process ends here, and a last search for garbage would take a tenth of a short job.
    gc.freeze()


def write_json(path: str | Path, value: object, indent: int | None = None) -> None:
    with atomic(Path(path)) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, default=lambda array: array.tolist()))


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def gathered(paths: Iterable[str], key: str) -> list[Row]:
    """The rows that several jobs stored under one key."""
    return [row for path in paths for row in read_json(path).get(key, [])]
