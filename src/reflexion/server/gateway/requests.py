"""Reading a client's chat request, and making of it the request for the upstream."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from reflexion.core import conversation
from reflexion.core.conversation import Message
from reflexion.core.errors import InputError
from reflexion.core.text import clip
from reflexion.core.values import Brief, Task

_RECORDED_TURNS = 20
_RECORDED_CHARACTERS = 20_000  # of one message
_LONGEST_USER = 200
_NO_TEXT = "(no text)"


@dataclass(frozen=True)
class ChatRequest:
    """The body of a request to /v1/chat/completions. Only the fields that the gateway needs are checked."""

    body: dict[str, Any]

    @classmethod
    def read(cls, data: bytes) -> "ChatRequest":
        try:
            body = json.loads(data, parse_constant=_refuse_constant)
        except ValueError as error:
            raise InputError(f"the request's body is not JSON: {error}") from None
        if not isinstance(body, dict) or not isinstance(body.get("messages"), list) or not body["messages"]:
            raise InputError('the request needs "messages", as in {"messages": [{"role": "user", "content": "Hi"}]}')
        for message in body["messages"]:
            if not isinstance(message, dict) or not isinstance(message.get("role"), str):
                raise InputError('each message must be an object such as {"role": "user", "content": "..."}')
        for name, kind, form in (("model", str, "text"), ("user", str, "text"), ("stream", bool, "true or false")):
            if not isinstance(body.get(name), kind | None):
                raise InputError(f'"{name}" must be {form}')
        if len(body.get("user") or "") > _LONGEST_USER:
            raise InputError(f'"user" may have {_LONGEST_USER} characters')
        return cls(body)

    @property
    def is_a_stream(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def tools_used(self) -> list[Message]:
        """The tools' results since the user's last message. The reply depends on them."""
        messages = self.body["messages"]
        return [message for message in messages[_after_the_last_request(messages) :] if message["role"] == "tool"]

    def task(self, user: str | None, tags: Sequence[str]) -> Task:
        """Return the conversation as the check and the journal get it: the text of its latest turns."""
        messages = self.body["messages"]
        messages = messages[: _after_the_last_request(messages) or len(messages)]
        system = [message for message in messages if message["role"] in conversation.INSTRUCTING]
        turns = [message for message in messages if message["role"] in ("user", "assistant", "tool")]
        recorded = [_as_recorded(message) for message in (*system[:_RECORDED_TURNS], *turns[-_RECORDED_TURNS:])]
        if not recorded or recorded[-1]["role"] != "user":
            recorded.append({"role": "user", "content": _NO_TEXT})
        return Task(messages=recorded, user=user, tags=tags)

    def for_the_upstream(self, brief: Brief, instructions: str) -> dict[str, Any]:
        """Return the body with what the brief adds: rules, examples and, after a failed check, what to mend.

        Examples are earlier turns, as a model follows those best. In a conversation that has earlier turns of its own,
        they would pass for things that the user said, so there they are quoted in the system message.
        """
        messages = list(self.body["messages"])
        turns = conversation.turns_of(messages)
        quoted = brief
        if len(turns) == 1:
            quoted = replace(brief, examples=())
            start = messages.index(turns[0])
            for example in reversed(brief.examples):
                messages.insert(start, {"role": "assistant", "content": example.answer})
                messages.insert(start, {"role": "user", "content": example.prompt})
        if brief.last_output is None:
            addition = _only(quoted, "lessons", "examples", "reflections")
        else:
            addition = _only(quoted, "lessons", "examples")
            messages.append({"role": "assistant", "content": brief.last_output})
            messages.append({"role": "user", "content": _only(brief, "feedback", "reflections", "again")})
        addition = f"{instructions}\n\n{addition}".strip()
        if addition:
            messages = _with_more_instructions(messages, addition)
        return self.body | {"messages": messages}


def _after_the_last_request(messages: Sequence[Message]) -> int:
    """Return the position after the user's last message, or 0 if there is none."""
    return max((place for place, message in enumerate(messages, start=1) if message["role"] == "user"), default=0)


def _as_recorded(message: Message) -> Message:
    text = clip(conversation.text_of(message), _RECORDED_CHARACTERS)
    recorded: dict[str, Any] = {"role": message["role"], "content": text}
    if message["role"] == "user" and not text.strip():
        recorded["content"] = _NO_TEXT
    attachments = conversation.attachments_of(message)
    if attachments:
        recorded["attachments"] = len(attachments)
    return recorded


def _only(brief: Brief, *slots: str) -> str:
    """Return the paragraphs of the brief that have these slots."""
    draft = brief.draft()
    parts = {name: text if name in slots else "" for name, text in draft.parts.items()}
    return replace(draft, parts=parts).render()


def _with_more_instructions(messages: list[Message], addition: str) -> list[Message]:
    """Add to the end of the opening system message. Many chat templates take only one, and only at the start."""
    first, *others = messages
    if first["role"] not in conversation.INSTRUCTING:
        return [{"role": "system", "content": addition}, *messages]
    content = first.get("content") or ""
    if isinstance(content, list):
        return [{**first, "content": [*content, {"type": "text", "text": addition}]}, *others]
    return [{**first, "content": f"{content}\n\n{addition}"}, *others]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no number")
