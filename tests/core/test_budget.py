import threading

import pytest
from support import ADVICE, is_good, numbered

from reflexion import Budget, InputError, Reflexion, Usage, actors, charge, reflectors
from reflexion.testing import ScriptedModel


def loop_on(model, budget, critic=None):
    return Reflexion(actors.Prompt(model), is_good, reflectors.Critic(critic or model), budget=budget, attempts=9)


@pytest.mark.parametrize("budget", [Budget(calls=2), Budget(tokens=30), Budget(money=30e-6)])
def test_one_budget_covers_all_roles(budget):
    result = loop_on(ScriptedModel(["bad", ADVICE, "good"], price=(1, 1)), budget).run_sync("t")
    assert (result.output, result.stop_reason, list(result.usage)) == ("bad", "budget", ["actor", "reflector"])
    assert result.spent.cost == pytest.approx(result.spent.tokens / 1e6)


def test_the_answer_that_used_up_the_budget_is_still_checked():
    assert loop_on(ScriptedModel("good"), Budget(tokens=1)).run_sync("t").stop_reason == "passed"


def test_a_budget_that_ends_in_attempt_2_gives_back_attempt_1():
    def agent(brief):
        for _ in range(1 if brief.attempt == 1 else 1000):
            charge(Usage(40))
        return "bad"

    result = Reflexion(agent, is_good, numbered, budget=Budget(tokens=100)).run_sync("t")
    assert (result.output, len(result.trials), result.stop_reason, result.spent.tokens) == ("bad", 1, "budget", 160)


def test_seconds_interrupt_an_actor_that_hangs():
    release = threading.Event()
    loop = Reflexion(lambda b: b.attempt == 1 or release.wait(), is_good, numbered, budget=Budget(seconds=1))
    result = loop.run_sync("t")
    release.set()
    assert (len(result.trials), result.stop_reason, result.detail) == (1, "budget", "the limit was 1 s")


def test_a_money_cap_on_an_unpriced_critic_is_refused_before_any_call():
    actor = ScriptedModel("bad", price=(1, 1))
    with pytest.raises(InputError, match="a money cap needs a price"):
        loop_on(actor, Budget(money=1), critic=ScriptedModel(ADVICE)).run_sync("t")
    assert actor.requests == []


def test_a_money_cap_refuses_a_charge_without_a_cost():
    with pytest.raises(InputError, match="cost="):
        Reflexion(lambda b: charge(Usage(5)), is_good, numbered, budget=Budget(money=1)).run_sync("t")


def test_a_run_inside_an_actor_spends_the_outer_budget():
    model = ScriptedModel(lambda request: f"bad {len(model.requests)}")
    inner = Reflexion(actors.Prompt(model), is_good, numbered, attempts=9)
    outer = Reflexion(lambda brief: inner.run_sync("t").output, is_good, numbered, budget=Budget(calls=4))
    result = outer.run_sync("t")
    assert (result.stop_reason, result.usage["actor"].calls, len(model.requests)) == ("budget", 4, 4)


@pytest.mark.parametrize("cap", [0, -1, float("nan"), "10"])
def test_a_cap_must_be_a_positive_number(cap):
    with pytest.raises(InputError, match="above 0"):
        Budget(tokens=cap)
