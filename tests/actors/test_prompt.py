import pytest
from support import is_good, numbered

from reflexion import InputError, Reflexion, Step, Usage, actors
from reflexion.models import Reply
from reflexion.testing import ScriptedModel


def run(model, **options):
    return Reflexion(actors.Prompt(model, **options), is_good, numbered).run_sync("The task")


def test_instructions_are_the_system_message():
    model = ScriptedModel("good")
    run(model, instructions="Be brief.")
    assert (model.requests[0].system, model.requests[0].prompt) == ("Be brief.", "The task")


@pytest.mark.parametrize("label", ["Answer:", "**Final Answer:**", "### answer:\n"])
def test_chain_of_thought_is_a_step_and_not_the_answer(label):
    model = ScriptedModel(f"The answer: maybe bad.\n{label} good")
    result = run(model, chain_of_thought=True)
    assert "step by step" in model.requests[0].system
    assert (result.output, result.trials[0].attempt.steps) == ("good", (Step("thought", "The answer: maybe bad."),))


@pytest.mark.parametrize(
    ("reply", "named"), [(" \n", "empty"), ("<think>good", "empty"), (Reply("good", Usage(), cut_off=True), "cut off")]
)
def test_an_unusable_reply_is_a_failed_attempt_that_is_named(reply, named):
    result = run(ScriptedModel([reply, "good"]))
    assert named in result.trials[0].verdict.feedback
    assert (result.passed, result.spent.calls) == (True, 2)


def test_a_seed_repeats_a_run_and_each_retry_is_another_sample():
    models = [ScriptedModel(["a", "b", "c"]) for _ in range(3)]
    for model, seed in zip(models, (1, 1, 2), strict=True):
        run(model, seed=seed)
    first, again, other = ([request.seed for request in model.requests] for model in models)
    assert first == again
    assert len({*first, *other}) == 6


def test_the_whole_text_can_be_kept():
    assert run(ScriptedModel(lambda request: "See:\n```\nx\n```"), extract="text").output == "See:\n```\nx\n```"


def test_the_template_can_be_replaced():
    model = ScriptedModel(["bad", "good"])
    run(model, template="Tips:\n{reflections}\n\nDo: {task}")
    assert model.prompts == ["Do: The task", "Tips:\n- note 1\n\nDo: The task"]
    with pytest.raises(InputError, match=r"unknown slot \{target\}"):
        actors.Prompt(model, template="{task} {target}")
