import json
import random
import sqlite3
import time
from dataclasses import dataclass, replace
from pathlib import Path

import labelled
import pytest
from labelled import follower

from reflexion import Reflexion, Step, Task, Verdict, actors, evaluators, record, reflectors
from reflexion.background import review
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.memory.examples import rows as example_rows
from reflexion.memory.examples.pool import tokens_of
from reflexion.models import Hosted
from reflexion.store import Store
from reflexion.testing import ScriptedModel


@dataclass(frozen=True)
class Agent:
    answer: object
    instructions: str = labelled.INSTRUCTIONS

    def __call__(self, brief):
        return self.answer(brief) if callable(self.answer) else self.answer


def store(location=":memory:", **options):
    return Lessons(location, **{"embedder": None, **options})


def run(lessons, actor, task, evaluator=None, **options):
    loop = Reflexion(actor, evaluator or evaluators.Exact(), reflectors.Retry(), memory=lessons, **options)
    return loop.run_sync(task)


def teach(lessons, prompt, answer, instructions=labelled.INSTRUCTIONS, **fields):
    return run(lessons, Agent(answer, instructions), Task(prompt, target=answer, **fields))


def shown(lessons, prompt, instructions=labelled.INSTRUCTIONS, **fields):
    result = run(lessons, Agent("no", instructions), Task(prompt, target="yes", **fields), attempts=1)
    assert result.warnings == ()
    return [(example.prompt, example.answer) for example in result.trials[0].brief.examples]


@pytest.mark.parametrize("embedder", [None, "minilm"])
def test_the_most_alike_examples_are_shown_with_the_nearest_last(shared_location, embedder):
    lessons = store(shared_location, embedder=embedder, examples=2)
    teach(lessons, "My parcel has not arrived", "delivery")
    teach(lessons, "I want a copy of my invoice", "billing")
    teach(lessons, "The parcel arrived broken", "damage")
    for reader in (lessons, store(shared_location, embedder=embedder, examples=2)):
        assert [answer for _, answer in shown(reader, "The parcel has still not arrived")] == ["damage", "delivery"]


def test_a_chat_model_gets_them_as_turns_and_any_other_as_fenced_pairs(server):
    lessons = store()
    teach(lessons, "Where is my parcel?", "delivery")
    chat = actors.Prompt(Hosted("m", base_url=server.url), instructions=labelled.INSTRUCTIONS)
    run(lessons, chat, Task("Where is it?", target="ok"))
    assert [(one["role"], one["content"]) for one in server.requests[0]["messages"]] == [
        ("system", labelled.INSTRUCTIONS),
        ("user", "Where is my parcel?"),
        ("assistant", "delivery"),
        ("user", "Where is it?"),
    ]
    model = ScriptedModel(["ok"])
    run(lessons, replace(chat, model=model), Task("And now?", target="ok"))
    assert "Task: Where is my parcel?\nAnswer: delivery" in model.requests[0].prompt.split("```")[1]


def test_examples_go_first_when_a_prompt_does_not_fit(server):
    lessons = store()
    teach(lessons, "A long letter. " * 100, "letter")
    chat = actors.Prompt(Hosted("m", base_url=server.url, context=600), instructions=labelled.INSTRUCTIONS)
    run(lessons, chat, Task("A short note. " * 20, target="ok"))
    assert [one["content"] for one in server.requests[0]["messages"][1:]] == ["A short note. " * 20]


def test_they_stay_with_their_user_project_kind_of_work_and_tags():
    lessons = store(project="shop", match="tags")
    teach(lessons, "Where is my parcel?", "delivery", user="ada", tags="de")
    assert shown(lessons, "Where is my parcel?", user="ada", tags="de")
    assert not shown(lessons, "Where is my parcel?", user="bo", tags="de")
    assert not shown(lessons, "Where is my parcel?", tags="de")
    assert not shown(lessons, "Where is my parcel?", user="ada", tags="fr")
    assert not shown(lessons, "Where is my parcel?", "Translate into French.", user="ada", tags="de")
    assert not shown(lessons.within("bank"), "Where is my parcel?", user="ada", tags="de")


def test_with_no_kind_of_work_only_a_task_that_is_much_alike_gets_one():
    lessons = store()
    teach(lessons, "What is the capital of Peru?", "Lima", "")
    assert shown(lessons, "What is the capital of Chad?", "")
    assert not shown(lessons, "Write a limerick on snails.", "")


def test_long_tasks_are_cut_to_the_limit_and_a_shared_template_does_not_count():
    lessons = store(example_tokens=600, withhold=False)
    template = "Read the message below with care, and route it. " * 120
    for row in labelled.rows(9):
        teach(lessons, template + row["prompt"] + " and so on" * 3, row["target"])
    result = run(lessons, Agent(follower), Task(template + "parcel courier tracking", target="Q2"), attempts=1)
    examples = result.trials[0].brief.examples
    assert (result.passed, len(examples), tokens_of(examples) <= 600) == (True, 5, True)


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("Who wrote? It was ann@example.com.", "ann@example.com"),
        ("Who wrote? It was [email].", "It was [email]."),
        ("Call me on 555-201-7788.", '{"phone": "5552017788"}'),
        ("My password: hunter22 is weak.", "hunter22"),
    ],
)
def test_no_answer_is_kept_that_holds_a_secret_or_its_mark(prompt, answer):
    lessons = store()
    assert teach(lessons, prompt, answer).passed
    assert lessons.examples.list() == []


def test_a_task_is_redacted_and_an_encrypted_store_gives_nothing_away(monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", "a key")
    lessons = store("store.db", embedder="minilm")
    teach(lessons, "Send the zeppelin to ann@example.com", "airship")
    assert shown(lessons, "Send the balloon") == [("Send the zeppelin to [email]", "airship")]
    dump = "".join(sqlite3.connect("store.db").iterdump())
    assert [word for word in ("zeppelin", "airship", "Route each") if word in dump] == []


def test_forgetting_a_user_erases_their_examples_also_in_another_process():
    lessons, other = store("store.db"), store("store.db")
    teach(lessons, "Send the zeppelin", "airship", user="ada")
    teach(lessons, "Send the canoe", "boat", user="bo")
    assert shown(other, "Send it", user="ada")
    lessons.forget("ada")
    assert (shown(other, "Send it", user="ada"), len(shown(other, "Send it", user="bo"))) == ([], 1)
    assert not any(b"zeppelin" in file.read_bytes() for file in Path().glob("store.db*"))


def with_a_tool(brief):
    record(Step("action", "weather()"))
    return "sunny"


@pytest.mark.parametrize(
    ("actor", "evaluator"),
    [
        (Agent("sunny"), lambda task, attempt: False),
        (Agent("sunny"), lambda task, attempt: Verdict(True, self_checked=True)),
        (Agent("sunny"), evaluators.Unchecked()),
        (Agent(with_a_tool), lambda task, attempt: True),
    ],
)
def test_only_a_confirmed_answer_that_needed_no_tool_is_kept(actor, evaluator):
    lessons = store()
    assert run(lessons, actor, "How is the weather?", evaluator).example_id is None
    assert lessons.examples.list() == []


def test_a_task_has_one_example_and_one_that_was_retired_stays_so():
    lessons = store()
    teach(lessons, "Where is my parcel?", "post")
    kept = teach(lessons, "Where is my  parcel?", "delivery").example_id
    assert [answer for _, answer in shown(lessons, "Where?")] == ["delivery"]
    lessons.examples.retire(kept[:6])
    teach(lessons, "Where is my parcel?", "delivery")
    assert not shown(lessons, "Where?")
    lessons.examples.approve(kept)
    assert shown(lessons, "Where?")


def test_under_approval_an_example_waits():
    lessons = store(approval=True)
    kept = teach(lessons, "Where is my parcel?", "delivery").example_id
    assert not shown(lessons, "Where?")
    lessons.examples.approve(kept)
    assert shown(lessons, "Where?")


def test_a_pass_that_a_person_overrules_takes_its_example_along():
    shared = Store(":memory:")
    lessons, journal = store(shared), Journal(shared)
    result = run(lessons, Agent("post"), Task("Where is my parcel?", target="post"), sinks=[journal])
    assert journal.result(result.run_id).example_id == lessons.examples.list()[0].id
    review.feedback(journal, lessons, result.run_id, Verdict(False), None)
    assert lessons.examples.list() == []


@pytest.mark.parametrize("passed", [True, False])
def test_a_person_can_grade_a_run_that_had_no_check(passed):
    shared = Store(":memory:")
    lessons, journal = store(shared), Journal(shared)
    result = run(lessons, Agent("post"), "Where is my parcel?", evaluators.Unchecked(), sinks=[journal])
    review.feedback(journal, lessons, result.run_id, Verdict(passed), None)
    assert (journal.runs()[0].status, len(lessons.examples.list())) == (("passed", 1) if passed else ("failed", 0))


def test_they_expire_and_the_oldest_go_past_the_limit(monkeypatch):
    monkeypatch.setattr(example_rows, "MOST_IN_A_POOL", 2)
    lessons = store(ttl_days=1)
    for word in ("one", "two", "three"):
        teach(lessons, f"Say {word}", word)
    assert {answer for _, answer in shown(lessons, "Say four")} == {"two", "three"}
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert shown(lessons, "Say four") == []


def test_they_move_to_another_store_with_an_export():
    lessons, other = store(), store()
    teach(lessons, "Where is my parcel?", "delivery", user="ada")
    records = json.loads(json.dumps(list(lessons.examples.export(everyone=True))))
    assert [other.import_(records), other.import_(records)] == [1, 0]
    assert shown(other, "Where?", user="ada") == [("Where is my parcel?", "delivery")]


def stream(chance_with, chance_without, tasks=160):
    """The share of the last 60 tasks that were shown examples. The first few pass, so that there are some."""
    lessons, draw, were_shown = store(), random.Random(1), []
    for number, row in enumerate(labelled.rows(tasks)):

        def agent(brief, row=row, number=number):
            were_shown.append(bool(brief.examples))
            is_right = number < 3 or draw.random() < (chance_with if brief.examples else chance_without)
            return row["target"] if is_right else "no"

        run(lessons, Agent(agent), Task(row["prompt"], target=row["target"]), attempts=1)
    return sum(were_shown[-60:]) / 60


def test_they_are_shown_where_they_pay_and_not_where_they_harm_or_do_nothing():
    assert stream(0.9, 0.3) > 0.9
    assert stream(0.3, 0.8) < 0.15
    assert stream(1.0, 1.0) < 0.15
    assert stream(0.5, 0.5) < 0.35


def copycat(brief):
    """It has the right value only when there is no example to take one from."""
    guest = brief.task.prompt.split()[-1]
    return brief.examples[-1].answer if brief.examples else json.dumps({"code": guest[:2].upper()})


def test_under_a_check_of_form_no_answer_gets_another_tasks_value_and_examples_stop():
    lessons, form = store(), evaluators.Schema({"required": ["code"]})
    guests = [f"{first}{second}xon" for first in "bcdfgh" for second in "aeiou"]
    results = [run(lessons, Agent(copycat), f"Book a room for {guest}", form) for guest in guests]
    assert [json.loads(result.output)["code"] for result in results] == [guest[:2].upper() for guest in guests]
    assert sum(bool(result.trials[0].brief.examples) for result in results[-15:]) <= 3


def test_a_label_is_no_borrowed_value_but_a_name_from_another_task_is():
    lessons = store()
    teach(lessons, "Refund for Aiko", '{"queue": "Q7", "name": "Aiko"}')
    answers = iter(['{"queue": "Q7", "name": "Aiko"}', "asked again", '{"queue": "Q7", "name": "Luca"}'])
    agent, task = Agent(lambda brief: next(answers)), Task("Refund for Luca", target="?")
    assert run(lessons, agent, task, attempts=1).output == "asked again"
    assert run(lessons, agent, task, attempts=1).output == '{"queue": "Q7", "name": "Luca"}'


def test_a_run_with_no_check_is_shown_everything_and_books_nothing():
    lessons = store("store.db")
    teach(lessons, "Where is my parcel?", "delivery")
    lesson = lessons.add("Parcels go by courier.", task="Where is my parcel?")
    for _ in range(15):
        result = run(lessons, Agent(follower), "Where is my parcel now?", evaluators.Unchecked())
        assert (result.output, result.stop_reason, result.passed) == ("delivery", "unchecked", False)
    assert lessons.outcomes(lesson.id) == []
    assert sqlite3.connect("store.db").execute("SELECT count(*) FROM reflexion_showings").fetchone() == (0,)
