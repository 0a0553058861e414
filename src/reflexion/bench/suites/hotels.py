"""The hotel messages of NLU++: a guest's message as JSON."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from reflexion.bench.data import Source, rows
from reflexion.bench.suites.base import Row
from reflexion.bench.suites.labelled import Labelled
from reflexion.core.limits import parse_json

_FOLDER = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/nlupp/data/hotels"
_FOLDS = {"train": range(12), "test": range(12, 20)}


class Hotels(Labelled):
    name = "hotels"
    folder_names = ("hotels", "nlupp_hotels")
    credit = "NLU++, the hotel messages that have a slot (Casanueva et al. 2022, CC BY 4.0)."
    grading = "the whole JSON object."
    published = "The paper scores spans on other splits, so its figures do not compare."

    def official(self, split: str) -> Iterator[Row]:
        for fold in _FOLDS[split]:
            name = f"fold{fold}.json"
            file = self.data.find(Source((name,), f"{_FOLDER}/{name}", name), main=False)
            for number, row in enumerate(rows(file, "the data file", "text")):
                values = {key: _value_of(slot) for key, slot in row.get("slots", {}).items()}
                if values:
                    target = json.dumps(values, sort_keys=True)
                    yield {"id": f"fold{fold}-{number}", "prompt": row["text"], "target": target}

    def usual_instructions(self) -> str:
        keys = ", ".join(sorted({key for row in self.training for key in json.loads(row["target"])}))
        return (
            "It is 09:00 on Tuesday 2022-03-15. Turn a hotel guest's message into one JSON object, and reply with that"
            f" alone. Of these keys, give only those for which the message has a value:\n{keys}"
        )

    def is_right(self, answer: str, target: str) -> bool:
        with suppress(ValueError):
            return bool(parse_json(answer) == parse_json(target))
        return False


def _value_of(slot: Mapping[str, Any]) -> Any:
    """Return a slot's value, with dates and times as text. A period has no value, so the guest's words are used."""
    value = slot.get("value", slot["text"])
    if isinstance(value, dict) and "year" in value:
        return f"{value['year']}-{value['month']:02}-{value['day']:02}"
    if isinstance(value, dict) and "hour" in value:
        return f"{value['hour']:02}:{value['minute']:02}"
    return value
