"""Findings as data: from real ruff, mypy and pytest in each of their formats, and from our own evaluators."""

import sys
from pathlib import Path

import pytest
from support import outputs, verdict_on

from reflexion import Check, Reflexion, Verdict, reflectors
from reflexion.evaluators import Command, Exact, Schema, Tests
from reflexion.memory import Lessons
from reflexion.parsing.reports import read_report
from reflexion.testing import ScriptedModel

PYTHON = sys.executable
NOISY = "def f(x):\n    print(1)\n    print(2)\n    print(3)\n    return x == None"
QUIET = "def f(x):\n    return x is None"


def learned(evaluator, *answers, lessons=None):
    writer = ScriptedModel([])
    lessons = lessons or Lessons(":memory:", embedder=None, writer=writer)
    result = Reflexion(outputs(*answers), evaluator, reflectors.Feedback(), memory=lessons).run_sync("Write it.")
    assert (result.passed, writer.requests) == (True, [])
    return [lesson.text for lesson in result.learned]


@pytest.mark.parametrize("form", ["full", "concise", "sarif", "junit"])
def test_one_rule_at_three_positions_is_one_lesson_in_any_of_ruffs_formats(form):
    ruff = Command(f"{PYTHON} -m ruff check --isolated --no-cache --select T201,E711 --output-format {form} {{}}")
    verdict = verdict_on(ruff, NOISY)
    assert [(check.rule, Path(check.path).name) for check in verdict.checks] == [
        *[("T201", "output.py")] * 3,
        ("E711", "output.py"),
    ]
    assert form == "full" or verdict.feedback.count("\n") < 7, "a document is told in lines"
    assert learned(ruff, NOISY, QUIET) == [
        "Avoid this error: `print` found (T201).",
        "Avoid this error: Comparison to `None` should be `cond is None` (E711).",
    ]


def test_a_finding_that_comes_again_with_another_value_grows_general():
    ruff = Command(f"{PYTHON} -m ruff check --isolated --no-cache --select F401 {{}}")
    lessons = Lessons(":memory:", embedder=None)
    for module in ("os", "json", "re"):
        learned(ruff, f"import {module}\n{QUIET}", QUIET, lessons=lessons)
    assert [(one.text, one.count) for one in lessons.list()] == [
        ("Avoid this error: `X` imported but unused (F401).", 3)
    ]


def test_pytests_junit_report_gives_a_check_for_each_test():
    Path("test_it.py").write_text("def test_a():\n    pass\n\ndef test_b():\n    assert 1 == 2, 'no <way>'\n")
    verdict = verdict_on(Command(f"{PYTHON} -m pytest -q --junitxml=r.xml test_it.py; cat r.xml; exit 1"), "x")
    assert [(check.name, check.passed) for check in verdict.checks] == [("test_a", True), ("test_b", False)]
    assert (verdict.score, verdict.feedback.startswith("test_b: AssertionError: no <way>")) == (0.5, True)


@pytest.mark.parametrize(
    ("line", "found"),
    [
        (
            "a.py:1: error: Function lacks a type  [no-untyped-def]",
            [("a.py", "no-untyped-def", "Function lacks a type")],
        ),
        ("a.yml:3:12: [warning] too many spaces (colons)", [("a.yml", "colons", "too many spaces")]),
        ("a.ts(1,15): error TS7006: Needs a type.", [("a.ts", "TS7006", "Needs a type.")]),
        ("a.c:4:2: Warnung: nie benutzt [-Wunused]\na.c:1:1: note: here [x]", [("a.c", "-Wunused", "nie benutzt")]),
        ("error[E0382]: value was moved\n --> src/a.rs:2:5", [("src/a.rs", "E0382", "value was moved")]),
        ("a.js\n  2:1  error  Use let  no-var", [("a.js", "no-var", "Use let")]),
        ("a.go:2:1: unreachable code", [("a.go", "", "unreachable code")]),
        ("solution.py:2: ZeroDivisionError", []),
        ("The meeting is at 10:30:15 and not later", []),
        ('{"runs": [{"results": [{"message": 3}]}]}', []),
        ("<testsuite><testcase name='a'></testsuite>", []),
    ],
)
def test_lines_with_a_position_are_findings_and_what_only_looks_like_a_report_is_none(line, found):
    assert [(check.path, check.rule, check.feedback) for check in read_report(line)] == found


def test_a_schema_tells_the_rule_the_field_and_the_value():
    schema = Schema({"properties": {"items": {"items": {"properties": {"n": {"type": "integer"}}}}}})
    (check,) = verdict_on(schema, '{"items": [{"n": "two"}]}').checks
    assert (check.rule, check.path, check.found) == ("must have type integer", "items[0].n", '"two"')
    assert learned(schema, '{"items": [{"n": "two"}]}', '{"items": [{"n": 2}]}') == [
        "items[].n: must have type integer."
    ]


def test_an_asserts_own_message_is_its_rule():
    tests = Tests("assert f([]) == 0, 'an empty list gives zero'\nassert f([1]) == 1, f'got {f([1])} for one'")
    checks = verdict_on(tests, "def f(xs): return 7").checks
    assert [(check.rule, check.found) for check in checks] == [("an empty list gives zero", "7"), ("", "7")]


def test_a_wrong_answer_teaches_nothing_and_costs_no_call():
    assert learned(Exact("Canberra"), "Sydney", "Canberra") == []


@pytest.mark.parametrize(
    ("facts", "lesson"),
    [
        ({"rule": "Write dates as YYYY-MM-DD", "path": "due"}, "due: Write dates as YYYY-MM-DD."),
        ({"rule": "iso-date", "found": "5 March"}, "Avoid this error: due is no ISO date (iso-date)."),
    ],
)
def test_your_own_check_may_give_its_rule_in_words_or_as_a_code(facts, lesson):
    def check(task, attempt):
        passed = attempt.output == "2024-03-05"
        return Verdict(passed, checks=[Check("date", passed, "due is no ISO date, got 5 March", **facts)])

    assert learned(check, "5 March", "2024-03-05") == [lesson]
