import pytest
from support import verdict_on

from reflexion import Step
from reflexion.evaluators import Grounded
from reflexion.testing import ScriptedModel

STEPS = [
    Step("observation", "[J. Smith] J. Smith founded Acme in 1990.\n[Acme] Acme employs 1,200 people in Oslo."),
    Step("observation", "Tides follow the moon. See https://example.com/tides."),
    Step("source", "Returns are free for a month.", "faq"),
]


@pytest.mark.parametrize(
    "answer",
    [
        "J. Smith founded Acme in 1990 [J. Smith]. It employs 1200 people [acme].",
        "He founded Acme in 1990.[J. Smith] It employs 1,200 people in Oslo. [Acme]",
        "Acme employs 1,200 people [J. Smith, Acme].",
        "Oslo [Acme]",
        "Returns are free.\n\nSources: [faq]",
        "[Tides](https://example.com/tides) follow the moon.",
    ],
)
def test_a_supported_answer_passes(answer):
    assert verdict_on(Grounded(), answer, steps=STEPS).feedback == ""


@pytest.mark.parametrize(
    ("answer", "feedback"),
    [
        ("Acme is in Oslo.", "must cite its sources"),
        ("[Acme]", "must make from 1 to 50 claims"),
        ("Acme is in Oslo [Wikipedia].", "[Wikipedia] was not retrieved; cite only from: [faq], [J. Smith], [Acme]"),
        ("Tides follow the moon (https://example.com/made-up).", "was not retrieved"),
        ("He founded Acme in 1991 [J. Smith].", 'lacks "1991"'),
        ("Acme employs people in Bergen [Acme].", 'lacks "Bergen"'),
        ("Acme employs people in Oslo [faq].", "is not supported by [faq]"),
        ("Returns are not free [faq].", 'lacks "not"'),
        ("Returns are free [faq]. We also wrap gifts.", '"We also wrap gifts." is not supported by any source'),
    ],
)
def test_what_is_not_grounded_is_named(answer, feedback):
    verdict = verdict_on(Grounded(), answer, steps=STEPS)
    assert (verdict.passed, feedback in verdict.feedback) == (False, True), verdict.feedback


def test_sources_can_be_given_and_without_any_nothing_passes():
    assert verdict_on(Grounded(sources=lambda task: ["Cats purr.", "Dogs bark."]), "Dogs bark [2].").passed
    assert "Nothing was retrieved" in verdict_on(Grounded(), "Dogs bark [2].").feedback


def test_a_model_weighs_each_claim_against_its_own_sources():
    model = ScriptedModel(["Verdict: pass", "It is the other way round. Verdict: fail"])
    verdict = verdict_on(
        Grounded(model), "Sending back costs nothing [faq]. Acme founded J. Smith [J. Smith].", steps=STEPS
    )
    assert verdict.feedback == '"Acme founded J. Smith." is not supported by [J. Smith]. It is the other way round.'
    assert ("Returns are free" in model.prompts[0], "Acme" in model.prompts[0]) == (True, False)


@pytest.mark.parametrize(
    "source",
    [
        "Rome defeated Carthage.",
        "Carthage was defeated by Rome.",
        "Carthage defeated Syracuse but feared Rome.",
        "The rival of Carthage defeated Rome.",
        "It is not so: Carthage defeated Rome in no war.",
    ],
)
def test_shared_words_are_no_support(source):
    assert not verdict_on(Grounded(sources=[source]), "Carthage defeated Rome [1].").passed
