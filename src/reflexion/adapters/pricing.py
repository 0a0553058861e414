"""Finds the price of a call that an outside agent made to its own model."""

import ipaddress
import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from reflexion.models.prices import cost_of

_LOCAL_PROVIDERS = ("ollama", "ollama_chat", "vllm", "hosted_vllm", "lm_studio", "llamacpp")
_OLLAMA_PORT = 11434
_OLLAMA_TAG = re.compile(r":(?:latest|\d[\d.x]*b)\b")
# Nobody can run these at home, so a local server that offers one is a proxy, and the call is billed.
_HOSTED_ONLY = re.compile(r"(?:^|/)(?:claude|gemini|grok|gpt-\d|o\d)")


@dataclass(frozen=True)
class Tokens:
    """The tokens of a call, under the names that prices go by. The cache's tokens are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # the part of the writes that is kept for an hour, and costs more


@dataclass(frozen=True)
class AgentModel:
    """An agent's model, with as much as its library tells about where it runs."""

    name: str
    provider: str = ""
    url: str = ""

    def cost(self, tokens: Tokens, price: tuple[float, float] | None) -> float | None:
        """Return the cost in US dollars, or None if the model has no price."""
        if price:
            return cost_of(tokens, self.name, price)
        if self._is_local() and not _HOSTED_ONLY.search(self.name):
            return None
        cost = cost_of(tokens, self.name, provider=self.provider, url=self.url)
        if cost is None:
            return cost_of(tokens, self.name)
        return cost

    def _is_local(self) -> bool:
        if self.provider in _LOCAL_PROVIDERS or self.name.partition("/")[0] in _LOCAL_PROVIDERS:
            return True
        if _OLLAMA_TAG.search(self.name):
            return True
        address = urlsplit(self.url)
        if address.hostname == "localhost" or address.netloc.endswith(f":{_OLLAMA_PORT}"):
            return True
        try:
            return ipaddress.ip_address(address.hostname or "").is_private
        except ValueError:
            return False


def keep_price_lists_offline() -> None:
    """Make dspy and LiteLLM use the price list that they ship. They would fetch a newer one from GitHub."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
