import json
import re
import time

import pytest
from support import Response

from reflexion import InputError, Reflexion, Task, Verdict, actors, reflectors
from reflexion.memory import Lessons, embedders
from reflexion.testing import ScriptedModel

INSTRUCTIONS = "Turn the shipping note into a JSON object with the key country."
CODES = {"Japan": "JP", "Italy": "IT"}


def store(**options):
    return Lessons(":memory:", **{"embedder": None} | options)


def shown(lessons, task, instructions="", feedback=None):
    actor = actors.Prompt(ScriptedModel(["a", "b"]), instructions=instructions)
    loop = Reflexion(
        actor, lambda t, a: Verdict(not feedback, feedback=feedback), reflectors.Retry(), attempts=2, memory=lessons
    )
    return [lesson.text for lesson in loop.run_sync(task).lessons]


def copycat(request):
    """Like a small model: it follows the rule if told, and copies any code that it is shown."""
    country = next(name for name in CODES if name in request.prompt.rpartition("```")[2] + request.prompt[:40])
    example = re.search(r'"([A-Z]{2})"', request.prompt)
    return json.dumps(
        {"country": example[1] if example else CODES[country] if "two-letter" in request.prompt else country}
    )


def form_alone(task, attempt):
    country = json.loads(attempt.output)["country"]
    return Verdict(len(country) == 2, feedback=f'country must be a two-letter code, not "{country}"')


def ship(lessons, task, instructions=INSTRUCTIONS):
    actor = actors.Prompt(ScriptedModel(copycat), instructions=instructions)
    return Reflexion(actor, form_alone, reflectors.Feedback(), memory=lessons).run_sync(task)


def test_one_tasks_value_does_not_leak_into_another_tasks_answer():
    lessons = store()
    assert ship(lessons, "Aiko, Japan").learned[0].text == "country must be a two-letter code."
    italy = ship(lessons, "Luca, Italy")
    assert (italy.output, len(italy.trials)) == ('{"country": "IT"}', 1)


def test_a_stored_example_is_shown_only_to_a_task_with_its_input():
    lessons = store()
    ship(lessons, "Aiko, Japan")
    (record,) = lessons.export()
    record |= {"text": record["text"] + ' For "Japan", write "JP".', "example": {"wrong": '"Japan"', "right": '"JP"'}}
    (lessons := store()).import_([record])
    assert ["JP" in ship(lessons, task).lessons[0].text for task in ("Ken, Japan", "Luca, Italy")] == [True, False]


def test_a_rule_reaches_every_task_under_the_same_check_and_none_under_another():
    lessons = store()
    ship(lessons, "Aiko, Japan", instructions="")
    assert [lesson.attempt for lesson in ship(lessons, "Una scatola per Luca (Italy)", instructions="").lessons] == [1]
    assert shown(lessons, "Una scatola per Luca (Italy)") == []


def test_all_rules_of_a_kind_of_work_are_shown_though_they_are_more_than_five():
    lessons = store()
    rules = [f"Never write the word {word}." for word in ("very", "just", "nice", "quite", "really", "rather", "so")]

    def check(task, attempt):
        return Verdict(attempt.output == "b", feedback=rules[int(task.id)])

    loop = Reflexion(lambda brief: "ab"[brief.attempt - 1], check, reflectors.Feedback(), memory=lessons)
    results = [loop.run_sync(Task(f"Task {number}", id=number % 7)) for number in range(8)]
    assert [lesson.text for lesson in results[-1].trials[0].brief.lessons] == rules


@pytest.mark.parametrize(
    ("instructions", "count"),
    [
        (INSTRUCTIONS, 1),
        ("Label the parcel for customs.", 1),
        ("You are a helpful, friendly AI assistant. Think step by step and answer the user's questions concisely.", 0),
    ],
)
def test_telling_instructions_make_tasks_alike_and_bland_ones_do_not(instructions, count):
    lessons = store()
    ship(lessons, "Aiko, Japan", instructions)
    assert len(shown(lessons, "Luca, Italy", instructions)) == count
    assert shown(lessons, "Luca, Italy", "Write a limerick about this poet.") == []


def test_a_lesson_crosses_to_another_kind_of_task_through_the_feedback():
    lessons = store()
    ship(lessons, "Aiko, Japan")
    check = lambda t, a: Verdict(False, feedback="the country needs its two-letter code")  # noqa: E731
    result = Reflexion(str, check, reflectors.Retry(), attempts=2, memory=lessons).run_sync("Fill in the visa form")
    assert [lesson.attempt for lesson in result.lessons] == [2]
    assert result.to_dict()["lessons"][0]["attempt"] == 2


def test_the_top_k_fit_the_token_budget():
    for options, count in (({}, 5), ({"k": 2}, 2), ({"tokens": 20}, 2), ({"tokens": 3}, 0)):
        lessons = store(**options)
        lessons.import_({"text": f"Round prices to {n} decimal places"} for n in range(9))
        assert len(shown(lessons, "round prices")) == count


def test_one_rule_is_not_shown_twice_but_its_opposite_is_no_twin():
    lessons = store()
    for text in ("Round the prices.", "Always round prices", "Never round prices"):
        lessons.add(text)
    assert len(shown(lessons, "round prices")) == 2


def test_ranking_follows_votes_and_recency(monkeypatch):
    lessons, now = store(), time.time()
    old = lessons.add("Round prices up")
    monkeypatch.setattr(time, "time", lambda: now + 60 * 86_400)
    new = lessons.add("Round prices down")
    assert lessons.search("round prices")[0].id == new.id
    for _ in range(3):
        lessons.vote(old.id, "up")
    assert lessons.search("round prices")[0].id == old.id


def test_a_run_can_be_held_to_its_tags_and_metadata():
    lessons = store(match=["tags", "shop"])
    for text, tag, shop in (("Round prices 1", "eu", 1), ("Round prices 2", "us", 1), ("Round prices 3", "eu", 2)):
        lessons.add(text, tags=[tag], metadata={"shop": shop})
    assert shown(lessons, Task("round prices", tags=["eu"], metadata={"shop": 1, "row": 9})) == ["Round prices 1"]


def test_the_simple_mode_always_shows_the_users_last_ten():
    lessons = store(mode="recent")
    for n in range(12):
        lessons.add(f"Rule {n}", user="ada")
    lessons.add("Not hers", user="bob")
    for _ in range(8):
        assert shown(lessons, Task("anything", user="ada"), feedback="no") == [f"Rule {n}" for n in range(2, 12)]


def test_minilm_is_used_where_installed_and_finds_a_paraphrase():
    lessons = Lessons(":memory:")
    lessons.add("Count distinct ids.", task="How many physicians are employed?")
    assert len(lessons.search("What is the total number of doctors on staff?")) == 1
    assert lessons.search("Write a haiku about autumn rain.") == []


def test_a_hosted_embedder_gets_redacted_text_and_its_outage_leaves_keywords(server, caplog):
    def vectors(request):
        data = [{"object": "embedding", "index": n, "embedding": [1.0, 0.0]} for n in range(len(request["input"]))]
        return Response(
            body={"object": "list", "model": "e", "data": data, "usage": {"prompt_tokens": 4, "total_tokens": 4}}
        )

    server.script = [vectors]
    lessons = store(embedder=embedders.Hosted("e", base_url=server.url))
    lessons.add("Round prices", task="for ada@example.com")
    result = Reflexion(str, lambda t, a: True, str, memory=lessons).run_sync("other words of bob@example.com")
    assert (len(result.lessons), result.usage["memory"].tokens, "@" in json.dumps(server.requests)) == (1, 8, False)
    server.script = [Response(400)]
    assert (len(lessons.search("prices")), "keywords alone" in caplog.text) == (1, True)


@pytest.mark.parametrize("options", [{"mode": "last"}, {"k": 0}, {"witthold": False}, {"embedder": "nonsense"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(InputError):
        store(**options)


def test_the_longest_lesson_that_may_be_added_is_shown():
    lessons = Lessons(":memory:", embedder=None)
    lesson = lessons.add("Mind the units. " * 120, "Weigh the parcel.")
    result = Reflexion(str, lambda task, attempt: True, str, memory=lessons).run_sync("Weigh the parcel.")
    assert [one.id for one in result.lessons] == [lesson.id]
