"""What `run` and `batch` say at their end of what they have learned."""

from dataclasses import replace
from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console
from support import once

from reflexion.cli.learned import Learned
from reflexion.core.result import NotLearned
from reflexion.core.values import Lesson

AGENT = "grep -q 'currency\\|ZX9' && echo 'It is 5 EUR' || echo 'It is 5'"
RULE = "Prices must name their currency."


def check(complaint):
    return f"grep -q EUR || {{ echo '{complaint}'; exit 1; }}"


@pytest.mark.parametrize(
    ("agent", "complaint", "ending"),
    [
        (AGENT, RULE, f"Learned: {RULE}"),
        (AGENT, "ZX9 | a/b/c.py | 3", "there is no model to read"),
        (AGENT, "Ask ann@example.com for the currency.", "Not learned, since it holds a secret or a personal detail"),
        ("echo EUR", RULE, "Kept 1 example for later tasks."),
        ("echo EUR, says ann@example.com", RULE, "Nothing was learned: there was no failure to learn from."),
        ("echo 5", RULE, "Nothing was learned: no attempt was confirmed to mend a failure."),
    ],
)
def test_a_run_ends_with_what_it_learned_or_why_it_did_not(cli, agent, complaint, ending):
    done = cli("run", "Quote a lamp.", "--agent", agent, "--check", check(complaint))
    assert ending in " ".join(done.stderr.split())


def test_a_run_without_memory_says_nothing_of_learning(cli):
    done = cli("run", "Quote a lamp.", "--agent", AGENT, "--check", check(RULE), "--no-memory")
    assert (done.returncode, "earned" in done.stderr) == (0, False)


def test_a_batch_names_each_lesson_once(cli):
    Path("tasks.csv").write_text("prompt\nQuote a lamp.\nHow much is a chair?\nA bed, please.\n")
    done = cli("batch", "tasks.csv", "--agent", AGENT, "--check", check(RULE), "--out", "out.jsonl")
    assert done.stderr.count(f"Learned: {RULE}") == 1


def test_a_rule_that_waited_and_was_then_learned_is_only_called_learned():
    learned = Learned()
    refusals = (NotLearned("it waits", RULE), NotLearned("it is cut off", "Prices must"))
    result = once(lambda brief: "5")
    learned.add(replace(result, not_learned=refusals))
    learned.add(replace(result, learned=(Lesson(RULE),)))
    console = Console(file=StringIO())
    learned.print(console)
    assert console.file.getvalue().splitlines() == [f"Learned: {RULE}", "Not learned, since it is cut off: Prices must"]
