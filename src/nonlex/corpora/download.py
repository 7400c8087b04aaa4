"""Downloads that resume, and never leave half a file under the final name."""

import re
import shutil
import sys
import time
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from nonlex.errors import NonlexError

# Pauses between attempts that bring no new bytes.
RETRY_PAUSES_S = (1.0, 4.0, 15.0)
_TIMEOUT_S = 60
_CHUNK_BYTES = 1 << 18
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def download(address: str, path: Path) -> Path:
    """Fetch `address` unless `path` exists. An interrupted download goes on where it stopped."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part, version = (path.with_name(f"{path.name}.{suffix}") for suffix in ("part", "version"))
    pauses, furthest = iter(RETRY_PAUSES_S), _size(part)
    while True:
        try:
            _transfer(address, part, version)
            break
        except (OSError, HTTPException) as error:
            if _size(part) > furthest:
                pauses, furthest = iter(RETRY_PAUSES_S), _size(part)
            lasting = isinstance(error, HTTPError) and error.code not in _PASSING_STATUSES
            if lasting or (pause_s := next(pauses, None)) is None:
                raise NonlexError(
                    f"Cannot download {address}: {error}. Run again to resume, or name a local "
                    "copy as the source."
                ) from error
            time.sleep(pause_s)
    part.replace(path)
    version.unlink(missing_ok=True)
    return path


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(address: str, part: Path, version: Path) -> None:
    """`version` keeps the server's name for the file's contents, so that two are never joined."""
    have = _size(part) if _size(version) else 0
    headers = {"User-Agent": "nonlex"}
    if have:
        headers |= {"Range": f"bytes={have}-", "If-Range": version.read_text()}
    try:
        response = urlopen(Request(address, headers=headers), timeout=_TIMEOUT_S)
    except HTTPError as error:
        if error.code != 416 or not have:
            raise
        version.unlink()
        return _transfer(address, part, version)
    with response:
        if response.headers.get_content_type() == "text/html":
            raise NonlexError(
                f"{address} answered with a web page. Download the file in a browser, and name "
                "it as the source."
            )
        total = response.length
        if response.status == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers["Content-Range"] or "")
            if not span or int(span[1]) != have:
                version.unlink(missing_ok=True)
                raise HTTPException("the server sent the wrong part")
            total = int(span[2])
        else:
            have = 0
            part.write_bytes(b"")
            tag = response.headers.get("ETag", "W/")
            weak = tag.startswith("W/")
            version.write_text(response.headers.get("Last-Modified", "") if weak else tag)
        if total and total - have > shutil.disk_usage(part.parent).free:
            raise NonlexError(f"{part.parent} has no room for {total / 1e6:.0f} MB. Free some.")
        _receive(response, part, have, total)
    if total is not None and _size(part) != total:
        raise HTTPException(f"the connection closed after {_size(part)} of {total} bytes")
    return None


def _receive(response: HTTPResponse, part: Path, have: int, total: int | None) -> None:
    """Show a bar on a terminal, and a line for each tenth in a log."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn())
    live, tenths = sys.stderr.isatty(), -1
    with (
        part.open("ab") as file,
        Progress(
            *columns, TimeRemainingColumn(), console=Console(stderr=True), disable=not live
        ) as progress,
    ):
        task = progress.add_task(part.stem, total=total, completed=have)
        while chunk := response.read1(_CHUNK_BYTES):
            have += file.write(chunk)
            progress.update(task, completed=have)
            if not live and (reached := 10 * have // total if total else 0) > tenths:
                tenths = reached
                size = f" of {total / 1e6:.1f}" if total else ""
                print(f"{part.stem}: {have / 1e6:.1f}{size} MB", file=sys.stderr, flush=True)
