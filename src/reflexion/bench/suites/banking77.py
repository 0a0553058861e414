"""Banking77: the intent of a bank customer's message."""

from collections.abc import Iterator

from reflexion.bench.data import Source, rows
from reflexion.bench.suites.base import Row
from reflexion.bench.suites.labelled import Labelled

_FOLDER = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/banking_data"


class Banking77(Labelled):
    name = "banking77"
    folder_names = ("banking77",)
    credit = "Banking77 (Casanueva et al. 2020, CC BY 4.0)."
    grading = "the label, exactly."
    published = "A model that is trained on all 10,003 rows gets 93.7% (Casanueva et al. 2020)."

    def official(self, split: str) -> Iterator[Row]:
        file = self.data.find(Source((f"{split}.csv",), f"{_FOLDER}/{split}.csv", f"{split}.csv"), main=False)
        for number, row in enumerate(rows(file, "the data file", "text", "category")):
            yield {"id": f"{split}-{number}", "prompt": row["text"].strip(), "target": row["category"]}

    def usual_instructions(self) -> str:
        labels = ", ".join(sorted({row["target"] for row in self.training}, key=str.casefold))
        return f"Say what a bank's customer wants. Reply with one of these labels alone:\n{labels}"

    def is_right(self, answer: str, target: str) -> bool:
        return answer == target
