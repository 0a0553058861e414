"""What each writer learns from the recorded output of real checkers. The embedded model's replies are kept.

Usage: python benchmarks/checkers/run.py [--split tuning] [--model local:NAME] WRITER...
A writer is none, scripted, or a way to ask the model: default, unheld or pick.
It prints the lessons that the fourth task of each case is shown. `labels.json` says which are right.
"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path

import cases

from reflexion.core import templates
from reflexion.figures.intervals import rate
from reflexion.memory import Lessons, lessons
from reflexion.memory.extract import excerpt, plain
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.small_writer import SmallWriter
from reflexion.memory.extract.writer import Writer
from reflexion.models import Cached, Request
from reflexion.models.asking import ask
from reflexion.testing import ScriptedModel

HERE = Path(__file__).parent
LABELS = json.loads((HERE / "labels.json").read_text(encoding="utf-8"))


class Unheld(SmallWriter):
    """Keeps a guess at once."""

    async def propose(self, fix, complaints, known):
        return [replace(draft, is_a_guess=False) for draft in await super().propose(fix, complaints, known)]


class Pick(Writer):
    """Lets the model choose among the check's own lines."""

    async def propose(self, fix, complaints, known):
        lines = excerpt.statements(fix)
        if not lines:
            return []
        listed = "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
        prompt = "These lines are from the output of a check:\n{lines}\n\n"
        prompt += "Which one states a rule for answers? Reply with its number alone, or with 0 if none does."
        settings = Request("", system="Be brief.", temperature=0, max_tokens=8)
        reply = await ask(self.model, templates.Draft(prompt, {"lines": listed}), settings)
        numbers = [int(number) for number in re.findall(r"\d+", reply.text)[:1]]
        return [
            DraftRule(plain.as_sentence(lines[number - 1]), "writer") for number in numbers if 0 < number <= len(lines)
        ]


WAYS = {"default": SmallWriter, "unheld": Unheld, "pick": Pick}


def label(case, text):
    if text == case["rule"]:
        return "right"
    if case["rule"] == "NONE" or any(junk in text for junk in case["never_in_a_lesson"]):
        return "wrong"
    return LABELS.get(text, "unlabelled")


def measure(name, split, model):
    """Some cases have no rule, and any lesson there is wrong."""
    lessons.SmallWriter = WAYS.get(name, SmallWriter)
    right = wrong = calls = tokens = 0
    all_cases = cases.read(split)
    for title, case in all_cases.items():
        scripted = ScriptedModel(lambda request, case=case: case["rule"])
        writer = {"none": None, "scripted": scripted}.get(name, model)
        results, shown = cases.teach(case, Lessons(":memory:", writer=writer))
        labels = [label(case, text) for text in shown]
        right += "right" in labels
        wrong += any(one != "right" for one in labels)
        calls += sum(result.spent.with_replays.calls for result in results)
        tokens += sum(result.spent.with_replays.tokens for result in results)
        refused = {one.text or one.reason for result in results for one in result.not_learned}
        print(f"{name}, {title}:", dict(zip(shown, labels, strict=True)) or f"nothing, of {refused}", flush=True)
    with_a_rule = sum(case["rule"] != "NONE" for case in all_cases.values())
    return f"| {name} | {rate(right, with_a_rule)} | {rate(wrong, len(all_cases))} | {calls} | {tokens:,} |"


parser = argparse.ArgumentParser()
parser.add_argument("writers", nargs="+", choices=["none", "scripted", *WAYS])
parser.add_argument("--split", choices=cases.SPLITS, default="held-out")
parser.add_argument("--model", default="local")
options = parser.parse_args()
cached = Cached(options.model, HERE.parent / "results" / "checkers-replies")
rows = [measure(name, options.split, cached) for name in options.writers]
print("| Writer | A right rule is shown | A wrong or junk rule is shown | Calls | Tokens |\n|---|---|---|---|---|")
print("\n".join(rows))
