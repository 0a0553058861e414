from pathlib import Path

import pytest
from support import is_good, once

from reflexion import Budget, ModelError, Reflexion, Task, actors, evaluators, reflectors
from reflexion.models import Cached
from reflexion.testing import ScriptedModel


def run(replies, task="a task", budget=None, **settings):
    model = ScriptedModel(replies, price=(1, 1))
    loop = Reflexion(actors.Prompt(Cached(model, "replies.db"), **settings), is_good, reflectors.Retry(), budget=budget)
    return loop.run_sync(task), model


def test_a_retry_is_never_a_replay_and_a_rerun_costs_nothing():
    first, model = run(["a", "b", "good"])
    assert (first.passed, len(set(model.prompts)), len(model.requests)) == (True, 1, 3)
    again, model = run([])
    assert [trial.attempt.output for trial in again.trials] == ["a", "b", "good"]
    assert (again.spent.tokens, again.spent.cost, again.spent.replayed) == (0, 0, first.spent)
    assert Path("replies.db").stat().st_mode & 0o077 == 0


def test_another_request_task_or_user_is_no_replay():
    run("good")
    for change in ({"temperature": 1}, {"instructions": "Hm."}, {"task": Task("a task", user="b")}, {"task": "other"}):
        assert len(run("good", **change)[1].requests) == 1


def test_a_rerun_stops_at_its_budget_as_the_first_run_did():
    assert [len(run(replies, budget=Budget(calls=2))[0].trials) for replies in (["a", "b", "c"], [])] == [2, 2]


def test_a_reply_that_ends_in_an_error_is_not_kept():
    def judged(*replies):
        return once(str, evaluator=evaluators.Judge(Cached(ScriptedModel(replies), "replies.db")))

    with pytest.raises(ModelError, match="no readable verdict"):
        judged("Hm.", "Hm.")
    assert judged("Verdict: pass").passed


def test_a_broken_cache_costs_a_warning():
    Path("replies.db").write_text("not a database" * 100)
    result, _ = run("good")
    assert result.passed
    assert "cannot be used" in result.warnings[0]
