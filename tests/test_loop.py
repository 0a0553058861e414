import asyncio
import dataclasses
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ADVICE, RIGHT, WRONG, is_good, numbered, outputs

from reflexion import (
    AttemptFailed,
    Halt,
    InputError,
    Lesson,
    Reflection,
    Reflexion,
    Step,
    Task,
    Usage,
    Verdict,
    actors,
    charge,
    evaluators,
    record,
    reflectors,
)
from reflexion.testing import ScriptedModel


def scored(task, attempt):
    return Verdict(attempt.output == 1, attempt.output)


def test_a_failure_is_reflected_on_and_mended():
    actor = outputs("bad", "good")
    result = Reflexion(actor, is_good, numbered).run_sync("Do it.")
    assert (result.passed, result.output, result.score, result.stop_reason) == (True, "good", 1, "passed")
    assert result.reflections == ["note 1"]
    assert result.escalation is None
    first, second = actor.briefs
    assert str(first) == "Do it."
    assert (second.reflections, second.last_output, second.feedback) == (("note 1",), "bad", "bad is not good")
    assert all(part in str(second) for part in ("Do it.", "note 1", "bad is not good"))


def test_parts_may_be_async():
    async def actor(brief):
        return "good" if brief.reflections else "bad"

    async def evaluator(task, attempt):
        return attempt.output == "good"

    async def reflector(trials):
        return "again"

    assert asyncio.run(Reflexion(actor, evaluator, reflector).run("t")).summary == "Passed at attempt 2."


def test_run_sync_works_under_a_running_loop_and_from_a_thread():
    loop, results = Reflexion(outputs("good"), is_good, numbered), []

    async def notebook():
        results.append(loop.run_sync("t"))

    thread = threading.Thread(target=lambda: asyncio.run(notebook()))
    thread.start()
    thread.join()
    assert results[0].passed


@pytest.mark.parametrize(
    ("window", "shown"), [(0, ()), (2, ("note 3", "note 4")), (9, tuple(f"note {n}" for n in "1234"))]
)
def test_only_the_last_reflections_are_shown(window, shown):
    actor = outputs(*"abcde")
    Reflexion(actor, is_good, numbered, attempts=5, window=window).run_sync("t")
    assert actor.briefs[-1].reflections == shown


def test_a_reflection_may_start_afresh_and_none_is_a_plain_retry():
    actor = outputs("a", "b", "c")
    Reflexion(actor, is_good, lambda t: Reflection("anew", revise=False) if len(t) == 2 else None).run_sync("t")
    assert str(actor.briefs[1]) == "t"
    assert (actor.briefs[2].reflections, actor.briefs[2].last_output) == (("a is not good", "anew"), None)


def test_the_best_attempt_comes_back_marked_as_not_passed():
    result = Reflexion(outputs(0.7, 0.2, 0.4), scored, numbered).run_sync("t")
    assert (result.passed, result.output, result.score, result.stop_reason) == (False, 0.7, 0.7, "attempts")
    assert result.reflections == ["note 1", "note 2"], "none is paid for after the last attempt"


def test_an_output_that_the_actor_goes_on_changing_is_kept_as_it_was():
    items = []
    result = Reflexion(lambda brief: items.append(1) or items, is_good, numbered, attempts=4).run_sync("t")
    assert (result.output, result.stop_reason) == ([1], "attempts")


def test_a_pass_beats_a_higher_score():
    result = Reflexion(outputs(0.9, 0.5), lambda t, a: Verdict(a.output == 0.5, a.output), numbered).run_sync("t")
    assert (result.passed, result.output) == (True, 0.5)


def test_the_escalation_holds_what_a_person_needs():
    text = Reflexion(outputs("first", "second"), is_good, numbered, attempts=2).run_sync("Do it.").escalation
    assert text == (
        "Not passed after 2 attempts: no attempts are left.\n\nTask:\nDo it.\n\n"
        "Best output (attempt 1, score 0.00):\nfirst\n\nWhat still fails:\nfirst is not good\n\nReflections:\n- note 1"
    )


def test_a_failed_attempt_scores_0_and_is_reflected_on_with_its_steps():
    def actor(brief):
        if brief.attempt > 1:
            return "bad"
        record(Step("action", "search"))
        raise AttemptFailed("out of turns")

    result = Reflexion(actor, is_good, lambda t: f"{t[-1].attempt.steps[0]}!", attempts=2).run_sync("t")
    assert result.trials[0].verdict == Verdict(False, 0, "out of turns")
    assert result.reflections == ["action: search!"]
    assert result.trials[1].attempt.steps == ()
    assert result.output == "bad"


def test_halt_ends_the_run_with_the_best_so_far():
    result = Reflexion(outputs("bad", Halt("unsafe")), is_good, numbered).run_sync("t")
    assert (result.output, result.stop_reason, result.detail) == ("bad", "guardrail", "unsafe")


def test_a_reflector_gives_up_with_halt():
    def reflector(trials):
        raise Halt("hopeless")

    assert Reflexion(outputs("bad"), is_good, reflector).run_sync("t").stop_reason == "gave_up"


@pytest.mark.parametrize("kind", [KeyError, TimeoutError])
def test_an_error_is_raised_with_the_partial_result_and_the_fifth_run_is_like_the_first(kind):
    def actor(brief):
        if brief.attempt == 2:
            raise kind("outage")
        return "bad"

    loop = Reflexion(actor, is_good, numbered)
    for _ in range(5):
        with pytest.raises(kind) as caught:
            loop.run_sync("t")
        partial = caught.value.result
        assert (partial.output, len(partial.trials), partial.stop_reason) == ("bad", 1, "error")
        assert partial.reflections == ["note 1"]


def test_an_actor_whose_iterator_runs_out_is_an_error_and_does_not_hang():
    replies = iter(["bad"])
    with pytest.raises(RuntimeError, match="StopIteration"):
        Reflexion(lambda brief: next(replies), is_good, numbered).run_sync("t")


@pytest.mark.parametrize("answer", [0.7, None, "yes"])
def test_an_evaluator_that_gives_no_verdict_is_an_error_and_never_a_score(answer):
    with pytest.raises(InputError, match="return a Verdict or a bool") as caught:
        Reflexion(outputs("x"), lambda t, a: answer, numbered).run_sync("t")
    assert caught.value.result.trials == ()


def test_a_broken_reflector_or_sink_costs_a_warning_only(caplog):
    def full_disk(event):
        raise OSError("disk full")

    actor, heard = outputs("bad", "good"), []
    result = Reflexion(actor, is_good, lambda t: 1 / 0, sinks=[full_disk, heard.append]).run_sync("t")
    assert result.passed
    assert str(actor.briefs[1]) == "t"
    assert ["disk full" in result.warnings[0], "plain retry" in result.warnings[1]] == [True, True]
    assert caplog.messages == list(result.warnings)
    assert " ".join(type(event).__name__ for event in heard) == (
        "Started Warned Briefed Acted Judged Warned Briefed Acted Judged Ended"
    )


def test_memory_recalls_before_each_attempt_and_learns_from_the_result():
    class Notes:
        def __init__(self):
            self.asked, self.learned = [], []

        def recall(self, so_far):
            self.asked.append("".join(trial.verdict.feedback for trial in so_far.trials))
            return [Lesson("Be good.", "1")]

        async def learn(self, result):
            self.learned.append(result.stop_reason)
            raise OSError("read-only")

    actor, notes = outputs("bad", "good"), Notes()
    result = Reflexion(actor, is_good, numbered, memory=notes).run_sync("The task")
    assert (notes.asked, notes.learned) == (["", "bad is not good"], ["passed"])
    assert str(actor.briefs[0]).index("Be good.") < str(actor.briefs[0]).index("The task")
    assert (result.passed, result.lessons, len(result.warnings)) == (True, [Lesson("Be good.", "1")], 1)


def test_only_evaluators_see_the_target():
    model, heard = ScriptedModel(["one", ADVICE, "two", ADVICE, "three"]), []
    loop = Reflexion(actors.Prompt(model), evaluators.Exact(), reflectors.Critic(model), sinks=[heard.append])
    result = loop.run_sync(Task("t", target="GOLD-MARKER"))
    assert len(model.prompts) == 5
    assert "gold" not in json.dumps([model.prompts, result.to_dict(), [*map(dataclasses.asdict, heard)]]).lower()


def test_a_failed_attempt_at_a_small_coding_task_costs_two_calls_and_under_1500_characters():
    model = ScriptedModel([WRONG, ADVICE, RIGHT])
    tests = evaluators.Tests("assert add(2, 3) == 5\nassert add(-1, 1) == 0\nassert add(4, 4) == 8")
    result = Reflexion(actors.Prompt(model), tests, reflectors.Critic(model)).run_sync("Write add(a, b), the sum.")
    assert (result.passed, result.usage["actor"].calls, result.usage["reflector"].calls) == (True, 2, 1)
    assert len(model.prompts[0]) + len(model.prompts[1]) < 1500
    assert len(model.prompts[1]) + len(model.prompts[2]) < 1500
    assert "add(2, 3)" not in model.prompts[0]
    assert ADVICE in model.prompts[2]


def test_runs_at_once_keep_their_steps_and_usage_apart():
    async def actor(brief):
        record(brief.task.prompt)
        await asyncio.sleep(0)
        charge(Usage(int(brief.task.prompt)))
        return "good"

    async def many():
        loop = Reflexion(actor, is_good, numbered)
        return await asyncio.gather(*(loop.run(str(n)) for n in range(50)))

    for n, result in enumerate(asyncio.run(many())):
        assert (result.spent.tokens, result.trials[0].attempt.steps) == (n, (Step("step", str(n)),))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Reflexion("local", is_good, numbered), "the actor must be"),
        (lambda: Reflexion(outputs(), lambda output: True, numbered), r"takes \(task, attempt\)"),
        (lambda: Reflexion(outputs(), is_good, reflectors.Feedback), r"write Feedback\(...\)"),
        (lambda: Reflexion(outputs(), is_good, numbered, attempts=0), "attempts must be"),
        (lambda: Reflexion(outputs(), is_good, numbered, budget=1000), r"Budget\(tokens="),
        (lambda: Reflexion(outputs(), is_good, numbered, sinks=print), r"\[sink, "),
        (lambda: Verdict(False, "wrong"), "feedback="),
        (lambda: Task("  "), "the task is empty"),
        (lambda: Verdict(True, 85), "from 0 to 1"),
        (lambda: Verdict(True, float("nan")), "from 0 to 1"),
    ],
)
def test_wrong_arguments_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@given(st.lists(st.sampled_from([0, 0.2, 0.5, 0.9, 1]), min_size=6, max_size=6), st.integers(1, 6), st.integers(0, 3))
def test_invariants_hold_for_any_scores(scores, attempts, window):
    actor = outputs(*scores)
    result = Reflexion(actor, scored, numbered, attempts=attempts, window=window).run_sync("t")
    made = scores[: len(result.trials)]
    assert 1 <= len(made) <= attempts
    assert (result.score, result.passed) == (max(made), 1 in made)
    assert 1 not in made[:-1]
    assert len(result.reflections) == len(made) - 1
    assert all(len(brief.reflections) <= window for brief in actor.briefs)
