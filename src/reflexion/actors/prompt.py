"""An actor that is one call to a model."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from reflexion.actors.base import ModelActor
from reflexion.actors.shapes import shape_of
from reflexion.core import conversation
from reflexion.core.ambient import record
from reflexion.core.errors import AttemptFailed, InputError, expect_kind
from reflexion.core.limits import REPLY_CHARACTERS
from reflexion.core.templates import read_prompt
from reflexion.core.values import LANGUAGE, Brief, Example, Step
from reflexion.models.asking import Overlong, ask
from reflexion.models.protocol import Request, takes
from reflexion.parsing import replies

Extract = Literal["auto", "python", "json", "answer", "text"]

_EXTRACTORS: dict[Extract, Callable[[str], str]] = {
    "auto": replies.presented,
    "python": replies.python_code,
    "json": replies.json_text,
    "answer": replies.final_answer,
    "text": str,
}


@dataclass(frozen=True)
class Prompt(ModelActor):
    """Sends the brief to `model`, with `instructions` as the system message, and returns the answer in the reply.

    `extract` says what the answer is: `python` code, `json`, a short final `answer`, the whole `text`, or with `auto`
    the code or data that the reply presents. For the first three, the prompt also asks for that form.

    `chain_of_thought` asks for reasoning first, and records it as a step. Give it text to use your own wording. Without
    it, a model that supports schemas is held to the keys and types of the JSON Schema `schema` in its first attempt.

    The brief's examples are sent as earlier turns of the chat.
    """

    _: KW_ONLY
    chain_of_thought: bool | str = False
    extract: Extract = "auto"
    schema: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        expect_kind(self.schema, Mapping | None, "schema", "evaluators.Schema(...).json_schema")
        if self.extract not in _EXTRACTORS:
            raise InputError(f'extract must be one of {", ".join(_EXTRACTORS)}, not "{self.extract}"')
        super().__post_init__()

    async def __call__(self, brief: Brief) -> str:
        think = self.chain_of_thought
        if think is True:
            think = read_prompt(__file__, "chain_of_thought.txt")
        if think or self.extract in ("auto", "text"):
            form = ""
        else:
            form = read_prompt(__file__, f"wants_{self.extract}.txt")
        settings = self._settings(brief, think or form)
        if not think and self.extract in ("auto", "json"):
            # Later attempts are not held to the schema, in case the check wants a key that the schema does not list.
            shape = None
            if self.schema and brief.attempt == 1:
                shape = shape_of(self.schema)
            if self.extract == "json":
                enough = replies.has_json
            else:
                enough = replies.has_answered
            settings = replace(settings, enough=enough, schema=shape)
        # Examples have no reasoning, so as turns of the chat they would teach the model to skip its own.
        if takes(self.resolved, "examples") and not think:
            settings = replace(settings, examples=brief.examples)
            brief = replace(brief, examples=())
        if brief.task.messages and takes(self.resolved, "examples"):
            brief, settings = _with_the_conversation_as_turns(brief, settings)
        reply = await ask(self.resolved, brief.draft(self.template), settings)
        if isinstance(reply, Overlong):
            raise AttemptFailed(f"The reply was over the limit of {REPLY_CHARACTERS:,} characters. Give a shorter one.")
        if reply.cut_off:
            record(Step("reply", reply.text))
            raise AttemptFailed("The reply was cut off at the length limit. Give a shorter answer.")
        if think:
            reasoning, answer = replies.split_reasoning(reply.text)
        else:
            reasoning = ""
            answer = reply.text
        if reasoning:
            record(Step("thought", reasoning))
        if not answer.strip():
            raise AttemptFailed("The reply was empty: it held no answer.")
        output = _EXTRACTORS[self.extract](answer)
        language = replies.language_of(output, answer)
        if language:
            record(Step(LANGUAGE, language))
        return output


def _with_the_conversation_as_turns(brief: Brief, settings: Request) -> tuple[Brief, Request]:
    """Move the task's system message and earlier turns out of the prompt, to where a chat has them."""
    messages = brief.task.messages
    exchanges = conversation.earlier_exchanges(messages)
    if exchanges is None:
        return brief, settings
    system = f"{conversation.system_of(messages)}\n\n{settings.system}".strip()
    earlier = (*settings.examples, *(Example(asked, reply) for asked, reply in exchanges))
    return replace(brief, task=replace(brief.task, messages=())), replace(settings, system=system, examples=earlier)
