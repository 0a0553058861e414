"""Which faults a turn answers for."""

import json
import time

import pytest

from reflexion.hooks import blame
from reflexion.parsing.logs import verdict_of

NO_TODO = "! grep -rn --include=*.txt TODO ."


def tap(*tests, suite=""):
    """What Node 20 prints for tests given as (name, error). The error of a test that passes is ""."""
    lines = []
    for number, (name, error) in enumerate(tests, start=1):
        lines += [f"# Subtest: {name}", f"{'not ok' if error else 'ok'} {number} - {name}", "  ---", "  duration_ms: 1"]
        if error:
            lines += ["  error: |-", "    Expected values to be strictly equal:", "    ", f"    {error}", "  stack: |-"]
            lines += [f"    TestContext.<anonymous> (test/a.js:{number}:27)", "    new Promise (<anonymous>)"]
            lines += ["    Test.run (node:internal/test_runner/test:796:25)", "    node:internal/main:1:2"]
        lines.append("  ...")
    if suite:
        lines = [f"# Subtest: {suite}", *(f"    {line}" for line in lines), f"not ok 1 - {suite}"]
    return "\n".join(["TAP version 13", *lines, f"1..{len(tests)}", f"# tests {len(tests)}"])


def spec(*tests):
    """What later versions print."""
    failure = "✖ {} (1.9ms)\n  AssertionError: Expected values to be strictly equal:\n\n  {}\n"
    return "\n".join(failure.format(name, error) if error else f"✔ {name} (1.7ms)" for name, error in tests)


def in_a_suite(*tests):
    return tap(*tests, suite="cart")


@pytest.mark.parametrize("printed", [tap, in_a_suite, spec])
def test_an_old_failure_of_nodes_is_known_wherever_it_moves_and_a_new_one_keeps_its_values(printed):
    legacy = ("legacy", "1 !== 2")
    old = blame.faults_in(verdict_of(1, printed(legacy)))
    assert blame.without_old_faults(verdict_of(1, printed(("fine", ""), legacy)), old).passed
    feedback = blame.without_old_faults(verdict_of(1, printed(("cents", "3.5 !== 350"), legacy)), old).feedback
    assert (feedback.count("cents"), "3.5 !== 350" in feedback) == (1, True)
    assert [word for word in ("legacy", "1 !== 2", "node:", "Promise", "duration") if word in feedback] == []


def test_a_test_that_is_still_to_do_is_no_failure_and_a_suite_is_not_counted_twice():
    verdict = verdict_of(1, tap(("adds", "1 !== 2"), ("later # TODO", "1 !== 2"), suite="cart"))
    assert [check.name for check in verdict.checks if not check.passed] == ["cart > adds"]
    assert "test/a.js:1:27" in verdict.feedback


@pytest.mark.parametrize(("pause", "blocked"), [(0, True), (3 * 3600, False)])
def test_the_next_turn_answers_for_one_that_was_interrupted(quick_repository, monkeypatch, pause, blocked):
    shop = quick_repository(NO_TODO, {"a.txt": "ok"})
    shop.ask()
    shop.write({"a.txt": "TODO"})
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + pause)
    shop.ask("Go on.")
    assert ("decision" in shop.stop()) == blocked


def test_the_user_is_told_once_that_the_check_fails_from_before(quick_repository):
    shop = quick_repository(f"{NO_TODO} && true", {"a.txt": "TODO"})
    answers = []
    for text in ("one", "two"):
        shop.ask()
        answers.append(shop.stop({"b.txt": text}))
    assert ("does not run" in answers[0]["systemMessage"], answers[1]) == (True, {})
    assert [len(run.warnings) for run in shop.runs] == [1, 1]


def test_the_list_of_runs_names_each_ones_repository(quick_repository, cli):
    for name in ("shop", "blog"):
        repository = quick_repository("true", {"a.txt": "ok"}, name)
        repository.ask()
        repository.stop({"a.txt": "new"})
    assert [line.split()[-4] for line in cli("runs", "list").stdout.splitlines()[1:]] == ["blog", "shop"]
    assert json.loads(cli("runs", "list", "--json").stdout)[0]["project"] == str(repository.root)
