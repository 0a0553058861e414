"""The import check of a shop's order system: reads one order as JSON, and names each house rule that it breaks."""

import json
import re
import sys

SHIPS_TO = ("AT", "BE", "DE", "DK", "ES", "FI", "FR", "IE", "IT", "NL", "PL", "PT", "SE")
STARTS_WITH_A_COUNT = re.compile(r"(\d+|one|two|three|four|five|six|seven|eight|nine|ten)\b", re.IGNORECASE)


def is_text(value):
    return isinstance(value, str) and value.strip()


def is_product(value):
    return is_text(value) and not STARTS_WITH_A_COUNT.match(value)


RULES = {
    "customer": ("must be the customer's name", is_text),
    "item": ("must be the product alone, without its quantity", is_product),
    "quantity": ("must be a whole number, without quotes", lambda value: type(value) is int and value > 0),
    "country": ("must be the two-letter ISO code of the delivery country", lambda value: value in SHIPS_TO),
}

try:
    order = dict(json.load(sys.stdin))
except (ValueError, TypeError):
    sys.exit("The order must be one JSON object.")

broken = [key for key, (_, holds) in RULES.items() if not holds(order.get(key))]
for key in broken:
    print(f"{key} {RULES[key][0]}, not {json.dumps(order.get(key))}")
print(f"score: {1 - len(broken) / len(RULES)}")
sys.exit(bool(broken))
