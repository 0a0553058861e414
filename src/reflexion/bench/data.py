"""Finding a benchmark's files in the user's folder, or downloading them once from their official source."""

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
    """A download.

    `url` is saved as `saved_as`, and unpacked if it is an archive. The wanted file has one of `names`.
    """

    names: Sequence[str]
    url: str
    saved_as: str


@dataclass(frozen=True)
class Data:
    """The files of the set `name`. `given` is its folder, a folder that holds that, its main file, or an archive."""

    name: str
    given: Path | None = None

    def find(self, source: Source, *, main: bool = True) -> Path:
        """Return the path of the source's file, and download it if needed. With `given`, nothing is downloaded.

        If `given` is a file, it is taken for the `main` one, and other files are looked for beside it.
        """
        if self.given is None:
            folder = self._own
            if not _search(folder, source.names):
                _download(source, folder)
        else:
            folder = self.given.expanduser()
            if not folder.exists():
                raise InputError(f"--data {self.given} does not exist; check the path")
            if _is_archive(folder):
                folder = self._unpacked(folder)
            elif folder.is_file():
                if main:
                    return folder
                folder = folder.parent
        found = _search(folder / self.name, source.names) or _search(folder, source.names)
        if not found:
            archive = next(filter(_is_archive, folder.glob(f"{self.name}*")), None)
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
    """Yield a file's records, which must have the `needed` keys. "a|b" means that either key will do."""
    for place, row in read_records(path, what, needed[0].split("|"), ()):
        for keys in needed:
            if not isinstance(row, dict) or not any(key in row for key in keys.split("|")):
                raise InputError(f'{place}: there is no "{keys.partition("|")[0]}"; check that this is the right file')
        yield row


def _search(folder: Path, names: Sequence[str]) -> Path | None:
    found = (path for depth in _DEPTHS for name in names for path in sorted(folder.glob(depth + name)))
    for path in found:
        if not any(part.startswith(("__MACOSX", ".part")) for part in path.parts):
            return path
    return None


def _is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz"))


def _download(source: Source, folder: Path) -> None:
    print(f"Downloading {source.saved_as} from {urlsplit(source.url).netloc}, once, to {folder}", file=sys.stderr)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".part") as work:
            file = Path(work, source.saved_as)
            with urlopen(source.url, timeout=60) as response, file.open("wb") as copy:
                shutil.copyfileobj(response, copy)
                if response.length:  # the bytes that were announced but never came
                    raise OSError("it was cut off")
                if response.headers.get_content_type() == "text/html":
                    raise OSError("a web page came instead")
            if _is_archive(file):
                _unpack(file, folder / file.name.partition(".")[0])
            else:
                file.replace(folder / file.name)
    except (OSError, HTTPException) as error:
        raise ReflexionError(
            f"{source.url} could not be downloaded ({describe(error)}); run again, or fetch it yourself and use --data"
        ) from error


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack `archive` into `folder`, which appears either complete or not at all."""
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
