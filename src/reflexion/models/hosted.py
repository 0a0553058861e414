"""Models reached over HTTP, through pydantic-ai, which is imported only when one is made."""

from __future__ import annotations

import asyncio
import re
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.errors import InputError, require_count
from reflexion.core.threads import PerLoop, on_shared_loop
from reflexion.core.values import Task
from reflexion.models.prices import cost_of
from reflexion.models.protocol import Reply, Request, TooLong, Unsupported
from reflexion.models.providers import at_provider, server_provider

if TYPE_CHECKING:
    from pydantic_ai import ModelResponse, RequestUsage
    from pydantic_ai.models import Model as Client
    from pydantic_ai.settings import ModelSettings

_CLIENTS_TIMEOUT = 600  # seconds after which their own timeout would come before ours
_NO_TAGS = ("<reflexion-thinking>", "</reflexion-thinking>")  # no model writes these


@dataclass(frozen=True)
class Hosted:
    """`provider:name` at its provider or, with `base_url`, a model on an OpenAI-compatible chat-completions server.

    A provider's key comes from its usual environment variable. A server gets only `api_key`, or `REFLEXION_API_KEY`.
    `timeout` is in seconds for each try. `context` is the model's window in tokens, for a server that would cut
    prompts silently. `price` is US dollars per million input and output tokens, for a model without a listed price.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 300
    retries: int = 4
    context: int | None = None
    price: tuple[float, float] | None = None
    _refused: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_count("retries", self.retries, least=0)
        if self.api_key and self.base_url is None:
            raise InputError("api_key is for a base_url; a provider's key goes into its own environment variable")
        _ = self._client  # a wrong name, or a missing key or package, shows now and not in the middle of a run

    @property
    def takes(self) -> set[str]:
        """What the model is not known to lack, from its profile or from a refusal."""
        profile = self._client.profile
        flags = {
            "tools": profile.get("supports_tools", True),
            "images": profile.get("supports_image_input", True),
            "schema": profile.get("supports_json_schema_output"),
            "examples": True,
        }
        return {feature for feature, able in flags.items() if able} - self._refused

    async def prepare(self, task: Task) -> None:
        if ambient.has_money_cap() and self.cost(Usage(1)) is None:
            ambient.refuse_money_cap(f"{self.name} has none listed; give its price per million tokens")

    def cost(self, usage: Usage) -> float | None:
        """What `usage` would cost in US dollars, or None if the model has no price."""
        from pydantic_ai import RequestUsage

        return self._cost(RequestUsage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens))

    async def complete(self, request: Request) -> Reply:
        from reflexion.models import messages

        text = request.text
        if self.context:
            room = self.context - min(request.max_tokens or 1024, self.context // 2)
            tokens = len(text.encode()) / 3
            if tokens > room:  # on the safe side for most languages, and for code
                raise TooLong(f"the prompt does not fit a context of {self.context:,} tokens", room / tokens)
        response = await self._send(request)
        usage = response.usage
        reply = messages.text_of(response)
        if not usage.input_tokens + usage.output_tokens:
            ambient.warn(f"{self.name} reports no usage, so its tokens are estimated at four characters each")
            usage.input_tokens = len(text) // 4 + 1
            usage.output_tokens = len(reply) // 4
        elif (sent := len(re.sub(r"(\W)\1+", r"\1", text)) // 4) > 1000 and 0 < usage.input_tokens < sent / 2:
            ambient.warn(
                f"the server cut the prompt: about {sent:,} tokens were sent and {self.name} read"
                f" {usage.input_tokens:,}; raise the server's context (for Ollama, OLLAMA_CONTEXT_LENGTH),"
                " or state it with --context so that the cut keeps the task"
            )
        cut_off = response.finish_reason == "length"
        return Reply(reply, self._spent(usage), cut_off=cut_off, calls=messages.calls_of(response), raw=response)

    async def _send(self, request: Request) -> ModelResponse:
        from reflexion.models import http_faults

        if "schema" not in self.takes:
            request = replace(request, schema=None)
        tries = 0
        wanted = request.schema
        while True:
            settings = self._settings(request)
            try:
                response = await on_shared_loop(self._request(request, settings))
                fault = http_faults.fault_in(response)
                if fault:
                    ambient.book(replace(self._spent(response.usage), calls=0))
                    raise fault
            except Exception as raised:  # a response of the wrong shape surfaces from the clients as any kind of error
                error = http_faults.unwrapped(raised)
                feature = http_faults.refused_feature(error, request)
                if feature:
                    self._refused.add(feature)
                    raise Unsupported(self._label, feature) from error
                refused = http_faults.refused_setting(error, settings)
                if refused:
                    if request.max_tokens and http_faults.is_too_long(error):  # only beside this prompt
                        request = replace(request, max_tokens=None)
                    else:
                        self._refused.update(refused)
                    continue
                if request.schema and http_faults.may_be_the_schema(error):
                    request = replace(request, schema=None)
                    continue
                tries += 1
                cause = http_faults.explain(error, self._label)
                pause = http_faults.pause_before_retry(error, tries)
                if pause is None or tries > self.retries:
                    raise http_faults.final(error, cause, tries) from error
                ambient.warn(f"{cause}; trying again", "retry")
                await asyncio.sleep(pause)
            else:
                if wanted and not request.schema:
                    self._refused.add("schema")
                    ambient.warn(f"{self._label} refused the schema, so its replies are not held to it")
                return response

    async def _request(self, request: Request, settings: dict[str, Any]) -> ModelResponse:
        from pydantic_ai.direct import model_request

        from reflexion.models import messages

        return await model_request(
            self._clients.here(),
            list(messages.conversation(request)),
            model_settings=cast("ModelSettings", settings),
            model_request_parameters=messages.parameters(request),
            instrument=False,
        )

    def _settings(self, request: Request) -> dict[str, Any]:
        wanted: dict[str, Any] = {name: getattr(request, name) for name in ("max_tokens", "temperature", "seed")}
        if request.max_tokens and "max_tokens" in self._refused and "max_completion_tokens" not in self._refused:
            wanted["extra_body"] = {"max_completion_tokens": request.max_tokens}
        if self.base_url is None:  # writing to a provider's cache costs extra, so only a dialogue is put there whole
            wanted["cache"] = {"messages": bool(request.turns)}
        if self.base_url is None and self._client.system in ("openai", "azure"):
            wanted["openai_store"] = False  # or the provider keeps each call, and shows it in its dashboard
        if self.timeout > _CLIENTS_TIMEOUT:
            wanted["timeout"] = self.timeout
        settings = {name: value for name, value in wanted.items() if value is not None and name not in self._refused}
        if not _has_sdk_with_retries(self._client):
            settings["max_retries"] = 0
        return settings | {"request_timeout": self.timeout}

    def _spent(self, usage: RequestUsage) -> Usage:
        return Usage(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, self._cost(usage))

    def _cost(self, usage: RequestUsage) -> float | None:
        if usage.cost is not None and not self.price:
            return float(usage.cost)
        client = self._client
        return cost_of(usage, client.model_name, self.price, provider=client.system, url=client.base_url or "")

    @property
    def _label(self) -> str:
        if self.base_url:
            return f"{self.name} at {urlsplit(self.base_url).netloc.rpartition('@')[2]}"
        return self.name

    @property
    def _client(self) -> Client:
        return self._clients.first

    @cached_property
    def _clients(self) -> PerLoop[Client]:
        return PerLoop(self._new_client)

    def _new_client(self) -> Client:
        from pydantic_ai.models.openai import OpenAIChatModel

        from reflexion.models.http_faults import limit_responses

        if self.base_url is None:
            client = at_provider(self.name)
        else:
            client = OpenAIChatModel(self.name, provider=server_provider(self.base_url, self.api_key))
        # pydantic-ai would take <think> out of code and quotes too, and pass off unfinished thinking as the answer.
        if isinstance(client, OpenAIChatModel) and client.profile.get("openai_chat_send_back_thinking_parts") != "tags":
            client.profile["thinking_tags"] = _NO_TAGS
        limit_responses(client)
        # Retries are ours. As a request's setting, this would copy the SDK's client each time.
        if _has_sdk_with_retries(client):
            cast("Any", client).client.max_retries = 0
        return client


def _has_sdk_with_retries(client: Client) -> bool:
    return hasattr(getattr(client, "client", None), "max_retries")
