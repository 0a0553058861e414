"""From a name such as `openai:gpt-4o` to pydantic-ai's client for that model."""

from __future__ import annotations

import difflib
import inspect
import re
import warnings
from typing import TYPE_CHECKING, Any

from reflexion.core.errors import InputError, missing_extra

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Client
    from pydantic_ai.providers import Provider

_OWN_EXTRAS = ("anthropic", "google")
_WITHOUT_HTTPX2 = ("cohere", "groq", "huggingface", "gateway/")  # these cannot take our HTTP client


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
            return infer_model(name, provider_factory=make_provider)
    except ImportError as error:
        extra = provider.partition("-")[0]
        if extra in _OWN_EXTRAS:
            raise missing_extra(name, extra) from error
        raise InputError(f'{name} needs another package; run: pip install "pydantic-ai-slim[{provider}]"') from error
    except UserError as error:
        variable = re.search(r"`([A-Z][A-Z0-9_]+)`", str(error))
        if variable:
            fix = f"set the environment variable {variable[1]}"
        else:
            fix = " ".join(str(error).split())
        raise InputError(f"{name} is not set up; {fix}") from error


def make_provider(name: str) -> Provider[Any]:
    """Return the provider of that name, with our HTTP client if it can take one."""
    from pydantic_ai.providers import infer_provider, infer_provider_class

    from reflexion.models import http_client

    if not name.startswith(_WITHOUT_HTTPX2):
        kind: Any = infer_provider_class(name)
        if "http_client" in inspect.signature(kind).parameters:
            provider: Provider[Any] = kind(http_client=http_client.for_a_provider())
            return provider
    return infer_provider(name)


def _suggestion(name: str) -> str:
    from genai_prices.data_snapshot import get_snapshot

    models = {provider.id: provider.models for provider in get_snapshot().providers}
    known = {model.id: f"{at}:{model.id}" for at in ("google", "anthropic", "openai") for model in models.get(at, ())}
    known["local"] = "local"
    near = difflib.get_close_matches(name.rpartition(":")[2].lower(), known, n=1, cutoff=0.8)
    if near:
        return f'; did you mean "{known[near[0]]}"?'
    return '; use provider:name, "local", or a bare name with --base-url'
