import pytest
from support import once, steps_of

from reflexion import Budget, Episode, InputError, actors, evaluators
from reflexion.testing import ScriptedModel


class Corridor:
    """Gymnasium's shapes. Two steps east win."""

    closed = 0

    def __init__(self, task):
        self.place = 0

    def reset(self):
        return "at 0", {}

    def step(self, action):
        self.place += action == "east"
        return f"at {self.place}", 0.5 * (action == "east"), self.place == 2, False, {}

    def close(self):
        Corridor.closed += 1


def play(policy, **options):
    return once(actors.Player(policy, Corridor, **options), evaluator=evaluators.Reward())


def test_a_model_plays_until_the_game_is_done():
    model, closed = ScriptedModel(["Thought: Onwards.\nAction: east\nObservation: won", "> `east`."]), Corridor.closed
    result = play(model)
    assert (result.passed, result.output) == (True, Episode(("east", "east"), 1, True, "at 2"))
    assert steps_of(result)[:4] == ["observation: at 0", "thought: Onwards.", "action: east", "observation: at 1"]
    assert (model.prompts[1].endswith("east\n\nObservation:\n```\nat 1\n```"), Corridor.closed) == (True, closed + 1)


def test_a_function_plays_at_no_cost():
    result = play(lambda brief, steps: "east")
    assert (result.passed, result.spent.calls) == (True, 0)


def test_running_out_of_steps_keeps_the_partial_reward():
    verdict = play(lambda brief, steps: "east", steps=1).best.verdict
    assert (verdict.passed, verdict.score) == (False, 0.5)
    assert "unfinished, after 1 action with a reward of 0.5" in verdict.feedback


def test_a_play_that_is_stuck_ends_early():
    assert play(ScriptedModel(lambda request: "west")).output.actions == ("west",) * 3


def test_a_thought_alone_is_followed_up_once():
    assert play(ScriptedModel(["think: hm", "east", "east"])).passed
    assert "no action" in play(ScriptedModel(["think: hm", ""])).best.verdict.feedback


def test_the_budget_ends_a_play():
    result = once(actors.Player(ScriptedModel(["north", "south"]), Corridor), budget=Budget(calls=1))
    assert result.stop_reason == "budget"


def test_mistakes_in_the_set_up_are_named():
    with pytest.raises(InputError, match="lambda task"):
        actors.Player("local", Corridor(None))
    with pytest.raises(InputError, match="Episode of a Player"):
        once(lambda brief: "text", evaluator=evaluators.Reward())
