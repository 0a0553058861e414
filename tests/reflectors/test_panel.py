import asyncio

import pytest
from support import ADVICE, is_good, outputs

from reflexion import Budget, InputError, ModelError, Reflexion, reflectors
from reflexion.testing import ScriptedModel


def reflect(panel, **options):
    return Reflexion(outputs("bad", "good"), is_good, panel, **options).run_sync("t")


def view(request):
    role = request.system.split(".")[0].split()[3:4]
    return f"The {role[0]} sees a missing unit. Add metres." if role else f"{ADVICE} One. Two more. Three more."


def test_three_views_are_merged_into_one_short_reflection():
    model, other = ScriptedModel(view), ScriptedModel(view)
    result = reflect(reflectors.Panel(model, models={"skeptic": other}))
    assert (result.reflections, result.usage["reflector"].calls) == ([f"{ADVICE} One."], 4)
    assert "You are the skeptic" in other.prompts[0]
    assert all(f"{name}: The {name} sees" in model.prompts[-1] for name in ("skeptic", "logician", "creative"))


def test_the_members_run_at_once_and_any_reflector_can_be_one():
    barrier = asyncio.Barrier(2)

    def member(advice):
        async def reflector(trials):
            await asyncio.wait_for(barrier.wait(), 30)
            return advice

        return reflector

    useless = ScriptedModel(["Be careful.", ""])
    panel = reflectors.Panel(useless, {"a": member("Use metres. Always."), "b": member("Round down.")})
    assert reflect(panel).reflections == ["Use metres. Round down."]


def test_a_failed_member_costs_a_warning_and_one_view_needs_no_merging():
    members = {"lawyer": "Look for promises.", "other": lambda trials: ADVICE}
    result = reflect(reflectors.Panel(ScriptedModel([ModelError("down")]), members))
    assert (result.reflections, result.warnings) == (
        [ADVICE],
        ("the panel's lawyer failed (down), so its view is missing",),
    )


def test_without_any_view_the_feedback_stands_in():
    assert reflect(reflectors.Panel(ScriptedModel(lambda request: "Be careful."))).reflections == ["bad is not good"]


def test_the_budget_ends_the_run_from_within_the_panel():
    assert reflect(reflectors.Panel(ScriptedModel(view)), budget=Budget(calls=1)).stop_reason == "budget"


def test_a_misspelt_member_is_named():
    with pytest.raises(InputError, match='did you mean "skeptic"'):
        reflectors.Panel(ScriptedModel([]), models={"sceptic": "local"})
