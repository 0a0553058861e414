import pytest
from support import once, steps_of

from reflexion import AttemptFailed, InputError, Reflexion, Task, Verdict, actors, reflectors
from reflexion.memory import Lessons
from reflexion.testing import ScriptedModel


def maths(brief):
    """Does sums."""
    return f"sum for {brief.task.prompt} of {brief.task.user}"


def test_each_worker_gets_its_part_and_the_steps_say_which():
    model = ScriptedModel(['Action: maths(task="2 + 2")', 'Action: poet("a verse")', "Answer: both done"])
    poet = actors.Prompt(ScriptedModel("Roses."), instructions="You write verse.")
    result = once(actors.Supervisor(model, {"maths": maths, "poet": poet}), Task("t", user="ada"))
    assert steps_of(result) == [
        'delegation: maths(task="2 + 2")',
        "observation: sum for 2 + 2 of ada",
        'delegation: poet(task="a verse")',
        "observation: Roses.",
    ]
    assert (result.output, result.usage["actor"].calls) == ("both done", 4)
    assert "maths(task: string): Does sums.\n- poet(task: string): You write verse." in model.prompts[0]


def test_handing_over_returns_the_workers_output_as_it_is():
    team = {"maths": maths, "data": (lambda brief: {"n": 1}, "Makes records.")}
    model = ScriptedModel(["Either maths or data.", "I choose Data."])
    assert once(actors.Supervisor(model, team, hand_over=True)).output == {"n": 1}


def test_a_workers_failure_is_an_observation_and_its_error_is_an_error():
    def worker(brief):
        raise AttemptFailed("too hard") if brief.task.prompt == "hard" else ConnectionError("down")

    model = ScriptedModel(['Action: w("hard")', 'Action: w("other")'])
    with pytest.raises(ConnectionError):
        once(actors.Supervisor(model, {"w": worker}))
    assert "Error: too hard" in model.prompts[1]


def test_the_critic_and_the_lesson_know_the_routing():
    model = ScriptedModel(["first", "Worker first was unfit. Choose second.", "second"])
    team = actors.Supervisor(model, {"first": lambda brief: "no", "second": lambda brief: "yes"}, hand_over=True)

    def check(task, attempt):
        return Verdict(attempt.output == "yes", feedback="It must agree.")

    result = Reflexion(team, check, reflectors.Critic(model), memory=Lessons(":memory:", embedder="none")).run_sync(
        "Refund bo@example.com."
    )
    assert "delegation: first()" in model.prompts[1]
    assert [lesson.text for lesson in result.learned] == ["Use second, not first, for a task like this one."]


@pytest.mark.parametrize("workers", [{}, [maths], {"two words": maths}, {"a": "text"}])
def test_a_wrong_team_is_refused(workers):
    with pytest.raises(InputError):
        actors.Supervisor(ScriptedModel([]), workers)


@pytest.mark.parametrize("takes", [(), ("tools",)])
def test_in_handing_over_the_routers_own_words_are_never_the_answer(takes):
    model = ScriptedModel(["This is not a maths matter.", "Answer: 5", "Use data, not maths."], takes=takes)
    assert (
        once(actors.Supervisor(model, {"maths": maths, "data": lambda brief: "rows"}, hand_over=True)).output == "rows"
    )
