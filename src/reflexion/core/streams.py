"""Collecting an output that arrives as a stream."""

from collections.abc import AsyncIterable, Iterator
from typing import Any

from reflexion.core.errors import AttemptFailed
from reflexion.core.limits import REPLY_CHARACTERS
from reflexion.core.threads import call


async def collected(output: Any) -> Any:
    """Read a stream to its end, and return its text, or a list if its pieces are not text.

    Any other output is returned as it is.
    """
    if isinstance(output, AsyncIterable):
        pieces = _Pieces()
        async for piece in output:
            pieces.add(piece)
        return pieces.whole()
    if isinstance(output, Iterator):
        return await call(_read, output)
    return output


def _read(stream: Iterator[Any]) -> Any:
    pieces = _Pieces()
    for piece in stream:
        pieces.add(piece)
    return pieces.whole()


class _Pieces:
    def __init__(self) -> None:
        self._pieces: list[Any] = []
        self._size = 0

    def add(self, piece: Any) -> None:
        piece = _text_of(piece)
        self._pieces.append(piece)
        self._size += max(len(piece), 1) if isinstance(piece, str | bytes) else 1
        if self._size > REPLY_CHARACTERS:
            raise AttemptFailed(f"The output went on past the limit of {REPLY_CHARACTERS:,} characters.")

    def whole(self) -> Any:
        if all(isinstance(piece, str) for piece in self._pieces):
            return "".join(self._pieces)
        if all(isinstance(piece, bytes) for piece in self._pieces):
            return b"".join(self._pieces).decode(errors="replace")
        return self._pieces


def _text_of(piece: Any) -> Any:
    """Return the text in a chunk from OpenAI, Anthropic, Google or LangChain. An unknown piece is returned as it is."""
    if hasattr(piece, "choices"):
        return "".join(choice.delta.content or "" for choice in piece.choices[:1])
    kind = getattr(piece, "type", None)
    if kind == "response.output_text.delta":
        return piece.delta
    if kind == "content_block_delta":
        return getattr(piece.delta, "text", "")
    if isinstance(kind, str) and kind.startswith(("response.", "message_", "content_block_", "ping")):
        return ""
    for name in ("content", "text"):
        text = getattr(piece, name, None)
        if isinstance(text, str):
            return text
    return piece
