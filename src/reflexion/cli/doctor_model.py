"""`reflexion doctor --model M`: a few tiny calls that show what a model can do for us."""

import re
from dataclasses import replace

from reflexion.core.contracts import prepare
from reflexion.core.errors import ModelError
from reflexion.core.templates import Draft
from reflexion.core.text import shorten
from reflexion.core.threads import wait_for
from reflexion.core.values import Task
from reflexion.models import Model, Reply, Request
from reflexion.models.asking import ask
from reflexion.models.protocol import ToolSpec, Turn, Unsupported, takes
from reflexion.parsing.replies.actions import first_move

_TOKENS_WITH_THINKING = 2000
_TOKENS = 80
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_WEATHER = ToolSpec("weather", "Return today's weather in a city.", _CITY)
_TEXT_PROTOCOL = 'agents can use tools through protocol="text"'


class ModelTrial:
    """Each method returns what it found, or raises `ModelError` with what falls short."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._first_reply: Reply | None = None

    def answers(self) -> str:
        wait_for(prepare(Task("any"), self._model))
        reply = self._ask(Request("Reply with one word: hello", system="You are brief."))
        if not reply.text.strip():
            raise ModelError(f"{self._model.name} gave an empty reply; check the model and its chat template")
        self._first_reply = reply
        found = f'{self._model.name} says "{shorten(reply.text, 40)}"'
        if reply.has_thought:
            found += ", after thinking; --reasoning-effort sets how much"
        return found

    def usage(self) -> str:
        reply = self._require_an_answer()
        if reply.is_estimated:
            raise ModelError("the server reports none, so tokens are estimated and caps are rough")
        counted = f"{reply.usage.input_tokens:,} tokens in and {reply.usage.output_tokens:,} out"
        if reply.usage.cost is None:
            return f"{counted}; no price is listed, so a money cap needs [prices] in a job"
        return f"{counted}, for ${reply.usage.cost:.6f}"

    def schemas(self) -> str:
        self._require_an_answer()
        # The prompt asks for no JSON, so only a server that holds the reply to the schema passes.
        schema = _CITY | {"additionalProperties": False}
        reply = self._ask(Request("Name one city.", schema=schema))
        if not re.match(r'\s*\{\s*"city"', reply.text):
            raise ModelError("replies are not held to a schema; --schema still shows it to the model, and checks")
        return "replies are held to a schema"

    def tools(self) -> str:
        self._require_an_answer()
        if not takes(self._model, "tools"):
            raise ModelError(f"it takes no tools of its own; {_TEXT_PROTOCOL}")
        request = Request("Call the weather tool for Oslo.", tools=(_WEATHER,))
        try:
            reply = self._ask(request)
        except Unsupported:
            raise ModelError(f"the server refuses tools; {_TEXT_PROTOCOL}") from None
        if not reply.calls and first_move(reply.text, {_WEATHER.name: ["city"]}).tool:
            return "it writes its calls as text, which agents can read"
        if not reply.calls:
            raise ModelError(f"it did not call a tool when told to; {_TEXT_PROTOCOL}")
        self._ask(replace(request, turns=(Turn(reply, ("Rain.",) * len(reply.calls)),)))
        return f"it called {shorten(str(reply.calls[0]), 60)}, and took the result"

    def _require_an_answer(self) -> Reply:
        if not self._first_reply:
            raise ModelError("not tried, since the model gave no answer")
        return self._first_reply

    def _ask(self, request: Request) -> Reply:
        draft = Draft("{task}", {"task": request.prompt})
        may_think = not self._first_reply or self._first_reply.has_thought or self._first_reply.usage.tokens > _TOKENS
        most = _TOKENS_WITH_THINKING if may_think else _TOKENS
        return wait_for(ask(self._model, draft, replace(request, max_tokens=most)))
