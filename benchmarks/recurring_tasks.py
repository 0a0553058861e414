"""Seven classes of recurring task with house rules that only the checker knows. The records are made up, by seed.

Each check gives plain lines of text and no score, as a shell script would.
"""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from reflexion import Verdict

FIRST = ["Anna", "Omar", "Mei", "Lars", "Priya", "Tom", "Sofia", "Kenji", "Grace", "Pablo", "Nadia", "Ivan"]
LAST = ["Keller", "Haddad", "Novak", "Silva", "Brown", "Okafor", "Larsen", "Costa", "Weber", "Singh"]
COUNTRIES = {
    "Japan": "JP",
    "Italy": "IT",
    "Germany": "DE",
    "Brazil": "BR",
    "Canada": "CA",
    "Spain": "ES",
    "India": "IN",
    "Mexico": "MX",
    "Norway": "NO",
    "Poland": "PL",
    "Australia": "AU",
    "Sweden": "SE",
    "Kenya": "KE",
}
VENDORS = ["Acme", "Globex", "Initech", "Northwind", "Contoso", "Fabrikam", "Hooli", "Vandelay"]
NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight"]
CURRENCIES = {"euros": "EUR", "US dollars": "USD", "British pounds": "GBP", "Swiss francs": "CHF"}


@dataclass(frozen=True)
class Kind:
    """`rules` are the house rules, each with an example or none, for the actors that are told them."""

    instructions: str
    make: Callable[[random.Random], tuple[str, dict]]
    complaints: Callable[[str, dict], list[str]]
    is_true: Callable[[str, dict], bool]
    rules: dict[str, str]

    def check(self, task, attempt):
        complaints = self.complaints(attempt.text, task.target)
        return Verdict(not complaints, feedback="\n".join(complaints))

    def tasks(self, seed: int, count: int) -> list[tuple[str, dict]]:
        rng = random.Random(seed)
        return [self.make(rng) for _ in range(count)]


def record(output: str) -> dict:
    try:
        return dict(json.loads(output))
    except (ValueError, TypeError):
        return {}


def has_values(output: str, truth: dict) -> bool:
    return truth.items() <= record(output).items()


def shipment(rng):
    name, country, kg = f"{rng.choice(FIRST)} {rng.choice(LAST)}", rng.choice(list(COUNTRIES)), rng.randint(2, 40)
    forms = (
        f"Send a {kg} kg parcel to {name} in {country}.",
        f"{name}, who lives in {country}, is waiting for a box of {kg} kg.",
        f"Pickup today: one crate, {kg} kg, bound for {country}, attention {name}.",
    )
    return rng.choice(forms), {"recipient": name, "country": COUNTRIES[country], "weight": kg}


def shipment_form(output, truth):
    """Knows the form alone, so a wrong country code passes."""
    if not (got := record(output)):
        return ["the answer must be one JSON object"]
    rules = {
        "recipient": (isinstance(got.get("recipient"), str), "must be a name"),
        "country": (re.fullmatch("[A-Z]{2}", str(got.get("country"))), "must be a two-letter ISO country code"),
        "weight": (type(got.get("weight")) in (int, float), "must be a plain number"),
    }
    return [f"{key} {rule}, got {json.dumps(got.get(key))}" for key, (holds, rule) in rules.items() if not holds]


def invoice(rng):
    vendor, money, amount = rng.choice(VENDORS), rng.choice(list(CURRENCIES)), rng.randint(20, 900)
    day = date(2025, 1, 1) + timedelta(rng.randrange(365))
    when = f"{day.day} {day:%B %Y}"
    forms = (
        f"{vendor} billed us {amount} {money} on {when}.",
        f"On {when} we got a bill from {vendor} for {amount} {money}.",
        f"Please pay {amount} {money} to {vendor}; their invoice is dated {when}.",
    )
    return rng.choice(forms), {"vendor": vendor.upper(), "date": str(day), "currency": CURRENCIES[money]}


def invoice_values(output, truth):
    """Knows the true values, and does not tell them."""
    if not (got := record(output)):
        return ["ERROR: not a JSON object"]
    rules = {"vendor": "in upper case", "date": "an ISO date", "currency": "a three-letter currency code"}
    wrong = [key for key in rules if got.get(key) != truth[key]]
    return [f"ERROR: {key} must be {rules[key]} (found {json.dumps(got.get(key))})" for key in wrong]


def reminder(rng):
    name, day = rng.choice(FIRST), rng.choice(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"])
    what, hour = rng.choice(["check-up", "eye test", "blood test", "vaccination", "scan"]), rng.randint(8, 11)
    forms = (f"{name}, {what}, {day} at {hour}:30", f"{name} has a {what} on {day} at {hour}:30.")
    return rng.choice(forms), {"name": name, "day": day, "time": f"{hour}:30"}


def reminder_style(output, truth):
    rules = {
        'The message must name our practice, "Elm Clinic".': "Elm Clinic" in output,
        'The message must include "Reply YES to confirm".': "Reply YES to confirm" in output,
        f"The message must have at most 200 characters, but has {len(output)}.": len(output) <= 200,
    }
    lacking = ["The message must give the patient's name, the day and the time."] * (not has_facts(output, truth))
    return [rule for rule, holds in rules.items() if not holds] + lacking


def has_facts(output, truth):
    return all(value in output for value in truth.values())


def booking(rng):
    name, nights, meal = f"{rng.choice(FIRST)} {rng.choice(LAST)}", rng.randrange(len(NUMBERS)), rng.random() < 0.5
    stay, extra = f"{NUMBERS[nights]} nights", "with breakfast" if meal else "without breakfast"
    forms = (
        f"{name} would like a room for {stay}, {extra}.",
        f"A call from {name}: {stay}, {extra}, arriving late.",
        f"Book {stay} {extra}. The guest is {name}.",
    )
    return rng.choice(forms), {"guest": name.split()[1], "nights": nights + 2, "breakfast": "Y" if meal else "N"}


def booking_form(output, truth):
    """Knows the form alone, and words it as a validator does."""
    if not (got := record(output)):
        return ["Input should be a JSON object"]
    rules = {
        "guest": (re.fullmatch(r"\w+", str(got.get("guest", ""))), "the surname alone"),
        "nights": (type(got.get("nights")) is int, "an integer"),
        "breakfast": (got.get("breakfast") in ("Y", "N"), "'Y' or 'N'"),
    }
    wrong = {key: rule for key, (holds, rule) in rules.items() if not holds}
    return [f"{key}: Input should be {rule} [input_value={got.get(key)!r}]" for key, rule in wrong.items()]


def photo(rng):
    thing = rng.choice(["harbour", "bridge", "market", "castle", "station", "fountain", "library"])
    city, year = rng.choice(["Oslo", "Lima", "Porto", "Kyoto", "Cairo", "Turin", "Quito"]), rng.randint(2005, 2025)
    forms = (f"The {thing} in {city}, {year}.", f"Taken in {city} in {year}; it shows the {thing}.")
    return rng.choice(forms), {"thing": thing, "city": city.lower(), "year": str(year)}


def photo_name(output, truth):
    rules = {
        'the name must start with "arch_"': output.startswith("arch_"),
        'the name must end with ".webp"': output.endswith(".webp"),
        "the name must be in lower case, with no spaces": output == "".join(output.lower().split()),
        "the name must give the subject, the city and the year": has_facts(output.lower(), truth),
    }
    return [f"FAIL: {rule}" for rule, holds in rules.items() if not holds]


def ticket(rng):
    product, order = rng.choice(["Kettle", "Printer", "Router", "Blender", "Lamp", "Heater"]), rng.randint(1000, 9999)
    channel, how = rng.choice([("email", "by email"), ("phone", "over the telephone"), ("chat", "in the live chat")])
    forms = (
        f"A customer told us {how} that the {product} from order #{order} is broken.",
        f"Order #{order}: the {product} never arrived. Reported {how}.",
        f"Complaint {how}: the {product} makes a noise (order #{order}).",
    )
    return rng.choice(forms), {"order": f"ORD-{order}", "product": product.lower(), "channel": channel}


def ticket_form(output, truth):
    """Knows the form alone, and words it as failed asserts do."""
    if not (got := record(output)):
        return ["AssertionError: expected a JSON object"]
    rules = {
        "order": (re.fullmatch(r"ORD-\d+", str(got.get("order"))), 'be "ORD-" followed by the digits'),
        "product": (str(got.get("product", "")).islower(), "be in lower case"),
        "channel": (got.get("channel") in ("email", "phone", "chat"), 'be one of "email", "phone" or "chat"'),
    }
    wrong = {key: rule for key, (holds, rule) in rules.items() if not holds}
    return [f"AssertionError: {key} should {rule}, but is {got.get(key)!r}" for key, rule in wrong.items()]


def commit(rng):
    part = rng.choice(["parser", "login", "cache", "search", "upload", "billing", "export"])
    fault = rng.choice(["crash", "typo", "timeout", "leak", "deadlock"])
    forms = (f"I repaired a {fault} in the {part} module.", f"The {part} code had a {fault}, which is now gone.")
    return rng.choice(forms), {"part": part, "fault": fault}


def commit_style(output, truth):
    rules = {
        'subject must start with "bugfix: "': output.startswith("bugfix: "),
        'subject must end with "[ci]"': output.endswith("[ci]"),
        f"subject must have at most 72 characters (has {len(output)})": len(output) <= 72,
        "subject must name the fault and the module": has_facts(output.lower(), truth),
    }
    return [f"line 1: {rule}" for rule, holds in rules.items() if not holds]


KINDS = {
    "shipments": Kind(
        'Turn the note into one JSON object with the keys "recipient", "country" and "weight". Answer with JSON alone.',
        shipment,
        shipment_form,
        has_values,
        {
            "country must be a two-letter ISO country code.": 'For "France", write "FR".',
            "weight must be a plain number.": 'For "55 kg", write 55.',
        },
    ),
    "invoices": Kind(
        'Turn the note into one JSON object with the keys "vendor", "date" and "currency". Answer with JSON alone.',
        invoice,
        invoice_values,
        has_values,
        {
            "vendor must be in upper case.": 'For "Umbrella", write "UMBRELLA".',
            'date must be an ISO date. Write "date" as YYYY-MM-DD.': 'For "3 May 2024", write "2024-05-03".',
            "currency must be a three-letter currency code.": 'For "yen", write "JPY".',
        },
    ),
    "reminders": Kind(
        "Write a short text message that reminds the patient of this appointment. Answer with the message alone.",
        reminder,
        reminder_style,
        has_facts,
        {
            'The message must name our practice, "Elm Clinic".': "",
            'The message must include "Reply YES to confirm".': "",
            "The message must have at most 200 characters.": "",
            "The message must give the patient's name, the day and the time.": "",
        },
    ),
    "bookings": Kind(
        'Turn the note into one JSON object with the keys "guest", "nights" and "breakfast". Answer with JSON alone.',
        booking,
        booking_form,
        has_values,
        {
            "guest must be the surname alone.": "",
            "nights must be an integer.": "",
            "breakfast must be 'Y' or 'N'.": "",
        },
    ),
    "photos": Kind(
        "Make up a file name for this photo. Answer with the file name alone.",
        photo,
        photo_name,
        has_facts,
        {
            'The name must start with "arch_".': "",
            'The name must end with ".webp".': "",
            "The name must be in lower case, with no spaces.": "",
            "The name must give the subject, the city and the year.": "",
        },
    ),
    "tickets": Kind(
        'Turn the note into one JSON object with the keys "order", "product" and "channel". Answer with JSON alone.',
        ticket,
        ticket_form,
        has_values,
        {
            'order must be "ORD-" followed by the digits.': "",
            "product must be in lower case.": "",
            'channel must be one of "email", "phone" or "chat".': "",
        },
    ),
    "commits": Kind(
        "Write the subject line of a commit for this change. Answer with the line alone.",
        commit,
        commit_style,
        has_facts,
        {
            'The subject must start with "bugfix: ".': "",
            'The subject must end with "[ci]".': "",
            "The subject must have at most 72 characters.": "",
            "The subject must name the fault and the module.": "",
        },
    ),
}
WORDED_ON = ("shipments", "invoices", "reminders")  # the classes on which prompts are compared
SEED, TASKS = 12, 30  # for the figures; tuning used seeds 1, 2, 7 and 11
