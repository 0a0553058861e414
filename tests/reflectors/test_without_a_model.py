import asyncio

import pytest
from support import is_good, outputs, trial

from reflexion import InputError, Reflexion, Step, reflectors


def test_feedback_is_shown_once_when_revising():
    actor = outputs("bad", "good")
    assert Reflexion(actor, is_good, reflectors.Feedback()).run_sync("t").reflections == ["bad is not good"]
    assert str(actor.briefs[1]).count("bad is not good") == 1


def test_feedback_is_still_shown_after_a_change_of_course():
    actor = outputs("bad", "bad", "good")
    Reflexion(actor, is_good, reflectors.Feedback()).run_sync("t")
    assert (actor.briefs[2].last_output, str(actor.briefs[2]).count("bad is not good")) == (None, 1)


@pytest.mark.parametrize(
    ("reflector", "evaluator"), [(reflectors.Retry(), is_good), (reflectors.Feedback(), lambda t, a: False)]
)
def test_a_plain_retry_gets_the_first_brief_again(reflector, evaluator):
    actor = outputs("a", "b", "c")
    Reflexion(actor, evaluator, reflector).run_sync("t")
    assert list(map(str, actor.briefs)) == ["t", "t", "t"]


def test_rules_give_the_advice_of_each_pattern_found_and_else_the_feedback():
    rules = reflectors.Rules(
        {r"keyerror: '(\w+)'": r"Check for \1 with \d.", "timed out": "Ask for less.", "zzz": "No."}
    )
    failed = trial(feedback="KeyError: 'id'", steps=[Step("observation", "timed out")])
    assert asyncio.run(rules([failed])).text == r"Check for id with \d. Ask for less."
    assert asyncio.run(rules([trial(feedback="other")])).text == "other"


@pytest.mark.parametrize("advice", [{"(": "x"}, {"a": r"\1"}])
def test_a_broken_rule_is_refused(advice):
    with pytest.raises(InputError):
        reflectors.Rules(advice)
