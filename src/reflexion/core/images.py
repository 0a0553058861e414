"""The images that come with a task."""

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from reflexion.core.errors import InputError
from reflexion.core.limits import IMAGE_BYTES, MB, TASK_IMAGE_BYTES, TASK_IMAGES, too_large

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


def load_all(sources: Sequence[ImageLike]) -> tuple[Image, ...]:
    if len(sources) > TASK_IMAGES:
        raise InputError(f"the task is over the limit of {TASK_IMAGES} images; give it fewer")
    images = []
    size = 0
    for source in sources:
        image = load(source)
        images.append(image)
        size += len(image.data)
        if size > TASK_IMAGE_BYTES:
            raise InputError(f"the task's images are over the limit of {TASK_IMAGE_BYTES // MB} MB; scale them down")
    return tuple(images)


def load(source: ImageLike) -> Image:
    """Load an image from a path or from bytes. Refuse one that is too large or of an unsupported type."""
    if isinstance(source, Image):
        _require_small(source.data, f"the image {source.name}")
        return source
    if not isinstance(source, str | os.PathLike | bytes):
        raise InputError(f"an image is a file's path or its bytes, not {type(source).__name__}")
    if isinstance(source, bytes):
        name = "image"
        data = source
        label = "the image"
    else:
        name = Path(source).name
        data = _read(source)
        label = f"the image {source}"
    _require_small(data, label)
    for start, media_type in _KINDS.items():
        if re.match(start, data):
            return Image(name, media_type, data)
    raise InputError(f"{label} is not a PNG, JPEG, GIF or WebP file; convert it to one of them")


def _require_small(data: bytes, label: str) -> None:
    if len(data) > IMAGE_BYTES:
        raise too_large(label, IMAGE_BYTES, "scale it down")


def _read(path: str | os.PathLike[str]) -> bytes:
    if re.match(r"https?://|data:", os.fspath(path)):
        raise InputError("an image cannot be a URL; give the file's path or its bytes")
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(IMAGE_BYTES + 1)
    except OSError as error:
        raise InputError(f"the image {path} cannot be read: {error.strerror}") from None
    except (ValueError, RuntimeError):  # a null character, or the home of a user who does not exist
        raise InputError(f"the image {os.fspath(path)!a} cannot be read: it is no valid path; correct it") from None
