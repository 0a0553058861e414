import json

import pytest
from support import is_good, once, outputs, steps_of

from reflexion import Budget, Halt, Reflexion, Task, actors, record, reflectors
from reflexion.journal import Journal
from reflexion.testing import ScriptedModel


def loop(actor, check=is_good, **options):
    return Reflexion(actor, check, reflectors.Feedback(), **options)


def test_an_inner_loop_gets_the_brief_and_gives_its_best_output_and_steps():
    def actor(brief):
        record("looked")
        return "good" if "bad is not good" in brief.task.prompt else "bad"

    result = loop(loop(actor, lambda task, attempt: True)).run_sync("t")
    assert [trial.attempt.output for trial in result.trials] == ["bad", "good"]
    assert steps_of(result)[:2] == ["step: looked", "inner run: Passed at attempt 1."]


def test_one_budget_covers_three_depths():
    model = ScriptedModel(f"answer {number}" for number in range(100))
    result = loop(loop(loop(actors.Prompt(model))), budget=Budget(calls=4)).run_sync("t")
    assert (result.stop_reason, result.spent.calls, len(model.requests), result.output) == ("budget", 4, 4, "answer 0")


def test_an_inner_loops_own_budget_ends_only_itself():
    inner = loop(actors.Prompt(ScriptedModel(["bad", "good"])), budget=Budget(calls=1))
    assert loop(inner).run_sync("t").summary == "Passed at attempt 2."


def test_a_guardrail_within_ends_every_run():
    result = loop(loop(loop(outputs(Halt("unsafe"))))).run_sync("t")
    assert (result.stop_reason, result.detail) == ("guardrail", "unsafe")


def test_an_error_within_carries_the_outer_result():
    with pytest.raises(KeyError) as caught:
        loop(loop(outputs(KeyError("x")))).run_sync("t")
    assert (caught.value.result.parent_id, caught.value.result.stop_reason) == (None, "error")


def test_the_target_stays_outside():
    seen = []
    once(loop(outputs("good"), lambda task, attempt: seen.append(task.target) is None), Task("t", target="GOLD"))
    assert seen == [None]


@pytest.mark.parametrize("inner_has_a_journal", [False, True])
def test_nested_runs_are_linked_in_the_journal(inner_has_a_journal, cli):
    worker = loop(loop(outputs("bad", "good")), sinks=[Journal()] * inner_has_a_journal)
    team = actors.Supervisor(ScriptedModel("worker"), {"worker": worker}, hand_over=True)
    result = loop(team, sinks=[journal := Journal()]).run_sync("t")
    (outer,) = journal.runs()
    (middle,) = journal.runs(parent_id=outer.run_id)
    (inner,) = journal.runs(parent_id=middle.run_id)
    assert (result.warnings, outer.run_id, inner.attempts) == ((), result.run_id, 2)
    assert journal.result(inner.run_id).parent_id == middle.run_id
    shown = cli("runs", "show", middle.run_id).stdout
    assert f"Within run {outer.run_id}\nInner run {inner.run_id}: passed, 2 attempts" in shown
    exported = [json.loads(line)["run_id"] for line in cli("runs", "export").stdout.splitlines()]
    assert exported == [outer.run_id, middle.run_id, inner.run_id]
