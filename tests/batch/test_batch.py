import asyncio
import gc
import json
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
from support import is_good, refusal

from reflexion import Budget, InputError, ModelError, Reflexion, Task, Verdict, actors, evaluators, reflectors
from reflexion.batch import Batch
from reflexion.batch.results import open_results
from reflexion.core import pool
from reflexion.memory import Lessons
from reflexion.models import Hosted
from reflexion.testing import ScriptedModel

OUT = Path("out.jsonl")


def echoing(model=None, **options):
    """A loop whose model answers with the task's first word."""
    model = model or ScriptedModel(lambda request: request.prompt.split()[0])
    return Reflexion(actors.Prompt(model), is_good, reflectors.Retry(), **{"attempts": 2, **options})


def lines():
    return [json.loads(line) for line in OUT.read_text().splitlines()]


def test_each_result_is_a_line_with_its_id():
    seen = []
    summary = Batch(echoing()).run_sync(["good", Task("bad", id="b")], out=OUT, on_result=seen.append)
    assert (summary.tasks, summary.passed, summary.first_try, summary.failed, summary.spent.calls) == (2, 1, 1, 1, 3)
    assert {line["id"]: (line["passed"], line["output"]) for line in lines()} == {
        "1": (True, "good"),
        "b": (False, "bad"),
    }
    assert {result.task.id for result in seen} == {"1", "b"}
    assert OUT.stat().st_mode & 0o077 == 0


def test_no_more_tasks_run_at_once_than_allowed():
    running, most = 0, 0

    async def actor(brief):
        nonlocal running, most
        most = max(most, running := running + 1)
        await asyncio.sleep(0.01)
        running -= 1
        return "good"

    assert Batch(replace(echoing(), actor=actor), concurrency=3).run_sync(["t"] * 12).passed == 12
    assert most == 3


def test_the_rate_spaces_every_model_call(monkeypatch):
    waits = []

    async def sleep(seconds, real=asyncio.sleep):
        waits.append(round(seconds / 60))
        await real(0)

    monkeypatch.setattr(pool.asyncio, "sleep", sleep)
    Batch(echoing(), concurrency=1, rate=1).run_sync(["bad", "bad"])
    assert max(waits) == 3  # the fourth call


def test_a_rerun_pays_only_for_new_tasks():
    Batch(echoing()).run_sync(["good", "bad"], out=OUT)
    summary = Batch(loop := echoing()).run_sync(["good", "bad", "good too"], out=OUT)
    assert loop.actor.resolved.prompts == ["good too"]
    assert (summary.resumed, summary.passed, summary.failed, summary.spent.calls, len(lines())) == (2, 2, 1, 4, 3)


@pytest.mark.parametrize("lost", [2, 40, -3])
def test_a_line_that_a_kill_cut_off_is_run_again(lost):
    Batch(echoing(), concurrency=1).run_sync(["good", "good too"], out=OUT)
    first, second = OUT.read_bytes().splitlines(keepends=True)
    OUT.write_bytes(first + second[:-lost])
    assert Batch(echoing()).run_sync(["good", "good too"], out=OUT).resumed == 1
    assert [line["id"] for line in lines()] == ["1", "2"]


def test_a_whole_last_line_without_its_line_end_is_kept():
    Batch(echoing()).run_sync(["good"], out=OUT)
    OUT.write_bytes(OUT.read_bytes().rstrip())
    assert Batch(echoing()).run_sync(["good", "bad"], out=OUT).resumed == 1
    assert len(lines()) == 2


@pytest.mark.parametrize("text", ["my notes\n", "my notes", '{"id": 1, "prompt": "x"}\n', '{"id": 1, "prompt": "x"}'])
def test_another_kind_of_file_is_left_alone(text):
    OUT.write_text(text)
    with pytest.raises(InputError, match="line 1: this is no result"):
        Batch(echoing()).run_sync(["good"], out=OUT)
    assert OUT.read_text() == text


def test_two_batches_cannot_share_a_file():
    with open_results(OUT), pytest.raises(InputError, match="another batch"):
        Batch(echoing()).run_sync(["good"], out=OUT)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attempts": 3}, "job's limits"),
        ({"evaluator": evaluators.Exact("good")}, "job's check"),
        ({"reflector": reflectors.Feedback()}, "job's reflector"),
        ({"actor": actors.Prompt(ScriptedModel("x"), instructions="Be brief.")}, "job's actor"),
    ],
)
def test_a_changed_job_is_noticed(change, message):
    Batch(echoing()).run_sync(["good"], out=OUT)
    changed = Batch(replace(echoing(), **change))
    with pytest.raises(InputError, match=message):
        changed.run_sync(["good"], out=OUT)
    assert changed.run_sync(["good"], out=OUT, accept_changes=True).resumed == 1


@pytest.mark.parametrize(
    ("name", "before", "after", "check"),
    [
        ("check.sh", "true", "true # now", lambda: evaluators.Command("sh check.sh")),
        ("check", "#!/bin/sh", "#!/bin/sh\ntrue", lambda: evaluators.Command("sh check >> log")),
        ("schema.json", '{"type": "number"}', '{"type": "string"}', lambda: evaluators.Schema("schema.json")),
        ("test_it.py", "assert f() == 1", "assert f() == 2", lambda: evaluators.Tests("test_it.py")),
    ],
)
def test_a_changed_file_of_the_check_is_noticed(name, before, after, check):
    Path(name).write_text(before)
    Batch(replace(echoing(attempts=1), evaluator=check())).run_sync(["1"], out=OUT)
    assert Batch(replace(echoing(attempts=1), evaluator=check())).run_sync(["1"], out=OUT).resumed == 1
    Path(name).write_text(after)
    with pytest.raises(InputError, match="job's check changed"):
        Batch(replace(echoing(attempts=1), evaluator=check())).run_sync(["1"], out=OUT)


def test_a_changed_task_is_noticed_before_anything_is_paid():
    Batch(echoing()).run_sync([Task("good", id="a")], out=OUT)
    with pytest.raises(InputError, match="task 2: the task changed"):
        Batch(loop := echoing()).run_sync(["new", Task("other", id="a")], out=OUT)
    assert loop.actor.resolved.requests == []


def test_accepting_changes_runs_a_changed_task_again():
    Batch(echoing()).run_sync(["good", "good too"], out=OUT)
    summary = Batch(echoing()).run_sync(["bad", "good too"], out=OUT, accept_changes=True)
    assert (summary.resumed, summary.failed, len(lines())) == (1, 1, 2)


def test_what_a_replaced_line_cost_still_counts():
    def run():
        return Batch(replace(echoing(), evaluator=lambda task, attempt: 1 / 0)).run_sync(["t"], out=OUT)

    assert [run().spent.calls for _ in range(3)] == [1, 2, 3]


def test_a_money_cap_cannot_resume_from_results_without_a_price():
    Batch(echoing()).run_sync(["good"], out=OUT)
    with pytest.raises(InputError, match="have no price"):
        Batch(echoing(ScriptedModel("good", price=(1, 1))), budget=Budget(money=1)).run_sync(["good", "b"], out=OUT)


def test_the_critics_dead_key_ends_the_batch_too(server):
    server.script = [refusal(401, "no")]
    loop = replace(echoing(), reflector=reflectors.Critic(Hosted("m", base_url=server.url)))
    with pytest.raises(ModelError, match="401"):
        Batch(loop, concurrency=1).run_sync(["bad"] * 5, out=OUT)
    assert [(line["done"], line["output"]) for line in lines()] == [(False, "bad")]


def test_a_task_that_a_part_refuses_is_named_before_anything_is_paid():
    Path("t.csv").write_text("prompt,target\na,1\nb,\n")
    with pytest.raises(InputError, match=r"t\.csv, line 3: there is no answer"):
        Batch(loop := replace(echoing(), evaluator=evaluators.Exact())).run_sync("t.csv")
    assert loop.actor.resolved.requests == []


def test_a_fault_of_the_job_is_not_blamed_on_a_task():
    with pytest.raises(InputError, match=r"^a money cap needs a price"):
        Batch(echoing(), budget=Budget(money=1)).run_sync(["good"])


def test_an_error_is_one_tasks_result_and_is_run_again():
    faulty = ScriptedModel(lambda request: ModelError("it broke") if "odd" in request.prompt else "good")
    summary = Batch(echoing(faulty)).run_sync(["a", "odd", "c"], out=OUT)
    assert (summary.tasks, summary.passed, summary.failed, summary.errors) == (3, 2, 0, 1)
    assert [(line["id"], line["detail"]) for line in lines() if not line["done"]] == [("2", "it broke")]
    assert Batch(echoing(ScriptedModel("good"))).run_sync(["a", "odd", "c"], out=OUT).passed == 3
    assert sorted((line["id"], line["passed"]) for line in lines()) == [("1", True), ("2", True), ("3", True)]


@pytest.mark.parametrize("status", [401, 402, 404])
def test_a_dead_key_ends_the_batch(server, status):
    server.script = ["good", refusal(status, "no")]
    with pytest.raises(ModelError, match=str(status)):
        Batch(echoing(Hosted("m", base_url=server.url)), concurrency=1).run_sync(["t"] * 50, out=OUT)
    assert (len(server.requests), lines()[0]["passed"]) == (2, True)


def test_ten_errors_in_a_row_end_the_batch_but_not_twice_at_the_same_place():
    def loop():
        return echoing(ScriptedModel(lambda request: ModelError("no") if "odd" in request.prompt else "good"))

    tasks = ["odd"] * 12 + ["a"]
    with pytest.raises(ModelError, match="10 runs in a row"):
        Batch(loop(), concurrency=1).run_sync(tasks, out=OUT)
    assert Batch(loop(), concurrency=1).run_sync(tasks, out=OUT).passed == 1


def test_the_total_budget_holds_across_reruns_until_it_is_raised():
    def run(calls):
        return Batch(echoing(), concurrency=1, budget=Budget(calls=calls)).run_sync(["bad"] * 3, out=OUT)

    for summary in (run(3), run(3)):
        assert (summary.failed, summary.spent.calls, summary.stopped) == (1, 3, "3 of 3 model calls are made in all")
    assert [line["done"] for line in lines()] == [True, False]
    assert (run(100).failed, [line["done"] for line in lines()]) == (3, [True] * 3)


def test_a_runs_own_budget_ends_that_run_alone():
    summary = Batch(echoing(budget=Budget(calls=1))).run_sync(["bad", "bad", "good"])
    assert (summary.failed, summary.passed, summary.stopped) == (2, 1, "")


def test_early_lessons_help_later_tasks():
    def actor(brief):
        return json.dumps({"country": "FR" if "ISO" in str(brief) else "France"})

    def check(task, attempt):
        return Verdict("FR" in attempt.text, feedback="country: write the ISO code, such as DE")

    loop = Reflexion(actor, check, reflectors.Feedback(), memory=Lessons(":memory:", embedder="none", withhold=False))
    summary = Batch(loop, concurrency=1).run_sync([f"Extract the country from order {n}." for n in range(5)])
    assert (summary.passed, summary.first_try) == (5, 4)


def test_a_generator_is_drawn_as_needed_and_no_result_is_kept():
    drawn, results, held = [], [], []

    def tasks():
        for number in range(200):
            drawn.append(number)
            yield "good"

    def watch(result):
        results.append(weakref.ref(result))
        if len(results) == 100:
            gc.collect()
            held.extend((len(drawn), sum(one() is not None for one in results)))

    assert Batch(echoing(), concurrency=2).run_sync(tasks(), out=OUT, on_result=watch).tasks == 200
    assert held[0] <= 102
    assert held[1] <= 2


def test_two_tasks_cannot_have_one_id():
    with pytest.raises(InputError, match='task 2: the id "1" is that of task 1'):
        Batch(echoing()).run_sync(["a", Task("b", id=1)])
