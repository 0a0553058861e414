"""`reflexion hook run`, which an agent calls. Whatever goes wrong here, the agent goes on."""

import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflexion.core.errors import describe
from reflexion.core.text import harmless
from reflexion.hooks.agents import ON_START
from reflexion.hooks.conversing import Hook
from reflexion.hooks.options import HookOptions
from reflexion.hooks.state import Conversation
from reflexion.hooks.trees import repository_around


def main(arguments: Sequence[str]) -> None:
    """Read the agent's event from standard input, and print our answer as JSON. The exit status is always 0."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a check under way is ended too
    logging.getLogger("reflexion").addHandler(logging.NullHandler())
    with suppress(KeyboardInterrupt):
        answer = _answer(arguments)
        if "systemMessage" in answer:
            answer["systemMessage"] = harmless(answer["systemMessage"])
        print(json.dumps(answer))


def _answer(arguments: Sequence[str]) -> dict[str, Any]:
    event: dict[str, Any] = {}
    conversation = None
    try:
        event = dict(json.loads(sys.stdin.buffer.read()))
        root = repository_around(Path(event.get("cwd") or ".").resolve())
        conversation = Conversation.open(root, arguments[0], str(event["session_id"]))
        answer = Hook(HookOptions.parse(arguments), root, conversation, event).answer()
        conversation.save()
        return answer
    except Exception as error:
        if os.environ.get("REFLEXION_DEBUG"):
            raise
        return _said_once(describe(error), conversation, event)


def _said_once(fault: str, conversation: Conversation | None, event: dict[str, Any]) -> dict[str, Any]:
    """Tell the user of a fault. If we cannot remember having done so, only the conversation's start tells of it."""
    message = {"systemMessage": f"reflexion stepped aside: {fault}"}
    if conversation:
        is_new = fault not in conversation.said
        if is_new:
            conversation.said.append(fault)
        with suppress(OSError):
            conversation.save()
            return message if is_new else {}
    return message if event.get("hook_event_name", ON_START) == ON_START else {}
