"""A model on an OpenAI-compatible server, as a client of pydantic-ai."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from openai import AsyncOpenAI
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from reflexion.core.errors import InputError
from reflexion.models import http_client

_ADDRESS = re.compile(r"https?://(?:[^/@\s]+@)?(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:[/?]\S*)?")
_NO_KEY = "api-key-not-set"  # the SDK insists on one


@dataclass(frozen=True)
class Endpoint:
    """Where a model takes chat requests in OpenAI's form, for a caller that sends them itself."""

    url: str
    model: str
    headers: Mapping[str, str] = field(repr=False)
    key: str = field(repr=False)


def endpoint_of(client: Model, base_url: str | None, own_headers: Mapping[str, str]) -> Endpoint | None:
    """Return the endpoint of a model on a server, or at a provider that speaks OpenAI's protocol. Else None."""
    sdk = getattr(client, "client", None)
    if type(sdk) is not AsyncOpenAI or not sdk.api_key:
        return None
    address, query = split_address(base_url or str(sdk.base_url))
    url = f"{address}/chat/completions?{urlencode(query)}".removesuffix("?")
    return Endpoint(url, client.model_name, {**key_headers(sdk.api_key, query), **own_headers}, sdk.api_key)


class ServerModel(OpenAIChatModel):
    """Counts thinking as output. Gemini and xAI bill it, but report it only in the total."""

    def validate_completion(self, response: Any) -> Any:
        completion = super().validate_completion(response)
        usage = completion.usage
        if usage and usage.total_tokens and usage.prompt_tokens and usage.completion_tokens is not None:
            usage.completion_tokens = max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens)
        return completion


def key_for_a_server(api_key: str | None = None) -> str:
    return (api_key or os.environ.get("REFLEXION_API_KEY", "")).strip()


def split_address(base_url: str) -> tuple[str, dict[str, str]]:
    """Return the address to which paths are added, and its query. People often paste a whole endpoint's address."""
    if not _ADDRESS.fullmatch(base_url):
        raise InputError(f'the base URL "{base_url}" is not an address; write it like http://localhost:11434/v1')
    parts = urlsplit(base_url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/embeddings")
    return f"{parts.scheme}://{parts.netloc}{path}", dict(parse_qsl(parts.query))


def key_headers(key: str, query: Collection[str]) -> dict[str, str]:
    """Return the headers that carry the key. Azure, whose addresses name an `api-version`, has one of its own."""
    headers = {"Authorization": f"Bearer {key or _NO_KEY}"}
    if key and "api-version" in query:
        headers["api-key"] = key
    return headers


def server_provider(base_url: str, api_key: str | None, own_headers: Collection[str] = ()) -> OpenAICompatibleProvider:
    """Return the provider for a server. `own_headers` names the further headers that requests may have."""
    address, query = split_address(base_url)
    key = key_for_a_server(api_key)
    headers = key_headers(key, query)
    sdk = AsyncOpenAI(
        base_url=address,
        api_key=key or _NO_KEY,
        default_query=query,
        default_headers=headers,
        http_client=http_client.for_a_server([*headers, *own_headers]),
    )
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=False,  # Ollama silently ignores the newer name of this field
        supports_json_schema_output=True,  # that is up to the server, whoever made the model
    )
    return OpenAICompatibleProvider("server", openai_client=sdk, profile=profile)
