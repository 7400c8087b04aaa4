"""Fetching a corpus, and finding its files by name in a zip archive or a folder."""

import shutil
import sys
import zipfile
import zlib
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path, PureWindowsPath

from nonlex.audio.find import files_under
from nonlex.errors import NonlexError
from nonlex.files import atomic

MAX_MEMBER_BYTES = 2 * 10**9
RETRIES = 3
_SUFFIXES = (".wav", ".txt", ".xml", ".zip")


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def download(address: str, path: Path) -> Path:
    """`path`, fetched from `address` unless it exists. Half a file never gets that name."""
    import pooch

    store = pooch.create(
        path.parent,
        "",
        registry={path.name: None},
        urls={path.name: address},
        retry_if_failed=RETRIES,
    )
    try:
        store.fetch(
            path.name, downloader=pooch.HTTPDownloader(sys.stderr.isatty(), 1 << 18, timeout=60)
        )
    except OSError as error:
        raise NonlexError(
            f"Cannot download {address}: {error}. Run again, or name a local copy as the source."
        ) from error
    return path


class Archive(AbstractContextManager["Archive"]):
    """A corpus's files at an address, in a zip archive or in a folder, however it is laid out.

    A folder's files are used in place. A zip's are unpacked on request, and their CRC checked.
    The caller chooses the name and the place, so a member's own path never reaches the disk.
    """

    def __init__(self, source: str, downloaded_as: Path) -> None:
        self.source = source
        self._downloaded = is_address(source)
        self._path = download(source, downloaded_as) if self._downloaded else Path(source)
        self._path = self._path.expanduser().absolute()
        self._zip: zipfile.ZipFile | None = None
        self._members: dict[str, list[str]] = defaultdict(list)
        if self._path.is_dir():
            members = [str(path) for path in files_under(self._path, _SUFFIXES)]
        elif not self._path.exists():
            raise NonlexError(f"There is no {source}. Name an address, a zip archive or a folder.")
        else:
            try:
                self._zip = zipfile.ZipFile(self._path)
            except zipfile.BadZipFile as error:
                raise self._damaged(error) from error
            members = self._zip.namelist()
        for member in members:
            self._members[PureWindowsPath(member).name.lower()].append(member)

    def __exit__(self, *_: object) -> None:
        if self._zip:
            self._zip.close()

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def file(self, name: str, folder: Path) -> Path:
        """The one file called `name`, unpacked into `folder` if it must be."""
        members = self._members.get(name.lower(), [])
        if len(members) != 1:
            found = f"{len(members)} files called" if members else "no file called"
            raise NonlexError(
                f"{self.source} has {found} {name}. Check that it is one whole copy of the corpus."
            )
        if self._zip is None:
            return Path(members[0])
        if self._zip.getinfo(members[0]).file_size > MAX_MEMBER_BYTES:
            raise NonlexError(f"{name} in {self.source} is too large to be the corpus's own.")
        try:
            with (
                atomic(folder / name) as scratch,
                self._zip.open(members[0]) as packed,
                scratch.open("wb") as unpacked,
            ):
                shutil.copyfileobj(packed, unpacked)
        # RuntimeError stands for a password, or a compression that Python lacks.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise self._damaged(error) from error
        return folder / name

    def _damaged(self, error: Exception) -> NonlexError:
        remedy = "Fetch it again, or unpack it and name the folder."
        if self._downloaded:
            self._path.unlink()
            remedy = "Run again to download it anew."
        return NonlexError(f"{self.source} is not a sound zip archive ({error}). {remedy}")
