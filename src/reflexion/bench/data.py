"""Finding a benchmark's files: in the user's folder, or from their official source, once."""

import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlopen

from reflexion import folders
from reflexion.core.errors import InputError, ReflexionError, describe
from reflexion.parsing.files import PathLike
from reflexion.parsing.records import read_records

_DEPTHS = ("", "*/", "*/*/")


@dataclass(frozen=True)
class Source:
    """What `url` gives is saved as `saved_as`, and unpacked if it is an archive. It holds one of `names`."""

    names: Sequence[str]
    url: str
    saved_as: str


@dataclass(frozen=True)
class Data:
    """The files of the set `name`. `given` is its folder, a folder that holds that, its main file, or an archive."""

    name: str
    given: Path | None = None

    def find(self, source: Source, *, main: bool = True) -> Path:
        """With `given`, nothing is downloaded."""
        if self.given is None:
            folder = self._own
            if not _search(folder, source.names):
                _download(source, folder)
        elif not (folder := self.given.expanduser()).exists():
            raise InputError(f"--data {self.given} does not exist; check the path")
        elif _is_archive(folder):
            folder = self._unpacked(folder)
        elif folder.is_file():
            if main:
                return folder
            folder = folder.parent
        found = _search(folder / self.name, source.names) or _search(folder, source.names)
        archives = (path for path in folder.glob(f"{self.name}*") if _is_archive(path))
        if not found:
            archive = next(archives, None)
            if archive:
                found = _search(self._unpacked(archive), source.names)
        if not found:
            raise InputError(f"{folder} has no {source.names[0]}; get it from {source.url}, and give --data its folder")
        return found

    @property
    def _own(self) -> Path:
        return folders.downloads() / "data" / self.name

    def _unpacked(self, archive: Path) -> Path:
        folder = self._own.with_name(f"{archive.name}-{archive.stat().st_size}")
        if not folder.exists():
            _unpack(archive, folder)
        return folder


def rows(path: PathLike, what: str, *needed: str) -> Iterator[Mapping[str, Any]]:
    """The records of a file. Each of `needed` is a key, or several with `|` between them, of which one will do."""
    for place, row in read_records(path, what, needed[0].split("|"), ()):
        for keys in needed:
            if not isinstance(row, dict) or not any(key in row for key in keys.split("|")):
                raise InputError(f'{place}: there is no "{keys.partition("|")[0]}"; check that this is the right file')
        yield row


def _search(folder: Path, names: Sequence[str]) -> Path | None:
    found = (path for depth in _DEPTHS for name in names for path in sorted(folder.glob(depth + name)))
    return next(
        (path for path in found if not any(part.startswith(("__MACOSX", ".part")) for part in path.parts)), None
    )


def _is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz"))


def _download(source: Source, folder: Path) -> None:
    print(f"Downloading {source.saved_as} from {urlsplit(source.url).netloc}, once, to {folder}", file=sys.stderr)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".part") as work:
            with urlopen(source.url, timeout=60) as response, (file := Path(work, source.saved_as)).open("wb") as copy:
                shutil.copyfileobj(response, copy)
                if response.length or response.headers.get_content_type() == "text/html":
                    raise OSError("it was cut off" if response.length else "a web page came instead")
            if _is_archive(file):
                _unpack(file, folder / file.name.partition(".")[0])
            else:
                file.replace(folder / file.name)
    except (OSError, HTTPException) as error:
        raise ReflexionError(
            f"{source.url} could not be downloaded ({describe(error)}); run again, or fetch it yourself and use --data"
        ) from error


def _unpack(archive: Path, folder: Path) -> None:
    """`folder` appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".part") as work:
        try:
            if archive.suffix.lower() == ".zip":
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(Path(work, "all"))
            elif hasattr(tarfile, "data_filter"):
                with tarfile.open(archive) as tarred:
                    tarred.extractall(Path(work, "all"), filter="data")
            else:
                raise InputError(f"this Python cannot unpack {archive} safely; unpack it yourself")
            Path(work, "all").replace(folder)
        except (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise InputError(f"{archive.name} cannot be unpacked ({describe(error)}); fetch it again") from None
