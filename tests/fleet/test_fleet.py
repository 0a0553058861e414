import asyncio
import json
import random
import re
import signal
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest
import temporal
from support import completion, eventually, free_port, refusal
from temporalio.client import Client

from reflexion import Brief, Budget, Task, Usage, events
from reflexion.batch.work_items import WorkItem
from reflexion.fleet import caps, rows, saving
from reflexion.fleet.batch_store import BatchStore
from reflexion.fleet.plan import PackedJob
from reflexion.fleet.step import StepRunner
from reflexion.fleet.workflows import Step
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store

CHECK = 'grep -q EUR || { echo "prices must name their currency, as EUR"; exit 1; }'
CHECKED = ("--check", CHECK, "--reflect", "feedback")


def write_tasks(count, text="", **fields):
    """Each has a number that the model can tell it by. Returns their user, who is new."""
    user = uuid.uuid4().hex
    tasks = ({"id": n, "prompt": f"Quote the price of lamp #{n}#{text}", "user": user, **fields} for n in range(count))
    Path("tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in tasks))
    return user


def prompt_of(request):
    return request["messages"][-1]["content"]


def number_in(prompt):
    return int(re.search(r"#(\d+)#", prompt)[1])


def priced(request):
    """Right once it has been told, by the check or by a lesson."""
    prompt = prompt_of(request)
    return f"It is {number_in(prompt)}" + " EUR" * ("currency" in prompt)


class Gate:
    """A model that holds back the requests for which `holds` is true, until it is opened."""

    def __init__(self, holds):
        self._holds, self._open, self.held = holds, threading.Event(), []

    def __call__(self, request):
        if self._holds(prompt_of(request)) and not self._open.is_set():
            self.held.append(request)
            self._open.wait(120)
        return priced(request)

    def open(self):
        self._open.set()


def results(name="out.jsonl"):
    return sorted(map(json.loads, Path(name).read_text().splitlines()), key=lambda line: int(line["id"]))


def query(fleet, statement):
    with psycopg.connect(fleet.store) as connection:
        return connection.execute(statement).fetchall()


def with_temporal(fleet, work):
    async def connected():
        client = await Client.connect(fleet.address)
        ours = [one async for one in client.list_workflows(f"TaskQueue = '{fleet.queue}'")]
        return await work([client.get_workflow_handle(one.id, run_id=one.run_id) for one in ours])

    return asyncio.run(connected())


def test_a_batch_gives_the_results_of_a_local_one_and_keeps_runs_and_lessons(fleet, server, cli):
    server.script, user = [priced], write_tasks(6, text=" of ada@example.com")
    options = (*server.options, *CHECKED, "--concurrency", 1)
    status, _, said = fleet.run("batch", *options, "--out", "out.jsonl")
    assert status == 0, said
    assert cli("batch", "tasks.jsonl", "--job", "job.toml", *options, "--out", "local.jsonl").returncode == 0

    def essence(line):
        return (
            line["output"],
            len(line["trials"]),
            line["usage"],
            line["fingerprint"],
            line["trials"][0]["brief"]["task"],
        )

    assert [*map(essence, results())] == [*map(essence, results("local.jsonl"))]
    assert [len(line["trials"]) for line in results()][:2] == [2, 1]
    runs = Journal(fleet.store).runs(user=user)
    assert {run.run_id for run in runs} == {line["run_id"] for line in results()}
    assert all(run.passed and "[email]" in run.task for run in runs)
    assert "currency" in Lessons(fleet.store).list(user)[0].text
    for table in ("orders", "checkpoint_events"):
        assert not query(fleet, f"SELECT 1 FROM reflexion_{table} WHERE scope = '{user}'")


def test_histories_stay_short_and_hold_no_task_key_or_password(fleet, server):
    server.script = ["ok"]
    write_tasks(40, text=" large-task" * 1000)
    status, printed, said = fleet.run("batch", *server.options, "--expect", "ok", "--no-memory", "--concurrency", 2)
    assert (status, len(printed.splitlines())) == (0, 40), said
    assert server.headers[0]["Authorization"] == f"Bearer {fleet.secrets[1]}"

    async def histories(handles):
        return [(await handle.fetch_history()).events for handle in handles]

    found = with_temporal(fleet, histories)
    everything = b"".join(event.SerializeToString() for history in found for event in history)
    assert any(history[-1].HasField("workflow_execution_continued_as_new_event_attributes") for history in found)
    assert b"reflexion.step" in everything
    assert not [secret for secret in (*fleet.secrets, "large-task", server.url) if secret.encode() in everything]


def test_the_jobs_files_travel_and_a_script_that_differs_is_refused(fleet, server):
    server.script = ["def double(n):\n    return 2 * n"]
    write_tasks(1)
    Path("data").mkdir()
    Path("data/four.txt").write_text("4")
    Path("test_it.py").write_text("def test_it(two):\n    assert double(two) == int(open('data/four.txt').read())")
    Path("conftest.py").write_text("import pytest\n\n@pytest.fixture\ndef two():\n    return 2")
    Path("actor.txt").write_text("Own wording. {task}")
    Path("check.sh").write_text("true")
    settings = 'tests = "test_it.py"\ntest_files = "data"\ncheck = "sh check.sh"\nmemory = false\n'
    Path("job.toml").write_text(settings + '[prompts]\nactor = "actor.txt"')
    later = type(fleet)(fleet.address, fleet.store, uuid.uuid4().hex)

    for script, expected in (("false", 2), ("true", 0)):
        Path("check.sh").write_text("true")
        with later.client("batch", *server.options) as client:
            eventually(lambda: with_temporal(later, lambda handles: _any_running(handles)))
            Path("check.sh").write_text(script)
            for name in ("test_it.py", "conftest.py", "actor.txt", "data/four.txt") if not expected else ():
                Path(name).unlink()
            with later.worker():
                assert client.wait() == expected, client.stderr
            assert ("the job's check differs from the client's" in client.stderr) == bool(expected)
    assert server.prompts == ["Own wording. Quote the price of lamp #0#"]


async def _any_running(handles):
    return any([(await handle.describe()).close_time is None for handle in handles])


def test_a_killed_worker_and_a_database_crash_cost_only_the_calls_under_way(new_fleet, server, postgres_server):
    fleet, gate = new_fleet(), Gate(lambda prompt: "currency" in prompt)
    server.script = [gate]
    write_tasks(3)
    with fleet.worker() as first, fleet.client("batch", *server.options, *CHECKED, "--out", "out.jsonl") as client:
        eventually(lambda: len(gate.held) == 3)
        first.kill()
        with fleet.worker():
            eventually(lambda: len(gate.held) == 6)
            postgres_server.crash()
            gate.open()
            time.sleep(1)
            postgres_server.start()
            assert client.wait() == 0, client.stderr

    to_the_actor = [prompt for prompt in server.prompts if "The accepted answer" not in prompt]
    assert len(server.prompts) - len(to_the_actor) == 1, "the writer is asked once for all three"
    asked = Counter((number_in(prompt), "currency" in prompt) for prompt in to_the_actor)
    assert asked == {(number, again): 1 + again for number in range(3) for again in (False, True)}
    assert [(line["usage"]["actor"]["calls"], line["warnings"]) for line in results()] == [(2, [])] * 3
    kinds = "started briefed charged acted judged reflected briefed charged acted judged"
    for line in results():
        history = Journal(fleet.store).events(line["run_id"])
        assert " ".join(type(event).__name__.lower() for event in history).startswith(kinds)
    learners = sum(bool(line["learned"]) for line in results())
    assert [lesson.count for lesson in Lessons(fleet.store).list(everyone=True)] == [learners]


def test_workers_and_client_killed_at_random_lose_and_double_nothing(new_fleet, server):
    fleet, chance = new_fleet(), random.Random(8)
    server.script = [lambda request: time.sleep(0.1) or priced(request)]
    user, options = write_tasks(60), (*server.options, *CHECKED, "--out", "out.jsonl", "--concurrency", 4)
    with ExitStack() as stack:
        starts = {"worker": fleet.worker, "client": lambda: fleet.client("batch", *options)}
        running = {name: stack.enter_context(start()) for name, start in starts.items()}
        for name in ("worker", "client", "worker"):
            calls = min(len(server.requests) + chance.randint(5, 12), 55)
            eventually(lambda calls=calls: len(server.requests) >= calls)
            time.sleep(chance.uniform(0, 0.2))
            running[name].kill()
            running[name] = stack.enter_context(starts[name]())
        assert running["client"].wait() == 0, running["client"].stderr

    lines = results()
    assert [line["output"] for line in lines] == [f"It is {number} EUR" for number in range(60)]
    runs = Journal(fleet.store).runs(limit=None)
    assert sorted(run.run_id for run in runs) == sorted(line["run_id"] for line in lines)
    assert len(server.requests) - sum(len(line["trials"]) for line in lines) <= 2 * 4
    (lesson,) = Lessons(fleet.store).list(user)
    assert lesson.count == sum(bool(line["learned"]) for line in lines)
    assert lesson.recalls == len(Lessons(fleet.store).outcomes(lesson.id))


def test_the_work_goes_on_without_its_client_which_attaches_again(fleet, server):
    server.script = [gate := Gate(lambda prompt: number_in(prompt) >= 2)]
    user = write_tasks(6)
    options = (*server.options, *CHECKED, "--no-memory", "--out", "out.jsonl", "--concurrency", 2)
    with fleet.client("batch", *options):
        eventually(lambda: Path("out.jsonl").exists() and Path("out.jsonl").read_text().count("\n") == 2)
    gate.open()
    eventually(lambda: sum(run.passed for run in Journal(fleet.store).runs(user=user)) == 6)

    status, _, said = fleet.run("batch", *options)
    assert (status, len(results()), len(server.requests)) == (0, 6, 12), said
    assert "Resuming: 2 of 6" in said


def test_a_batch_outlasts_a_temporal_that_is_killed_and_comes_back_empty(new_fleet, server):
    server.script = [gate := Gate(lambda prompt: number_in(prompt) >= 2)]
    user, port = write_tasks(6), free_port()
    options = (*server.options, *CHECKED, "--no-memory", "--out", "out.jsonl", "--concurrency", 2)
    with ExitStack() as stack:
        with temporal.server(temporal.program(), port=port) as address:
            fleet = replace(new_fleet(), address=address)
            stack.enter_context(fleet.worker())
            client = stack.enter_context(fleet.client("batch", *options))
            eventually(lambda: len(gate.held) == 2)
        eventually(lambda: "does not answer" in client.stderr)
        with temporal.server(temporal.program(), port=port):
            gate.open()
            assert client.wait() == 0, client.stderr
    assert [line["passed"] for line in results()] == [True] * 6
    assert len(Journal(fleet.store).runs(user=user)) == 6
    assert len(server.requests) <= 12 + len(gate.held)


@pytest.mark.parametrize("where", ["at the client", "in Temporal"])
def test_a_cancelled_batch_stops_and_later_goes_on_from_its_attempts(fleet, server, where):
    server.script = [gate := Gate(lambda prompt: "currency" in prompt)]
    user = write_tasks(3)
    options = (*server.options, *CHECKED, "--no-memory", "--out", "out.jsonl", "--concurrency", 2)

    async def cancel(handles):
        await next(handle for handle in handles if handle.id.count("-") == 2).cancel()

    with fleet.client("batch", *options) as client:
        eventually(lambda: len(gate.held) == 2)
        client.send_signal(signal.SIGINT) if where == "at the client" else with_temporal(fleet, cancel)
        assert client.wait() == (130 if where == "at the client" else 1), client.stderr
    eventually(lambda: [run.status for run in Journal(fleet.store).runs(user=user)] == ["stopped"] * 2)
    gate.open()

    assert fleet.run("batch", *options)[0] == 0
    assert sorted(number_in(prompt) for prompt in server.prompts if "currency" not in prompt) == [0, 1, 2]
    assert len(Journal(fleet.store).runs(user=user)) == 3


def test_budget_and_rate_hold_across_workers_and_a_higher_cap_goes_on(fleet, server):
    times = []
    server.script = [lambda request: times.append(time.monotonic()) or priced(request)]
    write_tasks(8)
    options = (*server.options, *CHECKED, "--no-memory", "--out", "out.jsonl", "--concurrency", 8, "--json")
    with fleet.worker() as second:
        second.ready()
        status, _, said = fleet.run("batch", *options, "--total-calls", 7, "--rate", 200)
        second.send_signal(signal.SIGTERM)
        assert second.wait() == 0
    assert (status, "of 7 model calls are made in all" in said) == (1, True), said
    assert 7 <= len(server.requests) < 16
    assert times[-1] - times[0] > 0.3 * (len(times) - 1) / 2

    status, printed, _ = fleet.run("batch", *options)
    assert (status, len(server.requests), json.loads(printed)["spent"]["calls"]) == (0, 16, 16)
    assert [(line["usage"]["actor"]["calls"], line["spent_before"]) for line in results()] == [(2, None)] * 8


def test_a_dead_key_ends_the_batch_and_its_attempts_are_kept(fleet, server):
    server.script = [priced, refusal(401, "no such key")]
    write_tasks(3)
    options = (*server.options, *CHECKED, "--no-memory", "--out", "out.jsonl", "--concurrency", 1)
    status, _, said = fleet.run("batch", *options)
    assert (status, "check the API key" in said, len(server.requests)) == (3, True, 2), said

    server.script = [priced]
    assert (fleet.run("batch", *options)[0], len(server.requests)) == (0, 7)


def test_a_comparison_reports_what_a_local_one_does_although_its_client_dies(fleet, server, cli):
    def model(request):
        prompt = prompt_of(request)
        reply = priced(request) if number_in(prompt) % 2 else f"Sample {uuid.uuid4().hex}"
        return completion(
            reply, usage=(20 + 10 * ("currency" in prompt), 10)
        )  # plain retry is cheaper, and so gets a second stage

    server.script, user = [model], write_tasks(4)
    options = (*server.options, "--check", CHECK, "--arms", "feedback,auto+lessons", "--json", "--concurrency", 1)
    with fleet.client("compare", *options):
        eventually(lambda: len(server.requests) > 5)
    status, printed, said = fleet.run("compare", *options)
    assert status == 0, said
    paid = len(server.requests)

    local = json.loads(cli("compare", "tasks.jsonl", "--job", "job.toml", *options).stdout)
    assert json.loads(printed) == local
    assert paid == local["paid"]["calls"]
    assert len(local["arms"][0]["curve"]) > 3
    assert not Lessons(fleet.store).list(user)
    assert not query(fleet, "SELECT 1 FROM pg_namespace WHERE nspname LIKE 'reflexion%'")


def test_a_task_that_has_killed_five_workers_ends_in_an_error_and_a_forgotten_users_tasks_go(new_fleet, server):
    fleet, gate = new_fleet(), Gate(lambda prompt: number_in(prompt) == 0)
    server.script = [lambda request: gate(request) and "ok"]
    write_tasks(2)
    Path("job.toml").write_text("retries = 0\nmemory = false\n[batch]\ntakeover = 2")
    with Path("tasks.jsonl").open("a") as file:
        file.write('{"id": 2, "prompt": "Say ok.", "user": "leaver"}')
    with fleet.client("batch", *server.options, "--expect", "ok", "--concurrency", 1, "--out", "out.jsonl") as client:
        eventually(lambda: with_temporal(fleet, _any_running))
        Lessons(fleet.store, embedder=None).forget("leaver")
        for deaths in range(1, 6):
            with fleet.worker() as worker:
                eventually(lambda deaths=deaths: len(gate.held) == deaths)
                worker.kill()
        gate.open()
        with fleet.worker():
            assert client.wait() == 3, client.stderr
    assert [line["stop_reason"] for line in results()] == ["error", "passed"]
    assert "its worker died 5 times" in results()[0]["detail"]
    assert [*map(number_in, server.prompts)] == [0] * 5 + [1]


def test_a_batch_that_its_workers_cannot_find_says_so_and_expires(fleet, new_fleet, server, cli):
    astray = type(fleet)(fleet.address, new_fleet().store, fleet.queue)
    write_tasks(1)
    status, _, said = astray.run("batch", *server.options, "--expect", "ok")
    assert (status, "give all workers on a queue the same --store" in said, server.requests) == (3, True, []), said

    steps = StepRunner(astray.store)
    for days, left in ((6, 1), (2, 0)):
        query(astray, f"UPDATE reflexion_batches SET expires_at = expires_at - {days} * 86400 RETURNING id")
        steps.tidy()
        assert query(astray, "SELECT count(*) FROM reflexion_orders") == [(left,)]

    refused = cli("worker", "--temporal", fleet.address, "--store", "store.db")
    assert (refused.returncode, "add --store postgresql://" in refused.stderr) == (2, True)


def test_a_worker_that_was_taken_for_dead_writes_nothing_more(new_fleet):
    store, step, task = Store(new_fleet().store), Step("batch", 1, 0, 15), Task("Say ok.", id="1")
    client = BatchStore(store, step.batch)
    client.attach(PackedJob({}, {}, "", []), Budget(), None, Usage(calls=0))
    client.submit(step.stage, [WorkItem(task)])
    assert client.number_the_unfinished(step.stage) == 1
    pool = caps.SharedPool(store, rows.find_batch(store, step.batch))
    frozen = saving.open_item(store, pool, step)
    frozen(events.Started(task, run_id="run"))

    successor = saving.open_item(store, pool, step)
    for event in (events.Briefed(Brief(task), run_id="run"), events.Charged("actor", Usage(5), run_id="run")):
        frozen(event), successor(event)
    successor(events.Acted("ok", run_id="run"))
    with pytest.raises(saving.Unsaved):
        frozen(events.Acted("late", run_id="run"))

    assert [event.output for event in Journal(store).events("run") if isinstance(event, events.Acted)] == ["ok"]
    assert (client.status(step.stage).spent.tokens, client.status(step.stage).running) == (5, True)


def test_a_slow_task_holds_up_no_other(fleet, server):
    server.script = [gate := Gate(lambda prompt: number_in(prompt) == 0)]
    write_tasks(6)
    options = (*server.options, *CHECKED, "--no-memory", "--out", "out.jsonl", "--concurrency", 2)
    with fleet.client("batch", *options) as client:
        eventually(lambda: Path("out.jsonl").exists() and Path("out.jsonl").read_text().count("\n") == 5)
        gate.open()
        assert client.wait() == 0, client.stderr


def test_more_tasks_at_once_than_one_workflow_holds_are_each_run_once(new_fleet, server):
    fleet = new_fleet()
    server.script = [gate := Gate(lambda prompt: True)]
    write_tasks(45)
    options = (*server.options, "--check", "true", "--no-memory", "--out", "out.jsonl", "--concurrency", 20)
    with fleet.worker("--concurrency", 32), fleet.client("batch", *options) as client:
        eventually(lambda: len(gate.held) == 20)
        gate.open()
        assert client.wait() == 0, client.stderr
    assert sorted(map(number_in, server.prompts)) == list(range(45))
    assert len(gate.held) == 20
