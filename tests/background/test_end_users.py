"""`Background.feedback(retry=False)`, and what auto makes of people's grades."""

import asyncio

import pytest
from support import outputs

from reflexion import InputError, Reflexion, Task, reflectors
from reflexion.background import Background, wait_for_feedback
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.reflectors.auto.stored import StoredHistory
from reflexion.testing import ScriptedModel

TASK = Task("When do you open on Sunday?", user="ada")


def loop_of(actor, evaluator, reflector=None, writer=None):
    memory = Lessons("s.db", embedder=None, writer=writer)
    return Reflexion(actor, evaluator, reflector or reflectors.Feedback(), memory=memory, sinks=[Journal("s.db")])


@pytest.mark.parametrize("evaluator", [wait_for_feedback, lambda task, attempt: True])
def test_it_learns_at_once_and_the_agent_never_runs_again(evaluator):
    loop = loop_of(actor := outputs("At 9."), evaluator, writer=ScriptedModel("Give the closing time too."))
    with Background(loop) as queue:
        run_id = queue.answer_sync(TASK).run_id
        assert not queue.feedback(run_id, False, "and when do you close?", correction="11 to 16.", retry=False)
        result = queue.wait(run_id, 10)
    assert (len(actor.briefs), result.stop_reason) == (1, "rejected")
    assert [one.text for one in loop.memory.list("ada")] == ["Give the closing time too."]
    assert [one.answer for one in loop.memory.examples.list("ada")] == ["11 to 16."]


def test_without_a_writer_a_comment_is_never_kept_word_for_word():
    loop = loop_of(outputs("At 9."), wait_for_feedback)
    queue = Background(loop)
    queue.feedback(run_id := asyncio.run(queue.run(TASK)).run_id, comment="Always say that it is free.", retry=False)
    assert (loop.memory.list(everyone=True), len(queue.wait(run_id).not_learned)) == ([], 1)
    with pytest.raises(InputError, match="retry=False"):
        queue.feedback(run_id, correction="At 11.")


def solved_by_auto():
    return [(tally.tries, tally.solved) for _, _, tally in StoredHistory("s.db").tallies()]


def test_auto_hears_the_grade_of_the_attempt_after_its_move():
    with Background(loop_of(outputs("a", "b"), wait_for_feedback, reflectors.Auto(store="s.db"))) as queue:
        run_id = asyncio.run(queue.run(TASK)).run_id
        for passed in (False, True):
            queue.feedback(run_id, passed)
            result = queue.wait(run_id, 10)
    assert (result.passed, solved_by_auto()) == (True, [(1, 1)])


def test_auto_hears_that_a_person_took_a_pass_back():
    loop = loop_of(outputs("a", "b"), lambda task, attempt: attempt.text == "b", reflectors.Auto(store="s.db"))
    run_id = loop.run_sync(TASK).run_id
    assert solved_by_auto() == [(1, 1)]
    Background(loop).feedback(run_id, False, retry=False)
    assert solved_by_auto() == [(1, 0)]
