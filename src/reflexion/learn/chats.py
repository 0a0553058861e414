"""Converting chats, as they are saved for fine-tuning and evals, into the rows of a task file."""

from typing import Any

from reflexion.core import conversation
from reflexion.core.errors import InputError
from reflexion.parsing.records import Row

# The columns that a chat adds to its row.
SYSTEM = "system message"
REPLY = "last reply"
UNUSABLE = "unusable chat"


def as_a_task(record: Any) -> Any:
    """Turn a chat into a task whose prompt is the turns before the last reply. Other records are returned unchanged."""
    if not isinstance(record, dict) or isinstance(record, Row):
        return record
    key = next((key for key in ("messages", "input", "prompt") if isinstance(record.get(key), list)), None)
    if key is None:
        return record
    others = {name: value for name, value in record.items() if name != key}
    roles = [conversation.role_of(message) for message in record[key]]
    messages = [message | {"role": role} for message, role in zip(record[key], roles, strict=True)]
    if any(conversation.uses_tools(message) or conversation.attachments_of(message) for message in messages):
        return others | {"prompt": "?", UNUSABLE: True}
    turns = conversation.turns_of(messages)
    if turns and turns[-1]["role"] == "assistant":
        reply = turns.pop()
        if reply.get("weight") != 0:  # a reply that is not to be trained on
            others[REPLY] = conversation.text_of(reply)
    if not turns:
        raise InputError("the chat has no message from the user; add one, or leave the line out")
    return others | {"prompt": conversation.transcript(turns), SYSTEM: conversation.system_of(messages)}
