"""Made-up labelled rows, and a model that can only follow its examples."""

import json
import random
from pathlib import Path

TOPICS = {
    "Q1": ["invoice", "billing", "receipt", "payment"],
    "Q2": ["parcel", "courier", "delivery", "tracking"],
    "Q3": ["passphrase", "account", "lockout", "username"],
}
FILLERS = ["please", "today", "urgently", "again", "kindly", "hello", "thanks", "sorry", "really", "maybe", "monday"]
INSTRUCTIONS = "Route each message to its queue."


def rows(count, seed=0):
    """No label can be guessed, and no two prompts are the same."""
    draw = random.Random(seed)
    for number in range(count):
        label = list(TOPICS)[number % len(TOPICS)]
        words = [*draw.sample(TOPICS[label], 3), *draw.sample(FILLERS, 2), f"n{seed}x{draw.randrange(10**6)}"]
        draw.shuffle(words)
        yield {"prompt": " ".join(words), "target": label}


def write(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def follows_examples(request):
    """For the loopback server. It answers as the last example did, and has no rule to write."""
    answers = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    return answers[-1] if answers else "NONE"


def follower(brief):
    return brief.examples[-1].answer if brief.examples else "unknown"
