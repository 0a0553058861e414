import asyncio
import sqlite3
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from reflexion import Budget, Halt, Reflexion, Usage, actors, charge, events, models, record, reflectors
from reflexion.background import Background
from reflexion.core import threads
from reflexion.journal import Journal


def loop_of(actor, *sinks):
    return Reflexion(actor, lambda task, attempt: True, reflectors.Retry(), sinks=sinks)


async def stepping(brief):
    for number in range(20):
        record(str(number))
    return "ok"


@pytest.mark.parametrize("queued", [False, True])
def test_a_locked_store_holds_up_its_run_but_not_the_callers_loop(queued):
    journal = Journal("s.db")

    async def main(other):
        locked = asyncio.Event()

        async def locking(brief):
            other.execute("BEGIN IMMEDIATE")
            locked.set()
            return await stepping(brief)

        loop = loop_of(locking, journal)
        running = asyncio.create_task((Background(loop) if queued else loop).run("a task"))
        await locked.wait()
        await asyncio.sleep(0.2)
        assert not running.done()
        other.execute("COMMIT")  # only a loop that is free gets here before the store gives up
        return await running

    with closing(sqlite3.connect("s.db", isolation_level=None)) as other:
        result = asyncio.run(main(other))
    assert (result.warnings, journal.result(result.run_id)) == ((), result)


def test_a_sink_that_waits_gets_every_event_in_order():
    released, heard = threading.Event(), []

    def sink(event):
        if isinstance(event, events.Stepped):
            assert released.wait(30)
            heard.append(event.step.text)

    async def actor(brief):
        await stepping(brief)
        released.set()

    assert loop_of(actor, sink).run_sync("a task").warnings == ()
    assert heard == [str(number) for number in range(20)]


def test_every_run_sync_has_the_same_event_loop():
    async def actor(brief):
        return id(asyncio.get_running_loop())

    with ThreadPoolExecutor(4) as pool:
        assert len({result.output for result in pool.map(loop_of(actor).run_sync, "abcd")}) == 1


@pytest.mark.parametrize("through_a_thread", [False, True])
def test_an_async_part_may_block_on_another_run_with_the_same_model(server, monkeypatch, through_a_thread):
    monkeypatch.setattr(threads, "_BLOCKED_AFTER", 0.2)
    server.script = ["inner"]
    inner = loop_of(actors.Prompt(models.Hosted("m", base_url=server.url)))
    inner.run_sync("Open a connection.")

    async def actor(brief):
        if not through_a_thread:
            return inner.run_sync("Say it.").output
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(inner.run_sync, "Say it.").result().output

    assert (loop_of(actor).run_sync("a task").output, inner.run_sync("Again.").output) == ("inner", "inner")


def test_a_sink_may_make_a_run_of_its_own():
    made = []

    def sink(event):
        if isinstance(event, events.Acted):
            made.append(loop_of(stepping, lambda event: None).run_sync("Summarise it."))

    assert loop_of(stepping, sink).run_sync("a task").warnings == ()
    assert [(result.passed, result.parent_id) for result in made] == [(True, None)]


def test_a_sync_agent_that_outlasts_its_run_is_stopped_at_its_next_charge():
    ended, stopped, heard = threading.Event(), threading.Event(), []

    def actor(brief):
        ended.wait(30)
        try:
            charge(Usage(5))
        except Halt:
            stopped.set()

    assert replace(loop_of(actor, heard.append), budget=Budget(seconds=1)).run_sync("t").stop_reason == "budget"
    ended.set()
    assert stopped.wait(30)
    assert isinstance(heard[-1], events.Ended)


def test_a_cancelled_future_in_a_sync_part_is_its_error():
    def actor(brief):
        raise CancelledError

    with pytest.raises(RuntimeError, match="raised CancelledError") as caught:
        loop_of(actor).run_sync("a task")
    assert caught.value.result.stop_reason == "error"
