"""The images that come with a task."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from reflexion.core.errors import InputError

_MEGABYTES = 20
# The kinds that every provider takes. A file's name often lies about its kind, so its first bytes decide.
_KINDS = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
}


@dataclass(frozen=True)
class Image:
    """An image of a task. The journal keeps its name and type, and not its `data`."""

    name: str
    media_type: str
    data: bytes = field(default=b"", repr=False, metadata={"recorded": False})

    @property
    def url(self) -> str:
        """The image as a `data:` URL."""
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


ImageLike: TypeAlias = Image | str | os.PathLike[str] | bytes


def load(source: ImageLike) -> Image:
    if isinstance(source, Image):
        return source
    if not isinstance(source, str | os.PathLike | bytes):
        raise InputError(f"an image is a file's path or its bytes, not {type(source).__name__}")
    name, data = ("image", source) if isinstance(source, bytes) else (Path(source).name, _read(source))
    label = "the image" if isinstance(source, bytes) else f"the image {source}"
    if len(data) > _MEGABYTES * 1_000_000:
        raise InputError(f"{label} is over the limit of {_MEGABYTES} MB; scale it down")
    for start, media_type in _KINDS.items():
        if re.match(start, data):
            return Image(name, media_type, data)
    raise InputError(f"{label} is not a PNG, JPEG, GIF or WebP file; convert it to one of them")


def _read(path: str | os.PathLike[str]) -> bytes:
    if re.match(r"https?://|data:", os.fspath(path)):
        raise InputError("an image cannot be a URL; give the file's path or its bytes")
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(_MEGABYTES * 1_000_000 + 1)
    except OSError as error:
        raise InputError(f"the image {path} cannot be read: {error.strerror}") from None
