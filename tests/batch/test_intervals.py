import runpy

import pytest
from support import ROOT

from reflexion import Usage
from reflexion.compare.arm_runs import ArmRun
from reflexion.compare.difference import at_equal_spend

simulation = runpy.run_path(str(ROOT / "benchmarks/simulated_arms.py"))


def course(solved, *tokens):
    return ArmRun((False,) * (len(tokens) - 1) + (solved,), tuple(map(Usage, tokens)))


def test_the_dearer_arm_is_read_off_between_two_attempts():
    arm, retry = [course(True, 100, 250)] * 4, [course(True, 100, 200, 300)] * 4
    ahead, behind = at_equal_spend(arm, retry, "tokens"), at_equal_spend(retry, arm, "tokens")
    assert (ahead.share, ahead.spend, behind.share) == (0.5, 250, -0.5)


def test_arms_that_agree_on_every_task_still_have_an_interval():
    low, high = at_equal_spend([course(True, 100)] * 10, [course(True, 100)] * 10, "tokens").interval()
    assert (low, high) == pytest.approx((-0.183, 0.183), abs=0.001)


@pytest.mark.parametrize(("lift", "dearer"), [(0.3, 3), (0, 3), (0.3, 0.7)])
def test_intervals_cover_the_truth_about_95_times_in_100(lift, dearer):
    assert 0.92 <= simulation["covered"](simulation["Arm"](lift, dearer), 50, 300, seed=7) / 300 <= 0.99


@pytest.mark.parametrize("rivals", [1, 4])
def test_identical_arms_are_seldom_called_different(rivals):
    assert simulation["told_apart"](rivals, 50, 300, seed=7) / 300 <= 0.06
