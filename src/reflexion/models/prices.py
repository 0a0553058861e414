"""What tokens cost. Listed prices come from the genai-prices package."""

from contextlib import suppress
from typing import Any


def cost_of(
    usage: Any, model: str, price: tuple[float, float] | None = None, *, provider: str = "", url: str = ""
) -> float | None:
    """Return the cost in US dollars, or None if the model has no price.

    `usage` is a `genai_prices.Usage`, or pydantic-ai's. `price` is per million input and output tokens, and wins over
    the listed one. A listed price is that at the `url`, or else at the `provider`. With neither, the name decides.
    """
    if price:
        return float(usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6
    import genai_prices

    for name, place in _listings(model, provider, url):
        with suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(usage, name, **place).total_price)
    return None


def _listings(model: str, provider: str, url: str) -> list[tuple[str, dict[str, Any]]]:
    """Return the names and places under which the model may be listed, the most exact first."""
    listings = []
    if url:
        listings.append((model, {"provider_api_url": url}))
    if provider:
        listings.append((model, {"provider_id": provider}))
    if listings:
        return listings
    maker, _, name = model.partition("/")  # as LiteLLM and OpenRouter spell it
    if name:
        return [(name, {"provider_id": maker})]
    return [(model, {})]
