"""From a model's name, or a server's address, to pydantic-ai's client for it."""

from __future__ import annotations

import difflib
import os
import re
import warnings
from typing import TYPE_CHECKING

from reflexion.core.errors import InputError, missing_extra

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Client
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

_OWN_EXTRAS = ("anthropic", "google")


def is_provider(name: str) -> bool:
    from pydantic_ai.providers import infer_provider_class

    try:
        infer_provider_class(name)
    except ImportError:
        return True
    except Exception:  # an unknown name has more than one kind of error
        return False
    return True


def at_provider(name: str) -> Client:
    from pydantic_ai import UserError
    from pydantic_ai.models import infer_model

    provider, _, model = name.partition(":")
    if not model or not is_provider(provider):
        raise InputError(f'no model "{name}"{_suggestion(name)}')
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return infer_model(name)
    except ImportError as error:
        extra = provider.partition("-")[0]
        if extra in _OWN_EXTRAS:
            raise missing_extra(name, extra) from error
        raise InputError(f"{name} needs another package; run: pip install 'pydantic-ai-slim[{provider}]'") from error
    except UserError as error:
        variable = re.search(r"`([A-Z][A-Z0-9_]+)`", str(error))
        if variable:
            fix = f"set the environment variable {variable[1]}"
        else:
            fix = " ".join(str(error).split())
        raise InputError(f"{name} is not set up; {fix}") from error


def _suggestion(name: str) -> str:
    from genai_prices.data_snapshot import get_snapshot

    models = {provider.id: provider.models for provider in get_snapshot().providers}
    known = {model.id: f"{at}:{model.id}" for at in ("google", "anthropic", "openai") for model in models.get(at, ())}
    known["local"] = "local"
    near = difflib.get_close_matches(name.rpartition(":")[2].lower(), known, n=1, cutoff=0.8)
    if near:
        return f'; did you mean "{known[near[0]]}"?'
    return '; use provider:name, "local", or a bare name with --base-url'


def server_provider(base_url: str, api_key: str | None) -> OpenAICompatibleProvider:
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if not re.match(r"https?://(?:[^/@\s]+@)?(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/\S*)?$", base_url):
        raise InputError(f'the base URL "{base_url}" is not an address; write it like http://localhost:11434/v1')
    provider = OpenAICompatibleProvider(
        "server",
        base_url=base_url.rstrip("/").removesuffix("/chat/completions"),
        api_key=(api_key or os.environ.get("REFLEXION_API_KEY", "")).strip(),
        profile=OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=False,  # Ollama silently ignores the newer name of this field
            supports_json_schema_output=True,  # that is up to the server, whoever made the model
        ),
    )
    # The SDK has read these from OPENAI_ variables, which are meant for OpenAI and may hold a key.
    sdk = provider.client
    sdk.organization = None
    sdk.project = None
    sdk._custom_headers = {}
    return provider
