"""The secrets among the environment's variables: which a command may not have, and which no model may read."""

import os
import re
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
_TELLING_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?|_PASS|_PWD|_AUTH|_PAT)(?:_|$)", re.I
)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/@]*:(\S+)@")
_SHORTEST = 6  # a shorter value would be found in ordinary words


def names_in(pass_env: str | Collection[str]) -> tuple[str, ...]:
    names = (pass_env,) if isinstance(pass_env, str) else tuple(pass_env)
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)):
            raise InputError("pass_env takes the names of variables, such as OPENAI_API_KEY, and not their values")
    return names


def for_a_check(env: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """A check may run a model's code, so it gets no provider's key and none of ours, but for those `passed`."""
    return {
        name: value for name, value in for_an_agent(env, passed).items() if name in passed or not _is_providers(name)
    }


def for_an_agent(env: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """An agent needs its provider's key, and none of ours."""
    return {name: value for name, value in env.items() if name in passed or not _OURS.fullmatch(name)}


def masked(text: str) -> str:
    """`text` with the name of each secret variable in place of its value."""
    if len(text) < _SHORTEST:
        return text
    for value, name in sorted(_values().items(), key=lambda item: -len(item[0])):
        text = text.replace(value, f"[{name}]")
    return text


def _is_providers(name: str) -> bool:
    return bool(_PROVIDERS.fullmatch(name))


def _values() -> dict[str, str]:
    found = {}
    for name, value in os.environ.items():
        is_known, is_telling = _what_it_says(name)
        if is_known or (is_telling and not _is_a_setting(value)):
            found[value.strip()] = name
        elif "@" in value and (password := _PASSWORD_IN_ADDRESS.search(value)):
            found[f":{password[1]}@"] = f"password in {name}"
    return {value: name for value, name in found.items() if len(value) >= _SHORTEST}


@lru_cache(maxsize=4096)
def _what_it_says(name: str) -> tuple[bool, bool]:
    """Whether a variable is a key that we know, and whether its name suggests a secret."""
    return bool(_OURS.fullmatch(name)) or _is_providers(name), bool(_TELLING_NAME.search(name))


def _is_a_setting(value: str) -> bool:
    """Such as the path of a key's file, or "disabled"."""
    return value.lower() in ("enabled", "disabled", "default") or (value.startswith("/") and os.path.exists(value))  # noqa: PTH110
