"""HotpotQA: questions that take two Wikipedia pages to answer."""

import difflib
import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from reflexion.actors import ReAct
from reflexion.bench.data import Source, rows
from reflexion.bench.suites.base import GOLD, Row, Suite
from reflexion.core.contracts import Actor, Evaluator
from reflexion.core.text import shorten
from reflexion.core.values import Attempt, Brief, Task, Verdict
from reflexion.evaluators import Judge
from reflexion.jobs import parts
from reflexion.jobs.models import model_of
from reflexion.models.names import UsesModel
from reflexion.parsing.replies import final_answer

TASKS = Source(
    ("hotpot_dev_distractor_v1.json", "distractor*.jsonl"),
    "http://curtis.ml.cmu.edu/datasets/hotpot/hotpot_dev_distractor_v1.json",
    "hotpot_dev_distractor_v1.json",
)
_SHORT = "The answer is a few words, such as a name, a date, yes or no."
_TURNS = 7  # six steps, as in the paper, and the answer


class HotpotQA(Suite):
    name = "hotpotqa"
    credit = "HotpotQA, distractor setting (Yang et al. 2018, CC BY-SA 4.0)."
    grading = "exact match with the gold answer, as the set defines it."
    published = (
        "ReAct with gold-triggered retries, on 100 questions: 32% without reflection, 51% with (Shinn et al. 2023)."
    )
    signals: ClassVar[Mapping[str, str]] = {"gold": GOLD, "judge": "a model's verdict, without the gold answer."}
    actors: ClassVar[Mapping[str, str]] = {
        "cot": "chain of thought, given the two supporting paragraphs.",
        "react": "ReAct, with Search and Lookup over the question's ten paragraphs.",
    }

    def read(self) -> Mapping[str, Row]:
        found = rows(
            self.data.find(TASKS), "the data file", "question", "id|_id", "answer", "context", "supporting_facts"
        )
        return {str(row.get("id") or row["_id"]): row for row in found}

    def prompt(self, row: Row, actor: str) -> str:
        supporting = {title for title, _ in row["supporting_facts"]} if actor == "cot" else ()
        pages = [f"{title}: {''.join(sentences)}" for title, sentences in row["context"] if title in supporting]
        return "\n\n".join([*pages, f"Question: {row['question']}\n{_SHORT}"])

    def actor(self, name: str) -> Actor:
        if name == "cot":
            return parts.actor(self.job.model_copy(update={"extract": "answer", "chain_of_thought": True}))
        agent = ReAct(
            model_of(self.job.model, self.job),
            Pages(()).tools,
            instructions=self.job.instructions,
            turns=_TURNS,
            **parts.sampling(self.job),
        )
        return _Reader(agent.resolved, agent, self)

    def signal(self, name: str) -> Evaluator:
        if name == "judge":
            return Judge(model_of(self.job.judge_model, self.job), "The answer is correct.", seed=self.job.seed)
        return self._gold

    async def grade(self, task: Task, attempt: Attempt) -> bool:
        return _normal(final_answer(attempt.text)) == _normal(str(self.row(task)["answer"]))

    async def _gold(self, task: Task, attempt: Attempt) -> Verdict:
        if await self.grade(task, attempt):
            return Verdict(True)
        return Verdict(False, feedback=f'The answer "{shorten(final_answer(attempt.text), 200)}" is wrong.')


@dataclass(frozen=True)
class _Reader(UsesModel):
    """An actor that runs `agent` with tools for the pages of each question."""

    agent: ReAct
    suite: Suite
    turns: int = _TURNS

    async def __call__(self, brief: Brief) -> str:
        return await replace(self.agent, tools=Pages(self.suite.row(brief.task)["context"]).tools)(brief)


class Pages:
    """The paper's two tools, offline."""

    def __init__(self, context: Sequence[Any]) -> None:
        self._pages: dict[str, list[str]] = dict(context)
        self._open: list[str] = []
        self._seen: dict[str, int] = {}
        self.tools = [self.search, self.lookup]

    def search(self, title: str) -> str:
        """Open the Wikipedia page with this title, or list similar titles."""
        wanted = _normal(title)

        def likeness(one: str) -> float:
            forms = {_normal(one), _normal(re.sub(r"\(.*\)$", "", one))}
            return max(difflib.SequenceMatcher(None, wanted[:200], form).ratio() for form in forms)

        ranked = sorted(self._pages, key=lambda one: (_normal(one) == wanted, likeness(one)), reverse=True)
        if not ranked or likeness(ranked[0]) < 0.9:
            return f"There is no such page. Similar titles: {'; '.join(ranked[:5])}"
        self._open = self._pages[ranked[0]]
        self._seen = {}
        return "".join(self._open)

    def lookup(self, keyword: str) -> str:
        """Give the next sentence with this keyword on the open page."""
        if not self._open:
            return "No page is open; search first."
        hits = [sentence.strip() for sentence in self._open if keyword.casefold() in sentence.casefold()]
        number = self._seen.get(keyword, 0) + 1
        self._seen[keyword] = number
        if number <= len(hits):
            return f"({number} of {len(hits)}) {hits[number - 1]}"
        return "No more results."


def _normal(text: str) -> str:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", bare).split())
