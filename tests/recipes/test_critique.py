from reflexion import recipes
from reflexion.testing import ScriptedModel


def test_a_single_pass_criticises_once_and_revises_once():
    model = ScriptedModel(["Hi.", "It has no name. Verdict: fail", "Hi, Bo."])
    revision = recipes.single_pass("Greet Bo.", model, {"personal": "It is personal."})
    assert (revision.draft, revision.critique, revision.output) == ("Hi.", "personal: It has no name.", "Hi, Bo.")
    assert (revision.spent.calls, "It has no name." in model.prompts[2]) == (3, True)


def test_a_draft_of_your_own_that_is_good_costs_one_call():
    revision = recipes.single_pass("Greet Bo.", ScriptedModel(["Verdict: pass"]), draft="Hi, Bo.")
    assert (revision.output, revision.critique, revision.spent.calls) == ("Hi, Bo.", "", 1)


def test_writer_and_critic_go_on_until_the_critic_is_content():
    critic = ScriptedModel(["Dull. Verdict: fail", "Long. Verdict: fail", "Rude. Verdict: fail", "Verdict: pass"])
    result = recipes.writer_and_critic("Greet.", ScriptedModel(list("abcd")), "It is good.", critic=critic, attempts=4)
    assert (result.passed, result.output, result.usage["evaluator"].calls) == (True, "d", 4)
