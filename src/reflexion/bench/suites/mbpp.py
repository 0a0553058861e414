"""MBPP: short Python functions from a sentence and one assert."""

from collections.abc import Mapping

from reflexion.bench.data import Source, rows
from reflexion.bench.suites.base import Row
from reflexion.bench.suites.code import CodeSuite

TASKS = Source(
    ("sanitized-mbpp.json", "mbpp.jsonl"),
    "https://raw.githubusercontent.com/google-research/google-research/master/mbpp/sanitized-mbpp.json",
    "sanitized-mbpp.json",
)
_TEST_IDS = range(11, 511)


class MBPP(CodeSuite):
    name = "mbpp"
    credit = "MBPP (Austin et al. 2021, CC BY 4.0)."
    grading = "all of a task's asserts. The actor is shown the first."
    published = "GPT-4 with self-written tests: 80.1% without reflection, 77.1% with (Shinn et al. 2023)."
    splits = ("test", "train")

    def read(self) -> Mapping[str, Row]:
        found = rows(self.data.find(TASKS), "the data file", "task_id", "prompt|text", "test_list")
        return {str(row["task_id"]): row for row in found}

    def ids(self, split: str) -> list[str]:
        return [name for name in self.rows if (name.isdigit() and int(name) in _TEST_IDS) == (split == "test")]

    def prompt(self, row: Row, actor: str) -> str:
        return f"{row.get('prompt') or row['text']}\nIt must pass this test:\n{row['test_list'][0]}"

    def program(self, row: Row, code: str) -> str:
        return code

    def examples(self, row: Row) -> str:
        return _tests(row, row["test_list"][:1])

    def hidden_tests(self, row: Row) -> str:
        return _tests(row, row["test_list"])


def _tests(row: Row, asserts: list[str]) -> str:
    return "\n".join([*row.get("test_imports", ()), row.get("test_setup_code", ""), *asserts])
