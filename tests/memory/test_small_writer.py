"""A model that runs in the process is taken for a small one, whose own words must be borne out."""

import pytest
from support import outputs

from reflexion import Reflexion, Verdict, reflectors
from reflexion.memory import Lessons
from reflexion.testing import ScriptedModel

LOG = "== report ==\nFAIL test_empty_list_gives_nothing | tests/a/b.py\nIndexError: xs[0]"
WAITS = "a small model wrote it, so it waits until another task gives the same rule"


def small(replies):
    model = ScriptedModel(replies)
    model.name = "local:tiny"
    return model


def run(lessons, task, feedback=LOG, wrong="y = xs[0]", right="y = xs[0] if xs else None"):
    def check(task, attempt):
        return Verdict(True) if attempt.output == right else Verdict(False, feedback=feedback)

    return Reflexion(outputs(wrong, right), check, reflectors.Feedback(), memory=lessons).run_sync(task)


def kept_after(model, *tasks, **options):
    lessons = Lessons(":memory:", embedder=None, writer=model)
    for task in tasks:
        run(lessons, task, **options)
    return [lesson.text for lesson in lessons.list()]


def test_a_guess_waits_for_another_task_and_the_plainer_wording_is_kept():
    model = small(["For an empty list, give nothing.", "For an empty list, give nothing to avoid several troubles."])
    lessons = Lessons(":memory:", embedder=None, writer=model)
    first = run(lessons, "Take the head.")
    assert ([one.reason for one in first.not_learned], first.learned) == ([WAITS], ())
    assert [lesson.text for lesson in run(lessons, "Find the oldest.").learned] == ["For an empty list, give nothing."]
    run(lessons, "Pick a winner.")
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "replies",
    [
        ("For an empty list, give nothing.", "Never index from the start."),
        ("Make sure that results are correct.", "Make sure that results are correct."),
        ("Check for an empty list before taking the head.", "Check for an empty list before finding the oldest."),
    ],
    ids=["they differ", "they are empty phrases", "each tells of its task"],
)
def test_guesses_that_do_not_bear_each_other_out_leave_nothing(replies):
    assert kept_after(small(list(replies)), "Take the head.", "Find the oldest.") == []


def test_the_same_task_cannot_bear_out_its_own_guess():
    assert kept_after(small(lambda request: "For an empty list, give nothing."), "Take it.", "Take it.") == []


def test_the_checks_own_line_is_kept_in_place_of_a_rule_that_nearly_repeats_it():
    log = "== report ==\nR7 | 3 | Empty lists must never raise errors | tests/a/b.py"
    model = small("Empty lists must always raise errors.")
    assert kept_after(model, "Take the head.", feedback=log) == ["Empty lists must never raise errors."]


def test_a_rule_for_one_field_names_it():
    log = "== report ==\nsku\nR7 | 3 | must be written in upper case | app/models/a.py"
    answers = {"wrong": '{"sku": "ab-1", "n": 2}', "right": '{"sku": "AB-1", "n": 2}'}
    kept = kept_after(small("It must be written in upper case."), "Order two.", feedback=log, **answers)
    assert kept == ["sku: must be written in upper case."]


def test_plain_lines_about_the_work_cost_no_call():
    model = small("NONE")
    kept = kept_after(model, "Take the head of a list.", feedback="An empty list must give nothing")
    assert (kept, model.requests) == (["An empty list must give nothing."], [])


@pytest.mark.parametrize(("reply", "kept"), [("NONE", []), ("Be careful about edges.", ["Mind all the edges."])])
def test_of_other_plain_lines_the_model_says_whether_they_are_a_rule(reply, kept):
    assert kept_after(small(reply), "Take the head.", feedback="Mind all the edges") == kept
