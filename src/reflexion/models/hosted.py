"""Models that are reached over HTTP, through pydantic-ai. That is imported only when such a model is made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.errors import InputError, expect_kind, require_count
from reflexion.core.values import Task
from reflexion.models import window
from reflexion.models.protocol import Reply, Request

if TYPE_CHECKING:
    from reflexion.models.connection import Connection
    from reflexion.models.servers import Endpoint

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_MEND_THE_SERVER = "raise the server's context (for Ollama, OLLAMA_CONTEXT_LENGTH), or state it with --context"


@dataclass(frozen=True)
class Hosted:
    """`provider:name` at its provider or, with `base_url`, a model on an OpenAI-compatible chat-completions server.

    A provider's key comes from its usual environment variable. A server gets only `api_key`, or `REFLEXION_API_KEY`.
    `timeout` is the seconds to wait for a reply. `context` is the model's window in tokens, for a server that would cut
    prompts silently. `price` is US dollars per million input and output tokens, for a model without a listed price.
    `reasoning_effort` says how much the model thinks. `options` are the provider's own, and go with every request.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 600
    retries: int = 4
    context: int | None = None
    price: tuple[float, float] | None = None
    reasoning_effort: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    _connection: Connection = field(init=False, repr=False, compare=False)
    _window: window.Window = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        from reflexion.models.connection import Connection

        require_count("retries", self.retries, least=0)
        expect_kind(self.options, Mapping, "options", '{"top_p": 0.9}')
        for name in ("extra_body", "extra_headers"):
            expect_kind(self.options.get(name, {}), Mapping, name, '{"name": "value"}')
        if self.reasoning_effort not in (None, *_EFFORTS):
            raise InputError(f"the reasoning effort is one of {', '.join(_EFFORTS)}, not {self.reasoning_effort!r}")
        if self.api_key and self.base_url is None:
            raise InputError("api_key is for a base_url; a provider's key goes into its own environment variable")
        # A wrong name, or a missing key or package, shows now and not in the middle of a run.
        object.__setattr__(self, "_connection", Connection(self))
        object.__setattr__(self, "_window", window.Window(self.context))

    @property
    def takes(self) -> set[str]:
        """The features that the model is not known to lack, from its profile or from a refusal."""
        profile = self._connection.client.profile
        flags = {
            "tools": profile.get("supports_tools", True),
            "images": profile.get("supports_image_input", True),
            "schema": profile.get("supports_json_schema_output"),
            "examples": True,
        }
        return {feature for feature, able in flags.items() if able} - self._connection.refused

    @property
    def may_think(self) -> bool:
        """False only for a provider's model that is known not to think. A server's model may be any."""
        client = self._connection.client
        return client.system not in ("openai", "google") or bool(client.profile.get("supports_thinking"))

    @property
    def own_settings(self) -> dict[str, Any]:
        """The settings that change its replies, by which a cache or a results file tells it from a namesake."""
        settings = {name: value for name, value in self.options.items() if name != "extra_headers"}
        if self.reasoning_effort:
            settings["reasoning_effort"] = self.reasoning_effort
        return settings

    @property
    def endpoint(self) -> Endpoint | None:
        """Where it takes requests in OpenAI's form, or None if it speaks another protocol."""
        from reflexion.models.servers import endpoint_of

        return endpoint_of(self._connection.client, self.base_url, self.options.get("extra_headers", {}))

    async def prepare(self, task: Task) -> None:
        if ambient.has_money_cap() and self.cost(Usage(1)) is None:
            ambient.refuse_money_cap(f"{self.name} has none listed; give its price per million tokens")

    def cost(self, usage: Usage) -> float | None:
        """Return what `usage` would cost in US dollars, or None if the model has no price."""
        from pydantic_ai import RequestUsage

        tokens = RequestUsage(
            input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, cache_read_tokens=usage.cached_tokens
        )
        return self._connection.cost(tokens)

    async def complete(self, request: Request) -> Reply:
        from reflexion.models import messages

        self._window.require_room(request)
        if request.schema and "schema" not in self.takes:
            request = replace(request, schema=None)
        response = await self._connection.send(request)
        text = messages.text_of(response)
        usage = response.usage
        is_counted = bool(usage.input_tokens + usage.output_tokens)
        if not is_counted:
            ambient.warn(f"{self.name} reports no usage, so its tokens are estimated at four characters each")
            usage.input_tokens = window.likely_tokens(request)
            usage.output_tokens = len(text) // 4
        spent = self._connection.spent(usage)
        if is_counted and window.is_long(request):
            await self._require_that_all_was_read(request, spent)
        return Reply(
            text,
            spent,
            cut_off=response.finish_reason == "length",
            calls=messages.calls_of(response),
            has_thought=messages.has_thought(response),
            is_estimated=not is_counted,
            raw=response,
        )

    async def _require_that_all_was_read(self, request: Request, spent: Usage) -> None:
        """Raise `TooLong` if the server cut the prompt. It did if it reads no more of a longer one."""
        read = spent.input_tokens
        is_a_server = bool(self.base_url) or self._connection.client.system == "ollama"
        if self._window.may_have_cut(request, read, is_a_server=is_a_server):
            added = read // 6 + 64
            longer = await self._connection.probe(window.lengthened(request, added))
            if longer and longer.input_tokens < read + added * 0.8:
                ambient.book(spent)
                ambient.warn(f"the server cut the prompt for {self.name} to {read:,} tokens; {_MEND_THE_SERVER}")
                self._window.was_cut(request, read)
                self._window.require_room(request)
            if longer:
                self._window.has_read(longer.input_tokens)
        elif window.is_too_few(request, read):
            ambient.warn(f"the server may have cut the prompt: {self.name} read {read:,} tokens; {_MEND_THE_SERVER}")
        self._window.was_read_whole(request, read)
