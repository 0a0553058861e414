"""The import check of a shop's order system: reads one order as JSON, and names each house rule that it breaks."""

import json
import re
import sys

RULES = {
    "customer": (lambda value: isinstance(value, str) and value.strip(), "must be the customer's name"),
    "item": (lambda value: isinstance(value, str) and value.strip(), "must be what was ordered"),
    "quantity": (
        lambda value: type(value) is int and value > 0,
        "must be a whole number, in digits and without quotes",
    ),
    "country": (lambda value: re.fullmatch("[A-Z]{2}", str(value)), "must be a two-letter ISO country code"),
}

try:
    order = dict(json.load(sys.stdin))
except (ValueError, TypeError):
    sys.exit("The order must be one JSON object.")

broken = [key for key, (holds, _) in RULES.items() if not holds(order.get(key))]
for key in broken:
    print(f"{key} {RULES[key][1]}, not {json.dumps(order.get(key))}")
print(f"score: {1 - len(broken) / len(RULES)}")
sys.exit(bool(broken))
