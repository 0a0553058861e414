import asyncio
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy.event import listen
from support import PNG, eventually, is_good, numbered, outputs

from reflexion import Budget, InputError, Reflexion, Task, Usage, Verdict, charge, events, record, reflectors
from reflexion.background import Background, checkpoints, review, wait_for_feedback
from reflexion.background.outside import Outside
from reflexion.core.result import result_of
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.monitoring.stats import stats
from reflexion.store import Store, tables

SECRET = "ada@example.com"


def signs_if_told(brief):
    return "Hello. -- Support" if "Support" in str(brief) else "Hello."


def wants_a_signature(task, attempt):
    return Verdict("Support" in attempt.text, feedback='The reply must end with "-- Support".')


def loop_of(actor, check, location="s.db", reflector=numbered, **options):
    store = Store(location)
    return Reflexion(actor, check, reflector, memory=Lessons(store, embedder=None), sinks=[Journal(store)], **options)


def checkpoint_count(loop):
    with loop.sinks[0].store.reading() as connection:
        queued = {row.run_id for row in connection.execute(tables.checkpoints.select())}
        assert {row.run_id for row in connection.execute(tables.checkpoint_events.select())} == queued
        return len(queued)


def test_the_answer_comes_before_its_check_and_the_next_task_has_the_lesson(shared_location):
    checking = threading.Event()

    def slow_check(task, attempt):
        assert checking.wait(60)
        return wants_a_signature(task, attempt)

    with Background(loop_of(signs_if_told, slow_check, shared_location, reflectors.Feedback())) as background:
        answer = background.answer_sync("Greet the customer about the order.")
        assert (answer.output, answer.waiting, answer.trials) == ("Hello.", True, ())
        checking.set()
        result = background.wait(answer.run_id, 60)
        assert (result.passed, len(result.trials), len(result.learned)) == (True, 2, 1)
        assert background.answer_sync("Greet the customer about the refund.").output == "Hello. -- Support"


def test_a_resumed_run_reads_verbatim_text_and_leaves_none_behind():
    seen = []

    def check(task, attempt):
        seen.append((task.prompt, task.target, task.images[0].data, attempt.output))
        return True

    loop = loop_of(lambda brief: {"to": SECRET}, check)
    run_id = Background(loop).submit(Task(f"Write to {SECRET}", target=[1], images=PNG))
    with Background(loop) as background:
        assert background.wait(run_id, 60).output == {"to": "[email]"}
    assert seen == [(f"Write to {SECRET}", [1], PNG, {"to": SECRET})]
    loop.sinks[0].close()
    assert not any(SECRET.encode() in file.read_bytes() for file in Path().glob("s.db*"))


@pytest.mark.parametrize("dies_in", ["actor", "check", "reflector"])
def test_a_killed_process_loses_no_finished_step(dies_in, monkeypatch):
    code = """
import os, sys
from reflexion import Reflexion
from reflexion.background import Background, checkpoints
from reflexion.journal import Journal
checkpoints.HOLD = 0.5
def step(name, number, value):
    return os.kill(os.getpid(), 9) if (name, number) == (sys.argv[1], 2) else value
actor = lambda brief: step("actor", brief.attempt, f"old {brief.attempt}")
check = lambda task, attempt: step("check", int(attempt.text[-1]), False)
reflector = lambda trials: step("reflector", len(trials), "old note")
with Background(Reflexion(actor, check, reflector, sinks=[Journal("s.db")])) as background:
    background.wait(background.submit("a task"))
"""
    assert subprocess.run([sys.executable, "-c", code, dies_in]).returncode == -9
    loop = loop_of(outputs(None, "new 2", "good"), is_good)
    with Background(loop) as background:
        result = background.wait(loop.sinks[0].runs()[0].run_id, 60)
    assert [trial.attempt.output for trial in result.trials] == [
        "old 1",
        "new 2" if dies_in == "actor" else "old 2",
        "good",
    ]
    assert result.reflections == ["old note", "note 2"]
    assert bool(result.trials[1].verdict.feedback) == (dies_in != "reflector")
    assert (stats(loop.sinks[0].store, None, 1).total.runs, checkpoint_count(loop)) == (1, 0)


def test_leaving_the_block_puts_a_run_back_in_the_queue():
    async def leave_early():
        started = asyncio.Event()

        async def hangs(brief):
            started.set()
            await asyncio.sleep(60)

        async with Background(loop_of(hangs, is_good)) as background:
            run_id = background.submit("a task")
            await started.wait()
        return run_id

    run_id = asyncio.run(leave_early())
    with Background(loop_of(outputs("good"), is_good)) as background:
        assert background.wait(run_id, 10).passed


def test_two_workers_do_each_run_once(shared_location):
    actor = outputs("good")
    first, second = (Background(loop_of(actor, is_good, shared_location)) for _ in "12")
    ids = [first.submit(f"task {number}") for number in range(20)]
    with first, second:
        assert all(first.wait(run_id, 60).passed for run_id in ids)
    assert sorted(brief.task.prompt for brief in actor.briefs) == sorted(f"task {number}" for number in range(20))


def test_a_queue_takes_only_its_own_runs():
    loop = loop_of(outputs("good"), is_good)
    other = Background(loop, name="other").submit("theirs")
    with Background(loop) as background:
        assert background.wait(background.submit("ours"), 60).passed
        with pytest.raises(TimeoutError):
            background.wait(other, 0)


@pytest.mark.parametrize("limits", [{"attempts": 2}, {"attempts": 9}, {"budget": Budget(tokens=15)}])
def test_a_hint_resumes_a_run_whatever_ended_it(limits):
    def actor(brief):
        charge(Usage(10))
        return "good" if "say good" in brief.reflections else "bad"

    loop = loop_of(actor, is_good, **limits)
    with Background(loop) as background:
        first = asyncio.run(background.run("a task"))
        assert not first.passed
        assert background.feedback(first.run_id, False, "say good")
        result = background.wait(first.run_id, 60)
    assert (result.passed, len(result.trials)) == (True, len(first.trials) + 1)
    total = stats(loop.sinks[0].store, None, 1).total
    assert (total.stop_reasons, total.tokens, checkpoint_count(loop)) == ({"passed": 1}, 10 * len(result.trials), 0)


def test_late_feedback_waits_in_the_queue_and_then_teaches(shared_location):
    loop = loop_of(signs_if_told, lambda task, attempt: True, shared_location, reflectors.Feedback())
    lesson = loop.memory.add("Greet the customer warmly.")
    answer = Background(loop).answer_sync("Greet the customer.")
    assert Background(loop).feedback(answer.run_id, False, 'The reply must end with "-- Support".')
    with Background(loop) as background:
        result = background.wait(answer.run_id, 60)
    assert [trial.verdict.passed for trial in result.trials] == [False, True]
    assert "-- Support" in result.learned[0].text
    assert [outcome.outcome for outcome in loop.memory.outcomes(lesson.id)] == ["failed"]


def test_a_lesson_is_counted_once_however_often_its_run_is_reopened():
    loop = loop_of(signs_if_told, wants_a_signature, reflector=reflectors.Feedback())
    with Background(loop) as background:
        run_id = background.answer_sync("Greet the customer.").run_id
        background.wait(run_id, 60)
        background.feedback(run_id, True)
        background.wait(run_id, 60)
    assert [lesson.count for lesson in loop.memory.list()] == [1]


def test_a_person_can_be_the_only_check():
    actor = outputs("one", "two")
    with Background(loop_of(actor, wait_for_feedback, reflector=reflectors.Feedback())) as background:
        run_id = background.submit("a task")
        assert background.wait(run_id, 60).summary == "Waiting for a verdict on attempt 1."
        background.feedback(run_id, False, "too short", score=0.3)
        assert background.wait(run_id, 60).output == "two"
        background.feedback(run_id, True)
        assert [trial.verdict.score for trial in background.wait(run_id, 60).trials] == [0.3, 1]
    assert [brief.feedback for brief in actor.briefs] == [None, "too short"]


def test_feedback_on_a_run_without_a_checkpoint_is_recorded_and_resumes_nothing():
    loop = loop_of(actor := outputs("good"), is_good)
    run_id = loop.run_sync("Greet the customer.").run_id
    with Background(loop) as background:
        assert not background.feedback(run_id, False, "Use their name.")
        assert background.wait(run_id, 60).stop_reason == "rejected"
    assert [(lesson.text, lesson.status) for lesson in loop.memory.list()] == [("Use their name.", "pending")]
    assert (len(actor.briefs), stats(loop.sinks[0].store, None, 1).total.stop_reasons) == (1, {"rejected": 1})


def test_a_run_that_ended_in_an_error_can_be_tried_again():
    faults = [RuntimeError("outage")]

    def actor(brief):
        if faults:
            raise faults.pop()
        return "good"

    with Background(loop_of(actor, is_good)) as background:
        run_id = background.submit("a task")
        assert background.wait(run_id, 60).detail == "RuntimeError: outage"
        with pytest.raises(InputError, match="without a comment"):
            background.feedback(run_id, False, "a hint that no attempt would hear")
        background.feedback(run_id, False)
        assert background.wait(run_id, 60).passed


def test_a_run_that_kills_its_process_is_given_up():
    loop = loop_of(actor := outputs("good"), is_good)
    run_id = Background(loop).submit("a task")
    with loop.sinks[0].store.writing() as connection:
        connection.execute(tables.checkpoints.update(), {"tries": 5})
    with Background(loop) as background:
        assert (background.wait(run_id, 60).detail, actor.briefs) == ("its process died 5 times", [])


def test_checkpoints_expire_and_go_with_their_user():
    loop = loop_of(outputs("bad"), wait_for_feedback)
    old = asyncio.run(Background(loop, open_days=1e-9).run("old")).run_id
    asyncio.run(Background(loop).run(Task("new", user="ada")))
    eventually(lambda: checkpoints.expire(loop.sinks[0]) or checkpoint_count(loop) == 1)
    assert loop.sinks[0].result(old).stop_reason == "abandoned"
    loop.memory.forget("ada")
    assert checkpoint_count(loop) == 0


def test_a_checkpoint_is_encrypted_with_its_store(monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", "k")
    background = Background(loop_of(outputs("bad"), wait_for_feedback))
    background.feedback(background.answer_sync("a zebra").run_id, False, "a giraffe")
    assert not any(word in file.read_bytes() for file in Path().glob("s.db*") for word in (b"zebra", b"giraffe"))


def test_an_inner_run_is_journalled_once_and_other_sinks_hear_each_stretch():
    inner, heard = loop_of(outputs("good"), is_good), []
    loop = replace(inner, actor=inner, sinks=[*inner.sinks, heard.append])
    with Background(loop) as background:
        result = background.wait(background.answer_sync("a task").run_id, 60)
    assert (result.passed, result.warnings, len(inner.sinks[0].runs(parent_id=result.run_id))) == (True, (), 1)
    assert sum(isinstance(event, events.Started) and not event.parent_id for event in heard) == 2


def test_a_loop_without_a_journal_is_refused():
    with pytest.raises(InputError, match=r"sinks=\[Journal\(\)\]"):
        Background(Reflexion(str, is_good, numbered))


def test_feedback_on_an_answer_is_not_held_against_a_later_attempt():
    loop = loop_of(signs_if_told, wants_a_signature, reflector=reflectors.Feedback())
    with Background(loop) as background:
        run_id = background.answer_sync("Greet the customer.").run_id
        background.wait(run_id, 60)
        background.feedback(run_id, False, "Always use the customer's name.")
        result = background.wait(run_id, 60)
    assert [trial.verdict.passed for trial in result.trials] == [False, True]
    assert "Always use the customer's name." in [lesson.text for lesson in result.learned]


@pytest.mark.parametrize(("again", "expected"), [(False, ("waiting", "two")), (True, ("passed", "one"))])
def test_a_second_grade_of_one_output_does_not_land_on_the_next(again, expected):
    actor = outputs("one", "two")
    background = Background(loop_of(actor, wait_for_feedback, reflector=reflectors.Retry(), attempts=1))
    run_id = asyncio.run(background.run("a task")).run_id
    background.feedback(run_id, False, "Longer.")
    background.feedback(run_id, again)
    with background:
        result = background.wait(run_id, 60)
    assert (result.stop_reason, result.output, actor.briefs[1].reflections) == (*expected, ("Longer.",))


def test_a_queued_hint_outlasts_the_open_days_and_can_be_withdrawn():
    loop = loop_of(outputs("bad", "good"), is_good, attempts=1)
    background, journal = Background(loop, open_days=1e-9), loop.sinks[0]
    kept, withdrawn = (asyncio.run(background.run("a task")).run_id for _ in "12")
    for run_id in (kept, withdrawn):
        background.feedback(run_id, False, "a hint")
    review.dismiss(journal, withdrawn)
    with background:
        assert [background.wait(one, 60).stop_reason for one in (kept, withdrawn)] == ["passed", "attempts"]
    assert stats(journal.store, None, 1).total.stop_reasons == {"passed": 1, "attempts": 1}


def test_a_stop_while_a_run_learns_does_not_lose_the_learning():
    class Slow:
        def recall(self, so_far):
            return ()

        async def learn(self, result):
            heard.append(result.run_id)
            await asyncio.sleep(60 * (len(heard) == 1))

    heard, background = [], Background(replace(loop_of(outputs("good"), is_good), memory=Slow()))
    with background:
        run_id = background.submit("a task")
        eventually(lambda: heard)
    with background:
        assert (background.wait(run_id, 10).passed, heard) == (True, [run_id] * 2)


def test_an_outside_report_that_is_cut_off_keeps_the_attempts_in_order():
    async def hangs(trials):
        reflecting.set()
        await asyncio.sleep(60)

    async def talk():
        run_id = (await outside.start(Task("a task"))).result.run_id
        first = asyncio.create_task(outside.report(run_id, "bad", Verdict(False)))
        await reflecting.wait()
        first.cancel()
        await asyncio.wait([first])
        return await outside.report(run_id, "good", Verdict(True))

    outside, reflecting = Outside(Journal(":memory:"), None, hangs), asyncio.Event()
    assert asyncio.run(talk()).result.summary == "Passed at attempt 2."


def test_the_time_until_feedback_is_no_part_of_a_run():
    history = [events.Started(Task("t"), at=0), events.Ended("attempts", at=2), events.Reopened(at=1000)]
    assert result_of([*history, events.Ended("passed", at=1001)]).seconds == 3


def test_what_is_written_grows_in_line_with_the_steps():
    def written_for(steps):
        def actor(brief):
            for _ in range(steps):
                record("x" * 1000)
            return "ok"

        loop, sizes = loop_of(actor, is_good, ":memory:", attempts=1), []
        engine = loop.sinks[0].store._backend.engine
        listen(
            engine, "before_cursor_execute", lambda connection, cursor, sql, values, *_: sizes.append(len(str(values)))
        )
        assert len(asyncio.run(Background(loop).run("a task")).trials[0].attempt.steps) == steps
        return sum(sizes)

    assert written_for(200) < 4 * written_for(50)
