import asyncio
import itertools
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from support import ADVICE, is_good, outputs

from reflexion import Attempt, Brief, Budget, ModelError, Reflexion, Task, Trial, Usage, Verdict, charge, reflectors
from reflexion.batch import Compare
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.reflectors.auto.stored import StoredHistory
from reflexion.store import Store
from reflexion.testing import ScriptedModel


def critic():
    numbers = itertools.count()
    return ScriptedModel(lambda request: f"{ADVICE} See line {next(numbers)}.")


def moves(result):
    return [trial.reflection.why.partition(":")[0] for trial in result.trials if trial.reflection]


def run(*verdicts, model=True, texts=None):
    """A run whose attempts get these verdicts, and then pass. Text is the feedback of a failure."""
    given = iter([*(one if isinstance(one, Verdict) else Verdict(False, feedback=one) for one in verdicts), True])
    actor = outputs(*(texts or (f"answer {number}" for number in range(9))))
    auto = reflectors.Auto(critic() if model else None)
    return Reflexion(actor, lambda task, attempt: next(given), auto, attempts=9, stop=()).run_sync("Add.")


class World:
    """A model whose first attempt fails, and whose next one passes with the chance that the move has here."""

    def __init__(self, seed=0, store=None, **chances):
        self.chances, self.random, self.auto = chances, random.Random(seed), reflectors.Auto(critic(), store=store)
        self.move = None

    async def act(self, brief):
        charge(Usage(100 if self.move in (None, "retry") else 150))
        return f"{'good' if self.random.random() < self.chances.get(self.move, 0) else 'bad'} {brief.attempt}"

    async def check(self, task, attempt):
        return Verdict(attempt.text.startswith("good"), feedback="The sum is wrong.")

    def hear(self, event):
        if reflection := getattr(event, "reflection", None):
            self.move = reflection.why.partition(":")[0]
        elif hasattr(event, "stop_reason"):
            self.move = None

    def run(self, count, task="Add.", attempts=2):
        loop = Reflexion(self.act, self.check, self.auto, attempts=attempts, sinks=[self.hear])

        async def all_of_them():
            return [await loop.run(task) for _ in range(count)]

        return asyncio.run(all_of_them())


def shares(results):
    return Counter((moves(result) or [result.stop_reason])[0] for result in results)


def test_it_starts_with_the_feedback_and_pays_no_critic():
    result = run("The sum is wrong.")
    assert (result.trials[0].reflection.why, result.usage) == ("feedback: the check says what is wrong", {})
    assert (result.trials[1].brief.last_output, result.trials[1].brief.feedback) == ("answer 0", "The sum is wrong.")


def test_without_feedback_it_starts_with_a_fresh_sample():
    result = run("")
    assert (moves(result), result.reflections, str(result.trials[1].brief)) == (["retry"], [], "Add.")


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["It is wrong."] * 5, "feedback critic panel retry feedback"),
        ([""] * 4, "retry critic panel retry"),
        (["f(2) gave 3", "f(2) gave 5"], "feedback critic"),
        (["No date.\nNo name.", "No name."], "feedback feedback"),
        (["No date.", "No name.", "No date."], "feedback feedback critic"),
        (["No date.", "No name.\nNo town."], "feedback critic"),
        (
            [Verdict(False, 0.2, "Low."), Verdict(False, 0.2, "Low."), Verdict(False, 0.6, "Low.")],
            "feedback critic critic",
        ),
        ([Verdict(False, 0.6, "No date."), Verdict(False, 0.2, "No name.")], "feedback critic"),
    ],
)
def test_it_escalates_when_there_is_no_progress(verdicts, expected):
    assert moves(run(*verdicts)) == expected.split()


def test_a_repeated_output_is_no_progress_whatever_the_check_says():
    result = run("No date.", "No name.", texts=["same", "same", "other"])
    assert result.trials[1].reflection.why == "critic: the output repeated"


def test_without_a_model_it_has_the_two_free_moves():
    assert moves(run(*["It is wrong."] * 3, model=False)) == ["feedback", "retry", "feedback"]


def test_it_can_be_called_outside_a_run():
    trial = Trial(Brief(Task("Add.")), Attempt("3"), Verdict(False, feedback="It is wrong."))
    assert asyncio.run(reflectors.Auto()([trial])).text == "It is wrong."


@pytest.mark.parametrize(
    ("chances", "best"),
    [
        ({"retry": 0.5, "feedback": 0.3, "critic": 0.55, "panel": 0.6}, "retry"),
        ({"retry": 0.05, "feedback": 0.6, "critic": 0.65, "panel": 0.7}, "feedback"),
        ({"critic": 0.7, "panel": 0.75}, "critic"),
        ({"panel": 0.9}, "panel"),
    ],
)
def test_it_settles_on_the_move_that_solves_most_per_token(chances, best):
    assert shares(World(**chances).run(120)[-40:])[best] >= 30


@pytest.mark.parametrize("copies", [True, False])
def test_an_actor_that_copies_what_it_should_revise_gets_the_feedback_without_its_last_output(copies, shared_location):
    def actor(brief):
        if brief.last_output is not None and copies:
            return brief.last_output
        return "good" if "The sum is wrong." in str(brief) else "bad"

    def check(task, attempt):
        return Verdict(attempt.output == "good", feedback="The sum is wrong.")

    loops = [Reflexion(actor, check, reflectors.Auto(store=shared_location), attempts=2) for _ in range(4)]
    results = [loop.run_sync("Add.") for loop in loops]
    assert [result.passed for result in results] == [not copies, not copies, True, True]
    assert results[-1].trials[0].reflection.revise is not copies


def test_it_notices_that_another_move_has_become_the_best():
    world = World(feedback=0.8)
    world.run(60)
    world.chances = {"retry": 0.8}
    assert shares(world.run(250)[-40:])["retry"] >= 30


def test_it_gives_up_where_nothing_works_and_comes_back_when_something_does():
    world = World()
    results = world.run(90)
    assert "gave_up" not in shares(results[:40])
    assert shares(results[:45]).keys() >= {"retry", "feedback", "critic", "panel"}
    assert shares(results[-40:])["gave_up"] == 32
    given_up = next(result for result in results if result.stop_reason == "gave_up")
    assert (given_up.output, given_up.detail) == ("bad 1", "here the last 40 moves solved nothing")
    world.chances = dict.fromkeys(("retry", "feedback", "critic", "panel"), 1)
    assert all(result.passed for result in world.run(20)[5:])


def test_it_never_gives_up_on_runs_that_pass_without_visible_progress():
    def check(task, attempt):
        return Verdict(attempt.output == 3, feedback=f"KeyError: '{attempt.output}'")

    loop = Reflexion(lambda brief: brief.attempt, check, reflectors.Auto())
    assert all(loop.run_sync("Add.").passed for _ in range(60))


def test_a_critic_that_fails_leaves_the_feedback_and_the_ladder_goes_on():
    auto = reflectors.Auto(ScriptedModel(lambda request: ModelError("down")))
    result = Reflexion(outputs(*"abcd"), lambda *_: Verdict(False, feedback="Wrong."), auto, attempts=4, stop=())
    result = result.run_sync("Add.")
    assert (moves(result), result.reflections) == (["feedback", "critic", "panel"], ["Wrong."] * 3)


def test_a_move_that_uses_up_the_budget_is_on_record():
    store = Store(":memory:")
    auto = reflectors.Auto(critic(), store=store)
    loop = Reflexion(outputs(*"abc"), lambda *_: False, auto, budget=Budget(calls=1))
    assert loop.run_sync("Add.").stop_reason == "budget"
    assert {one.move for _, outcomes in StoredHistory(store).everything() for one in outcomes} == {"retry", "critic"}


def test_long_feedback_is_no_dearer_for_an_agent_that_reports_no_usage():
    draw = random.Random(0).random

    def agent(brief):
        return "good" if brief.attempt > 1 and draw() < (0.9 if brief.feedback else 0.15) else "bad"

    def check(task, attempt):
        return Verdict(attempt.output == "good", feedback="A long log. " * 130)

    loop = Reflexion(agent, check, reflectors.Auto(), attempts=2)
    assert shares([loop.run_sync("Add.") for _ in range(40)])["feedback"] >= 35


def test_each_kind_of_task_has_its_own_history():
    world = World(retry=0.9)
    assert moves(world.run(30, Task("Add.", tags="sums"))[-1]) == ["retry"]
    assert moves(world.run(1, Task("Add.", tags="poems"))[0]) == ["feedback"]


def test_a_store_carries_what_was_learned_to_the_next_process(shared_location, cli):
    World(store=shared_location, retry=1).run(10)
    (result,) = World(store=shared_location, retry=1).run(1)
    assert result.trials[0].reflection.why == (
        "retry: here it solved 4 of 4, at 100 tokens each, and feedback solved none of 6"
    )
    common = {"model": "your agent, critic scripted", "kind": "text", "stage": "first failure"}
    assert json.loads(cli("stats", "--store", shared_location, "--json").stdout)["moves"] == [
        common | {"move": "retry", "tries": 5, "solved": 5, "tokens": 500},
        common | {"move": "feedback", "tries": 6, "solved": 0, "tokens": 900},
    ]


def test_a_move_that_made_progress_shares_in_the_pass(cli):
    for feedback in (["No date.\nNo name.", "No name."], ["No date.", "No date."]):
        given = iter([*(Verdict(False, feedback=text) for text in feedback), True])
        auto = reflectors.Auto(store="store.db")
        Reflexion(outputs("a", "b", "c"), lambda task, attempt, given=given: next(given), auto).run_sync("Add.")
    rows = json.loads(cli("stats", "--store", "store.db", "--json").stdout)["moves"]
    assert [(row["stage"], row["move"], row["solved"], row["tries"]) for row in rows] == [
        ("first failure", "feedback", 1, 2),
        ("progress", "feedback", 1, 1),
        ("no progress", "retry", 1, 1),
    ]
    assert all(row["tokens"] for row in rows)


def test_the_history_is_redacted_and_is_forgotten_with_its_user():
    store = Store("store.db")
    World(store=store).run(1, Task("Add.", user="ada", tags=["ada@example.com", "quokka"]))
    store.scrub()
    assert [word in Path("store.db").read_bytes() for word in (b"quokka", b"ada@example")] == [True, False]
    Lessons(store, embedder="none").forget("ada")
    assert b"quokka" not in Path("store.db").read_bytes()


def test_an_encrypted_store_hides_the_kinds_of_task(monkeypatch, cli):
    monkeypatch.setenv("REFLEXION_KEY", "a long passphrase")
    World(store=(store := Store("store.db"))).run(1, Task("Add.", tags="quokka"))
    store.scrub()
    assert b"quokka" not in Path("store.db").read_bytes()
    assert "tags quokka" in cli("stats", "--store", "store.db").stdout


def test_a_broken_store_costs_a_warning_and_not_the_move():
    world = World(store=(store := Store("store.db")), feedback=1)
    with store.writing() as connection:
        connection.exec_driver_sql("DROP TABLE reflexion_moves")
    (result,) = world.run(1)
    assert (result.passed, moves(result), len(result.warnings)) == (True, ["feedback"], 2)


def test_the_journal_says_why():
    journal = Journal(":memory:")
    result = Reflexion(outputs("bad", "good"), is_good, reflectors.Auto(), sinks=[journal]).run_sync("Add.")
    assert journal.result(result.run_id).trials[0].reflection.why == result.trials[0].reflection.why != ""


def test_a_comparison_leaves_the_history_alone(cli):
    def actor(brief):
        return "good" if brief.attempt > 1 else "bad"

    loop = Reflexion(actor, is_good, reflectors.Auto(store="store.db"))
    report = Compare(loop, "auto,own").run_sync(["a", "b"])
    assert [arm["solved"] for arm in report.to_dict()["arms"]] == [2, 2, 2]
    assert json.loads(cli("stats", "--store", "store.db", "--json").stdout)["moves"] == []


@pytest.mark.parametrize("store", [None, ":memory:"])
def test_one_users_failures_do_not_make_it_give_up_on_anothers_tasks(store):
    world = World(store=store)
    assert "gave_up" in {result.stop_reason for result in world.run(60, Task("Add.", user="bob"))}
    world.chances = {"feedback": 1}
    assert all(result.passed for result in world.run(5, Task("Add.", user="ada")))


def test_after_a_plain_retry_the_check_is_heard():
    world = World(retry=0.5)
    world.run(60)
    world.chances = {}
    result = world.run(1, attempts=3)[0]
    assert (moves(result)[0], str(result.trials[1].brief)) == ("retry", "Add.")
    assert "The sum is wrong." in str(result.trials[2].brief)
