"""What the gateway reads from an upstream's reply. It reads with care, since it passes on whatever comes."""

import json
from dataclasses import dataclass, field
from typing import Any

from reflexion.core.budget import Usage
from reflexion.core.errors import InputError
from reflexion.core.limits import parse_json


@dataclass
class Completion:
    """The first choice of a reply, which may be added up from the chunks of a stream."""

    pieces: list[str] = field(default_factory=list)
    calls: dict[object, dict[str, str]] = field(default_factory=dict)
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    error: Any = None

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def add(self, data: dict[str, Any]) -> None:
        """Take in a whole reply, or one chunk."""
        self.usage = _object(data.get("usage")) or self.usage
        self.error = data.get("error") or self.error
        for choice in _objects(data.get("choices")):
            if choice.get("index"):
                continue
            message = _object(choice.get("delta") or choice.get("message"))
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            content = message.get("content")
            if isinstance(content, str):
                self.pieces.append(content)
            self.pieces += [part["text"] for part in _objects(content) if isinstance(part.get("text"), str)]
            for place, call in enumerate(_objects(message.get("tool_calls"))):
                self._add_call(str(call.get("index", place)), _object(call.get("function") or call.get("custom")))
            if message.get("function_call"):
                self._add_call("function_call", _object(message["function_call"]))

    def spent(self) -> Usage | None:
        """Return the tokens that the upstream reports, thinking included, or None if it reports none."""
        read = _count(self.usage.get("prompt_tokens"))
        written = max(_count(self.usage.get("completion_tokens")), _count(self.usage.get("total_tokens")) - read)
        cached = _count(_object(self.usage.get("prompt_tokens_details")).get("cached_tokens"))
        if not read + written:
            return None
        return Usage(read, written, min(cached, read))

    def _add_call(self, index: str, function: dict[str, Any]) -> None:
        call = self.calls.setdefault(index, {"name": "", "arguments": ""})
        for name in call:
            call[name] += str(function.get(name) or "")


def json_object(data: bytes) -> dict[str, Any] | None:
    try:
        value = parse_json(data)
    except (ValueError, InputError):
        return None
    if isinstance(value, dict):
        return value
    return None


def encoded(data: dict[str, Any]) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def added_up(one: Any, other: Any) -> Any:
    """Return the sum of two `usage` objects, with all their details. What is no number is taken from `one`."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {name: added_up(one.get(name), other.get(name)) for name in one | other}
    if type(one) in (int, float) and type(other) in (int, float):
        return one + other
    return other if one is None else one


def as_openai_usage(usage: Usage) -> dict[str, int]:
    return {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens, "total_tokens": usage.tokens}


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def _count(value: Any) -> int:
    return value if type(value) is int and 0 < value < 10**9 else 0
