"""The import check of a shop's order system: reads one order as JSON, and names each house rule that it breaks."""

import json
import sys

SHIPS_TO = ("AT", "BE", "DE", "DK", "ES", "FI", "FR", "IE", "IT", "NL", "PL", "PT", "SE")
RULES = {
    "customer": ("must be the customer's name", lambda value: isinstance(value, str) and value.strip()),
    "item": ("must be what was ordered", lambda value: isinstance(value, str) and value.strip()),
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
