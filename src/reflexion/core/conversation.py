"""A conversation in OpenAI's form: a list of messages, each with a `role` and a `content`."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from reflexion.core.errors import InputError
from reflexion.core.text import shorten

Message: TypeAlias = Mapping[str, Any]

INSTRUCTING = ("system", "developer")
_ROLES = (*INSTRUCTING, "user", "assistant", "tool", "function")
_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,")


def role_of(message: Any) -> str:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise InputError('each message must be an object such as {"role": "user", "content": "..."}')
    role: str = message["role"].strip().casefold()
    if role not in _ROLES:
        raise InputError(f'"{shorten(role, 40)}" is no role; write system, user or assistant')
    return role


def text_of(message: Message) -> str:
    """Return a message's text, which is its content or the text parts of that."""
    content = message.get("content") or ""
    if isinstance(content, list | tuple):
        return "\n".join(str(part["text"]) for part in content if _is_text(part))
    if not isinstance(content, str):
        raise InputError('the "content" of a message must be text, or a list of parts')
    return content


def attachments_of(message: Message) -> list[Any]:
    """Return the parts of a message that are not text, such as images."""
    content = message.get("content")
    if isinstance(content, list | tuple):
        return [part for part in content if not _is_text(part)]
    return []


def uses_tools(message: Message) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call") or message["role"] in ("tool", "function"))


def split_off_images(messages: Any) -> tuple[tuple[Message, ...], list[bytes]]:
    """Check a conversation, and return it with text as each content, and the images that it held."""
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence):
        raise InputError(f"messages must be a list, not {type(messages).__name__}")
    plain = []
    images = []
    for message in messages:
        role = role_of(message)
        plain.append({**message, "role": role, "content": text_of(message)})
        images += [_image_in(part) for part in attachments_of(message)]
    return tuple(plain), images


def last_request(messages: Sequence[Message]) -> str:
    """Return the user's last message. Only the use of tools may follow it."""
    for message in reversed(messages):
        if message["role"] == "user":
            return str(message["content"])
        if message["role"] == "assistant" and not uses_tools(message):
            raise InputError("the messages end with the assistant's reply; leave it out, or give it as the target")
    raise InputError("the messages hold none from the user; add one")


def system_of(messages: Sequence[Message]) -> str:
    return "\n\n".join(text_of(message) for message in messages if message["role"] in INSTRUCTING)


def turns_of(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message["role"] not in INSTRUCTING]


def transcript(turns: Sequence[Message]) -> str:
    """Return the turns as one text. A single turn needs no speaker's name."""
    if len(turns) == 1:
        return text_of(turns[0])
    return "\n\n".join(f"{turn['role'].capitalize()}: {text_of(turn) or '(uses a tool)'}" for turn in turns)


def earlier_exchanges(messages: Sequence[Message]) -> list[tuple[str, str]] | None:
    """Return each earlier message of the user with its reply, or None unless the two strictly take turns."""
    turns = turns_of(messages)
    roles = [turn["role"] for turn in turns]
    if roles != ["user", "assistant"] * (len(turns) // 2) + ["user"]:
        return None
    return [(asked["content"], reply["content"]) for asked, reply in zip(turns[::2], turns[1::2], strict=False)]


def _is_text(part: Any) -> bool:
    return isinstance(part, Mapping) and "text" in part


def _image_in(part: Any) -> bytes:
    url = part.get("image_url") if isinstance(part, Mapping) else None
    if isinstance(url, Mapping):
        url = url.get("url")
    start = _DATA_URL.match(str(url))
    if not start:
        raise InputError("a message may hold text, and images as data: URLs; give other images as the task's images")
    try:
        return base64.b64decode(str(url)[start.end() :])
    except ValueError:
        raise InputError("an image's data: URL is not base64; encode it again") from None
