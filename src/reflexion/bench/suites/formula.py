"""Formula: a finance question, with the formula that answers it."""

from collections.abc import Iterator

from reflexion.bench.suites.base import Row
from reflexion.bench.suites.labelled import Labelled
from reflexion.core.errors import InputError


class Formula(Labelled):
    name = "formula"
    folder_names = ("formula",)
    credit = "Formula, as ACE splits it (Han et al. and Wang et al. 2025; Zhang et al. 2025, Apache-2.0)."
    grading = "the number, exactly, as ACE grades it."
    published = "DeepSeek-V3.1 gets 67.5% alone, 71.5% with GEPA and 85.5% with ACE (Zhang et al. 2025)."

    def official(self, split: str) -> Iterator[Row]:
        raise InputError(
            "Formula is not downloaded; from ace-agent/ace on GitHub, save its rows as train.jsonl and test.jsonl with"
            " id, prompt and target, and give --data their folder"
        )

    def usual_instructions(self) -> str:
        return "Work out the answer by the formula that is given. Reply with the number alone, to two decimal places."

    def is_right(self, answer: str, target: str) -> bool:
        try:
            return float(answer.replace(",", "")) == float(target.replace(",", ""))
        except ValueError:
            return answer == target
