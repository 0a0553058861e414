"""Getting one response from a hosted model: mending what the server refuses, and waiting out what may pass."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from pydantic_ai import ModelResponse, RequestUsage
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model as Client
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.settings import ModelSettings

from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.errors import ModelError
from reflexion.core.threads import PerLoop, on_shared_loop
from reflexion.models import http_faults, messages, rate_limits, refusals, request_settings, servers, window
from reflexion.models.prices import cost_of
from reflexion.models.protocol import Request, TooLong, Unsupported
from reflexion.models.providers import at_provider

if TYPE_CHECKING:
    from reflexion.models.hosted import Hosted

_NO_TAGS = ("<reflexion-thinking>", "</reflexion-thinking>")  # no model writes these
_LIKELY_TO_FIT = 0.6  # of a prompt that was refused as too long
_MAY_MEAN_TOO_LONG = (400, 413, 422, 500)


@dataclass
class _Tries:
    """How often one request has failed, apart from refusals that could be mended."""

    faults: int = 0
    rate_limited: int = 0
    sent_at: float = 0


class Connection:
    """The client of a `Hosted` model, with what its server has `refused` so far."""

    def __init__(self, model: Hosted) -> None:
        self._model = model
        self._clients = PerLoop(self._new_client)
        self.client = self._clients.first
        self.refused: set[str] = set()
        self._rate_limit = rate_limits.rate_limit_of(self.client.base_url or "", model.name)
        self._words_for_too_long: set[str] = set()
        self.label = model.name
        if model.base_url:
            self.label += f" at {urlsplit(model.base_url).netloc.rpartition('@')[2]}"

    async def send(self, request: Request) -> ModelResponse:
        """Return the response, or raise `ModelError`, `TooLong` or `Unsupported`."""
        tries = _Tries()
        has_schema = bool(request.schema)
        while True:
            tries.sent_at = await self._rate_limit.wait()
            sent = self._wanted_settings(request)
            try:
                response = await self._exchange(request, sent)
                break
            except Exception as raised:  # a response of the wrong shape surfaces from the clients as any kind of error
                error = http_faults.unwrapped(raised, self._model.name)
            mended = self._mended(request, sent, error)
            if mended:
                request = mended
            elif self._is_known_as_too_long(error):
                raise TooLong(http_faults.explain(error, self.label), _LIKELY_TO_FIT) from error
            elif not await self._wait_for_another_try(error, tries):
                raise await self._final_error(request, error, tries) from error
        self._rate_limit.answered()
        if has_schema and not request.schema:
            self.refused.add("schema")
            ambient.warn(f"{self.label} refused the schema, so its replies are not held to it")
        return response

    async def probe(self, request: Request) -> Usage | None:
        """Send a made-up request once, and book it. Return its usage, or None if it was refused."""
        with suppress(Exception):
            response = await self._exchange(request, self._wanted_settings(request))
            usage = self.spent(response.usage)
            ambient.book(usage)
            return usage
        return None

    def spent(self, usage: RequestUsage) -> Usage:
        return Usage(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, self.cost(usage))

    def cost(self, usage: RequestUsage) -> float | None:
        price = self._model.price
        if usage.cost is not None and not price:
            return float(usage.cost)
        client = self.client
        return cost_of(usage, client.model_name, price, provider=client.system, url=client.base_url or "")

    async def _exchange(self, request: Request, wanted: dict[str, Any]) -> ModelResponse:
        model = self._model
        settings = request_settings.for_pydantic_ai(
            wanted, model.options, model.timeout, provider=self.client.system, is_a_server=bool(model.base_url)
        )
        if not _has_sdk_with_retries(self.client):
            settings["max_retries"] = 0
        if "system" in self.refused:
            request = messages.without_system_role(request)
        response = await on_shared_loop(self._request(request, settings))
        fault = http_faults.fault_in(response)
        if fault:
            ambient.book(replace(self.spent(response.usage), calls=0))
            raise fault
        return response

    async def _request(self, request: Request, settings: dict[str, Any]) -> ModelResponse:
        return await model_request(
            self._clients.here(),
            list(messages.conversation(request)),
            model_settings=cast("ModelSettings", settings),
            model_request_parameters=messages.parameters(request),
            instrument=False,
        )

    def _wanted_settings(self, request: Request) -> dict[str, Any]:
        wanted: dict[str, Any] = {
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
            "reasoning_effort": self._model.reasoning_effort,
        }
        if "max_tokens" in self.refused:
            wanted["max_completion_tokens"] = request.max_tokens
        if not self._model.base_url:  # writing to a provider's cache costs extra, so only a dialogue is put there whole
            wanted["cache"] = {"messages": bool(request.turns)}
        return {name: value for name, value in wanted.items() if value is not None and name not in self.refused}

    def _mended(self, request: Request, sent: dict[str, Any], error: Exception) -> Request | None:
        """Return the request to send at once, if the server objects to something that it can do without."""
        feature = refusals.refused_feature(error, request)
        if feature:
            self.refused.add(feature)
            raise Unsupported(self.label, feature) from error
        settings = refusals.refused_settings(error, sent)
        if settings and request.max_tokens and refusals.says_too_long(error):  # only beside this prompt
            return replace(request, max_tokens=None)
        if "reasoning_effort" in settings:
            ambient.warn(f"{http_faults.explain(error, self.label)}, so it is sent no reasoning effort")
        if settings:
            self.refused.update(settings)
            return request
        if request.system and refusals.refuses_the_system_role(error):
            self.refused.add("system")
            return messages.without_system_role(request)
        if request.schema and refusals.may_be_the_schema(error):
            return replace(request, schema=None)
        return None

    async def _wait_for_another_try(self, error: Exception, tries: _Tries) -> bool:
        """Return False if there is to be none. Waiting out a rate limit does not use up the `retries`."""
        cause = http_faults.explain(error, self.label)
        if http_faults.is_rate_limit(error):
            tries.rate_limited += 1
            asked = http_faults.asked_wait(error)
            if not self._model.retries or (asked or 0) > rate_limits.PATIENCE:
                return False
            refusing_for = self._rate_limit.refused(tries.sent_at, asked)
            if refusing_for > rate_limits.PATIENCE or tries.rate_limited > rate_limits.MOST_REFUSALS:
                return False
            if tries.rate_limited == 1:
                ambient.warn(f"{cause}; slowing down, and trying again", "retry")
            return True
        tries.faults += 1
        pause = http_faults.pause_before_retry(error, tries.faults)
        if pause is None or tries.faults > self._model.retries:
            return False
        ambient.warn(f"{cause}; trying again", "retry")
        await asyncio.sleep(pause)
        return True

    async def _final_error(self, request: Request, error: Exception, tries: _Tries) -> ModelError:
        cause = http_faults.explain(error, self.label)
        if await self._is_refused_for_its_length(request, error):
            self._words_for_too_long.add(_without_numbers(error))
            return TooLong(cause, _LIKELY_TO_FIT)
        if http_faults.is_slow_reply(error):  # of its cost, only the prompt's can be estimated
            ambient.book(self.spent(RequestUsage(input_tokens=window.likely_tokens(request))))
        count = tries.faults + tries.rate_limited
        if count > 1:
            cause += f", {count} times"
        fix = http_faults.fix_for(error, self._model.base_url, bool(servers.key_for_a_server(self._model.api_key)))
        if fix:
            return ModelError(f"{cause}; {fix}")
        return ModelError(cause)

    def _is_known_as_too_long(self, error: Exception) -> bool:
        return refusals.says_too_long(error) or _without_numbers(error) in self._words_for_too_long

    async def _is_refused_for_its_length(self, request: Request, error: Exception) -> bool:
        """Whether the server takes the same messages when they are short, and refuses filler of their length."""
        if refusals.status_of(error) not in _MAY_MEAN_TOO_LONG or not window.is_long(request):
            return False
        takes_a_short_one = await self.probe(window.filled(request, share=0))
        return bool(takes_a_short_one) and not await self.probe(window.filled(request, share=1))

    def _new_client(self) -> Client:
        model = self._model
        if model.base_url is None:
            client = at_provider(model.name)
        else:
            provider = servers.server_provider(model.base_url, model.api_key, model.options.get("extra_headers", ()))
            client = servers.ServerModel(model.name, provider=provider)
        # pydantic-ai would take <think> out of code and quotes too, and pass off unfinished thinking as the answer.
        if isinstance(client, OpenAIChatModel) and client.profile.get("openai_chat_send_back_thinking_parts") != "tags":
            client.profile["thinking_tags"] = _NO_TAGS
        # Retries are ours. As a request's setting, this would copy the SDK's client each time.
        if _has_sdk_with_retries(client):
            cast("Any", client).client.max_retries = 0
        return client


def _has_sdk_with_retries(client: Client) -> bool:
    return hasattr(getattr(client, "client", None), "max_retries")


def _without_numbers(error: Exception) -> str:
    words = re.sub(r"\d+", "0", refusals.words_of(getattr(error, "body", "")))
    return f"{refusals.status_of(error)} {words}"
