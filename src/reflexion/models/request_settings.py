"""The settings of one request to a hosted model, in pydantic-ai's terms."""

from collections.abc import Mapping
from typing import Any

from pydantic_ai.settings import ModelSettings

_CLIENTS_TIMEOUT = 600  # seconds after which an SDK's own timeout would come before ours


def for_pydantic_ai(
    wanted: Mapping[str, Any], options: Mapping[str, Any], timeout: float, *, provider: str, is_a_server: bool
) -> dict[str, Any]:
    """Translate `wanted`, which has OpenAI's names, and add the user's `options`, which win."""
    settings = dict(wanted)
    body = {}
    if "max_completion_tokens" in settings:
        body["max_completion_tokens"] = settings.pop("max_completion_tokens")
    effort = settings.pop("reasoning_effort", None)
    if effort and is_a_server:  # pydantic-ai would drop `thinking` for a model that it does not know
        settings["openai_reasoning_effort"] = effort
    elif effort == "none":
        settings["thinking"] = False
    elif effort:
        settings["thinking"] = effort
    if provider in ("openai", "azure"):
        settings["openai_store"] = False  # or the provider keeps each call, and shows it in its dashboard
    if timeout > _CLIENTS_TIMEOUT:
        settings["timeout"] = timeout
    settings["request_timeout"] = timeout
    for name, value in options.items():
        if name == "extra_body":
            body.update(value)
        elif name == "extra_headers" or (not is_a_server and _is_a_setting(name, provider)):
            settings[name] = value
        else:
            body[name] = value
    if body:
        settings["extra_body"] = body
    return settings


def _is_a_setting(name: str, provider: str) -> bool:
    """Whether pydantic-ai has a setting of that name, for all providers or for this one."""
    prefixes = ("openai_", provider.partition("-")[0] + "_")
    return name in ModelSettings.__annotations__ or name.startswith(prefixes)
