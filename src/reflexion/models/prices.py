"""What tokens cost."""

from reflexion.core.budget import Usage


def cost_of(usage: Usage, model: str, price: tuple[float, float] | None = None) -> float | None:
    """US dollars, at `price` per million input and output tokens, or else at the model's listed price if it has one."""
    if price:
        return (usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, cache_read_tokens=usage.cached_tokens
    )
    try:
        return float(genai_prices.calc_price(tokens, model).total_price)
    except (LookupError, ValueError):
        return None
