"""The recorded cases, and a run of one of them through the real loop and store."""

import json
from pathlib import Path

from reflexion import Reflexion, reflectors
from reflexion.parsing.logs import verdict_of

SPLITS = {"tuning": ("first", "tuning", "second-tuning"), "held-out": ("held-out",)}


def read(split):
    paths = [Path(__file__).with_name(f"{name}.jsonl") for name in SPLITS[split]]
    cases = [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    return {f"{number} {case['checker']}": case for number, case in enumerate(cases, 1)}


def replay(task, memory):
    """The bad answer, and then the good one. The verdicts are those that `Command` makes of the recorded output."""

    def actor(brief):
        return task["bad"] if brief.attempt == 1 else task["good"]

    def check(_, attempt):
        if attempt.output == task["good"]:
            return verdict_of(0, task.get("on_passing", ""))
        return verdict_of(1, task["feedback"])

    return Reflexion(actor, check, reflectors.Feedback(), memory=memory).run_sync(task["task"])


def teach(case, memory):
    """The results of three tasks, and the lessons that the fourth is shown at its first attempt."""
    results = [replay(task, memory) for task in case["tasks"][:3]]
    fourth = case["tasks"][3]
    last = replay(fourth | {"bad": fourth["good"]}, memory)
    return results, [lesson.text for lesson in last.lessons]
