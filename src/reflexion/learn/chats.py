"""Converting chats, as they are saved for fine-tuning and evals, into the rows of a task file."""

from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.text import shorten
from reflexion.parsing.records import Row

# The columns that a chat adds to its row.
SYSTEM = "system message"
REPLY = "last reply"
UNUSABLE = "unusable chat"
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def as_a_task(record: Any) -> Any:
    """Turn a chat into a task whose prompt is the turns before the last reply. Other records are returned unchanged."""
    if not isinstance(record, dict) or isinstance(record, Row):
        return record
    key = next((key for key in ("messages", "input", "prompt") if isinstance(record.get(key), list)), None)
    if key is None:
        return record
    others = {name: value for name, value in record.items() if name != key}
    messages = [_with_its_role(message, key) for message in record[key]]
    if any(_is_more_than_text(message) for message in messages):
        return others | {"prompt": "?", UNUSABLE: True}
    system = [_text_of(message) for message in messages if message["role"] in ("system", "developer")]
    turns = [message for message in messages if message["role"] not in ("system", "developer")]
    if turns and turns[-1]["role"] == "assistant":
        reply = turns.pop()
        if reply.get("weight") != 0:  # a reply that is not to be trained on
            others[REPLY] = _text_of(reply)
    if not turns:
        raise InputError("the chat has no message from the user; add one, or leave the line out")
    if len(turns) == 1:
        prompt = _text_of(turns[0])
    else:
        prompt = "\n\n".join(f"{turn['role'].capitalize()}: {_text_of(turn)}" for turn in turns)
    return others | {"prompt": prompt, SYSTEM: "\n\n".join(system)}


def _with_its_role(message: Any, key: str) -> dict[str, Any]:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        raise InputError(f'each of "{key}" must be an object such as {{"role": "user", "content": "..."}}')
    role = message["role"].strip().casefold()
    if role not in _ROLES:
        raise InputError(f'"{shorten(role, 40)}" is no role; write system, user or assistant')
    return message | {"role": role}


def _is_more_than_text(message: dict[str, Any]) -> bool:
    if message.get("tool_calls") or message.get("function_call") or message["role"] in ("tool", "function"):
        return True
    content = message.get("content")
    return isinstance(content, list) and not all(isinstance(part, dict) and "text" in part for part in content)


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content)
    if not isinstance(content, str):
        raise InputError('the "content" of a message must be text, or a list of parts')
    return content
