"""Secrets in environment variables: keeping them from commands, and masking them in what a model reads."""

import os
import re
import sys
from collections.abc import Collection, Mapping
from functools import lru_cache

from reflexion.core.errors import InputError

_OURS = re.compile(r"REFLEXION_(?:KEY|API_KEY|WEBHOOK)|TEMPORAL_API_KEY|OTEL_EXPORTER_\w*HEADERS")
_PROVIDERS = re.compile(
    r"(?:ALIBABA|ANTHROPIC|AZURE|CEREBRAS|CLAUDE|CLOUDFLARE|CO|COHERE|COPILOT|CRUSOE|DASHSCOPE|DEEPINFRA|DEEPSEEK"
    r"|ELEVENLABS|FIREWORKS|GEMINI|GH|GITHUB|GOOGLE|GROK|GROQ|HEROKU|HF|HUGGING_?FACE|LITELLM|META|MISTRAL|MOONSHOT(?:AI)?"
    r"|NEBIUS|NVIDIA|OLLAMA|OPENAI|OPENROUTER|OTARI|OVHCLOUD|PAIG|PERPLEXITY|PYDANTIC_AI|REPLICATE|SAMBANOVA|SNOWFLAKE"
    r"|STAV|SYSTEM_ONE|TOGETHER|TYPESAFE|VERCEL|VLLM|VOYAGE|XAI|ZAI)_(?:\w+_)?(?:KEY|TOKEN|CREDENTIALS|HEADERS)"
    r"|AWS_(?:SECRET_ACCESS_KEY|ACCESS_KEY_ID|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)"
)
_SECRET_LOOKING_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?|_PASS|_PWD|_AUTH|_PAT)(?:_|$)", re.I
)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/@]*:(\S+)@")
_SHORTEST = 6  # a shorter value would be found in ordinary words


def names_in(pass_env: str | Collection[str]) -> tuple[str, ...]:
    """Return the variable names in `pass_env`, and refuse anything that is not a name."""
    names = (pass_env,) if isinstance(pass_env, str) else tuple(pass_env)
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)):
            raise InputError("pass_env takes the names of variables, such as OPENAI_API_KEY, and not their values")
    if sys.platform == "win32":  # names have no case there, and Python gives them in capitals
        return tuple(name.upper() for name in names)
    return names


def for_a_check(env: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """Return the environment for a check: `env` without providers' keys or ours, except those named in `passed`.

    A check may run code that a model wrote.
    """
    return {
        name: value for name, value in for_an_agent(env, passed).items() if name in passed or not _is_provider_key(name)
    }


def for_an_agent(env: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """Return the environment for an agent: `env` without our keys, except those named in `passed`.

    Providers' keys stay, since the agent needs its own.
    """
    return {name: value for name, value in env.items() if name in passed or not _OURS.fullmatch(name)}


def masked(text: str) -> str:
    """Return `text` with the value of each secret variable replaced by its name."""
    if len(text) < _SHORTEST:
        return text
    for value, name in sorted(_secret_values().items(), key=lambda item: -len(item[0])):
        text = text.replace(value, f"[{name}]")
    return text


def _is_provider_key(name: str) -> bool:
    return bool(_PROVIDERS.fullmatch(name))


def _secret_values() -> dict[str, str]:
    """Return the secrets in the environment, each mapped to the name that replaces it."""
    found = {}
    for name, value in os.environ.items():
        is_known, looks_secret = _classify_name(name)
        if is_known or (looks_secret and not _is_a_setting(value)):
            found[value.strip()] = name
        elif "@" in value:
            password = _PASSWORD_IN_ADDRESS.search(value)
            if password:
                found[f":{password[1]}@"] = f"password in {name}"
    return {value: name for value, name in found.items() if len(value) >= _SHORTEST}


@lru_cache(maxsize=4096)
def _classify_name(name: str) -> tuple[bool, bool]:
    """Return whether a variable is a key that we know, and whether its name suggests a secret."""
    return bool(_OURS.fullmatch(name)) or _is_provider_key(name), bool(_SECRET_LOOKING_NAME.search(name))


def _is_a_setting(value: str) -> bool:
    """Whether a value is clearly no secret, such as the path of a key's file, or "disabled"."""
    if value.lower() in ("enabled", "disabled", "default"):
        return True
    return os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117
