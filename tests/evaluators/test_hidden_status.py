"""A command that reports failed tests has failed, whatever its status."""

import sys
from pathlib import Path

import pytest
from support import verdict_on

from reflexion.evaluators import Command
from reflexion.parsing.logs import verdict_of


def test_a_pipe_does_not_hide_pytests_failure():
    Path("test_a.py").write_text("def test_a():\n    assert False\n")
    assert not verdict_on(Command(f"{sys.executable} -m pytest -q test_a.py | tee log"), "x").passed


@pytest.mark.parametrize(
    "said",
    [
        *("3 passed, 1 failed", "== 1 failed, 3 passed in 0.1s ==", "1 error in 0.12s", "FAIL the date", "FAIL"),
        *("not ok 2 - trims", "FAILED (failures=1)", "  1 failing", "# fail 1", "Tests:  1 failed, 2 total"),
        *("2 runs, 2 assertions, 1 failures, 0 errors", "Tests run: 2,  Failures: 1"),
        '<testsuite><testcase name="a"><failure message="no"/></testcase></testsuite>',
    ],
)
def test_a_report_of_failed_tests_fails(said):
    assert not verdict_of(0, said).passed


@pytest.mark.parametrize(
    "said",
    [
        "4 passed, 0 failed",
        "3 passed, 1 xfailed",
        "not ok 2 # TODO later",
        "Retried 2 failed requests",
        "a.py:1:1: W1 hm",
    ],
)
def test_other_output_passes(said):
    assert verdict_of(0, said).passed


def test_the_answers_own_words_are_no_report():
    assert verdict_on(Command("grep FAIL"), "FAIL is the word").passed
