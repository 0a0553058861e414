"""HumanEval: Python functions from their docstrings."""

import re
import textwrap
from collections.abc import Mapping
from functools import cached_property

from reflexion.bench.data import Source, rows
from reflexion.bench.suites.base import Row
from reflexion.bench.suites.code import CodeSuite
from reflexion.core.errors import InputError

_FUTURE = re.compile(r"(?m)^from __future__ import [\w, ]+\n")
_GITHUB = "https://raw.githubusercontent.com"
TASKS = Source(
    ("HumanEval.jsonl.gz", "HumanEval.jsonl"),
    f"{_GITHUB}/openai/human-eval/master/data/HumanEval.jsonl.gz",
    "HumanEval.jsonl.gz",
)
EXAMPLES = Source(
    ("visible_tests.jsonl", "tests.jsonl"),
    f"{_GITHUB}/FloridSleeves/LLMDebugger/4cc36557a049e17af59da966ede0409729f76307/input_data/humaneval/test/tests.jsonl",
    "visible_tests.jsonl",
)


class HumanEval(CodeSuite):
    name = "humaneval"
    credit = "HumanEval (Chen et al. 2021, MIT), with the examples as asserts from Zhong et al. 2024 (Apache-2.0)."
    grading = "the set's hidden tests."
    published = "GPT-4 with self-written tests: 80.1% without reflection, 91.0% with (Shinn et al. 2023)."

    def read(self) -> Mapping[str, Row]:
        found = rows(self.data.find(TASKS), "the data file", "task_id", "prompt", "entry_point", "test")
        return {str(row["task_id"]): row for row in found}

    def prompt(self, row: Row, actor: str) -> str:
        return f"Complete this Python function.\n```python\n{row['prompt'].strip()}\n```"

    def program(self, row: Row, code: str) -> str:
        """Append `code` to the prompt.

        A body completes its function; a whole function overrides it, after its imports.
        """
        future = "".join(_FUTURE.findall(code))  # it has to come first
        code = _FUTURE.sub("", code)
        if not re.search(r"(?m)^(?:def|class) ", code) and re.match(r"\n*\S", code):
            code = textwrap.indent(code, "    ")
        return f"{future}{row['prompt']}{code}"

    def examples(self, row: Row) -> str:
        asserts = self._examples.get(str(row["task_id"]))
        if not asserts:
            raise InputError(f"{row['task_id']} has no examples; use --signal self-tests")
        return "\n".join(asserts)

    def hidden_tests(self, row: Row) -> str:
        return f"{row['test']}\ncheck({row['entry_point']})"

    @cached_property
    def _examples(self) -> Mapping[str, list[str]]:
        found = rows(self.data.find(EXAMPLES, main=False), "the data file", "task_id", "given_tests")
        return {str(row["task_id"]): row["given_tests"] for row in found}
