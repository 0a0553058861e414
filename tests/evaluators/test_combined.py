import pytest
from support import verdict_on

from reflexion import InputError, Verdict
from reflexion.evaluators import All, AtLeast, Exact


def test_all_stops_at_the_first_failure():
    verdict = verdict_on(All(lambda t, a: True, lambda t, a: Verdict(False, 0.5, "half"), lambda t, a: 1 / 0), "x")
    assert (verdict.passed, verdict.score, verdict.feedback) == (False, 0.5, "half")
    assert [check.passed for check in verdict.checks] == [True, False]


def test_all_passes_when_each_does():
    assert verdict_on(All(Exact("x"), AtLeast(0.5, lambda t, a: 0.5)), "x").score == 0.75


def test_at_least_names_the_score_and_keeps_an_evaluators_feedback():
    assert verdict_on(AtLeast(0.85, lambda t, a: 0.6), "x").feedback == "Wanted a score of at least 0.85, found 0.6."
    assert verdict_on(AtLeast(0.5, Exact("Ada Lovelace")), "Ada Byron").passed
    assert "Ada Byron" in verdict_on(AtLeast(0.6, Exact("Ada Lovelace")), "Ada Byron").feedback


@pytest.mark.parametrize("score", [85, float("nan"), None, "0.9"])
def test_a_score_off_the_scale_is_an_error(score):
    with pytest.raises(InputError, match="from 0 to 1"):
        verdict_on(AtLeast(0.85, lambda t, a: score), "x")
