import json
import re
from pathlib import Path

import labelled
import pytest
from labelled import follower

from reflexion import InputError, Reflexion, Task, evaluators, reflectors
from reflexion.memory import FromMemory, Lessons, Playbook
from reflexion.memory.examples import voting


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("REFLEXION_CACHE", str(tmp_path / "cache"))


def playbook(rules="", examples=(), **options):
    Path("book").mkdir(exist_ok=True)
    Path("book/lessons.md").write_bytes(rules if isinstance(rules, bytes) else rules.encode())
    labelled.write("book/examples.jsonl", examples)
    return Playbook("book", **{"embedder": None, **options})


def brief_for(memory, prompt="a task"):
    result = Reflexion(follower, lambda task, attempt: True, reflectors.Retry(), memory=memory).run_sync(prompt)
    assert result.warnings == ()
    return result.trials[0].brief


def test_it_gives_the_same_prompt_each_time_and_writes_nothing_into_its_folder():
    book = playbook("# Routing\n- Be brief.\n", labelled.rows(60))
    before = {file: file.read_bytes() for file in Path("book").iterdir()}
    memories = [book] * 30 + [Playbook("book", embedder=None)]
    (prompt,) = {str(brief_for(memory, "parcel courier delivery")) for memory in memories}
    assert ("- Be brief." in prompt, prompt.count("Answer: Q2")) == (True, 5)
    assert {file: file.read_bytes() for file in Path("book").iterdir()} == before


def test_only_new_examples_are_embedded_also_after_a_move():
    embedded = []

    def embedder(texts):
        embedded.extend(texts)
        return [[text.count(letter) + 0.1 for letter in "aeiou"] for text in texts]

    brief_for(playbook("", labelled.rows(80), embedder=embedder))
    embedded.clear()
    with Path("book").rename("moved").joinpath("examples.jsonl").open("a") as file:
        file.write('{"prompt": "a new one", "target": "Q1"}\n')
    brief_for(Playbook("moved", embedder=embedder))
    assert embedded == ["a new one", "a task"]


def test_a_few_examples_are_shown_to_every_task_in_the_order_of_their_file():
    book = playbook("", [{"prompt": "two", "target": 2}, {"prompt": "one", "target": {"n": 1}}])
    for prompt in ("one", "two"):
        assert [example.answer for example in brief_for(book, prompt).examples] == ["2", '{"n": 1}']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_are_read_as_people_write_them(encoding):
    text = "<!-- a note\r\n- not this -->\r\n* Say “Grüße”,\r\n  and no more.\r\n\r\n## Dates\r\n1. Use ISO.\r\n-\r\n"
    lessons = brief_for(playbook(text.encode(encoding))).lessons
    assert [lesson.text for lesson in lessons] == ["Say “Grüße”, and no more.", "Use ISO."]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("lessons.md", "- One.\n\nTwo.\n", 'lessons.md, line 3: "Two." is neither a rule nor a heading'),
        ("lessons.md", "- One.\n<<<<<<< HEAD\n", "lessons.md, line 2: this is the mark of a merge conflict"),
        ("lessons.md", "# A\n<!-- for: me -->\n", "lessons.md, line 2: this names no kind of work"),
        ("lessons.md", "- " + "long " * 500, "lessons.md, line 1: a rule may have 2,000"),
        ("examples.jsonl", '{"prompt": "a", "target": "b"}\n{"prompt": "c", "tar', "examples.jsonl, line 2"),
        ("examples.jsonl", '{"prompt": "a", "target": "b"}\n\n{"prompt": "c"}', "line 3: an example needs"),
        ("examples.jsonl", '{"prompt": "a", "traget": "b"}', 'line 1: an example has no key "traget"; did you mean'),
        ("examples.jsonl", '{"prompt": "a", "target": "b", "heading": "X"}', 'line 1: lessons.md has no heading "X"'),
    ],
)
def test_a_damaged_line_is_named(name, text, message):
    playbook()
    Path("book", name).write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        Playbook("book")


def test_a_folder_that_is_no_playbook_is_refused():
    for folder in (".", "nowhere"):
        with pytest.raises(InputError, match="check the path"):
            Playbook(folder)


def answering(memory, precision=0.9, evaluator=None):
    actor = FromMemory(lambda brief: "the agent's", memory, precision)
    return Reflexion(actor, evaluator or evaluators.Unchecked(), reflectors.Retry(), memory=memory)


def test_a_task_like_many_is_answered_from_memory_and_any_other_by_the_agent():
    loop = answering(playbook("", labelled.rows(150)))
    rows = list(labelled.rows(30, seed=1))
    results = [loop.run_sync(row["prompt"]) for row in rows]
    answered = [(one.output, row["target"]) for one, row in zip(results, rows, strict=True) if one.source == "memory"]
    assert (len(answered) > 25, [pair for pair in answered if len(set(pair)) > 1]) == (True, [])
    other = loop.run_sync("Write a limerick on snails.")
    assert (other.output, other.to_dict()["source"]) == ("the agent's", "agent")


@pytest.mark.parametrize(
    "examples",
    [
        list(labelled.rows(21)),  # all right, but too few to show it
        [{**row, "target": f"Q{len(row['prompt']) % 3}"} for row in labelled.rows(150)],
        [
            {"prompt": f"{row['prompt']} {copy}", "target": f"A{at}"}
            for at, row in enumerate(labelled.rows(50))
            for copy in "ab"
        ],
    ],
    ids=["few", "noise", "near duplicates"],
)
def test_nothing_is_answered_where_held_out_examples_do_not_show_it_safe(examples):
    result = answering(playbook("", examples)).run_sync(examples[0]["prompt"])
    assert (result.source, "no answer comes from memory" in result.warnings[0]) == ("agent", True)


def test_the_cutoff_is_set_at_the_lower_end_of_the_interval():
    votes = [(1 - number / 1000, number < 200 or number % 4 > 0) for number in range(400)]
    cutoff = voting.cutoff_for(votes, 0.95)
    assert (cutoff.answered, cutoff.right) == (216, 212)  # by the observed rate alone, it would go further


def test_an_answer_from_memory_never_becomes_an_example_and_the_agent_mends_a_wrong_one():
    lessons = Lessons(":memory:", embedder=None, withhold=False)
    template = {"kind": "example", "prompt": "", "answer": ""}
    lessons.import_([template | {"prompt": row["prompt"], "answer": row["target"]} for row in labelled.rows(150)])
    loop = answering(lessons, evaluator=evaluators.Exact())
    right = loop.run_sync(Task("invoice billing receipt please today", target="Q1"))
    assert (right.summary, len(lessons.examples.list())) == ("Passed at attempt 1, from memory.", 150)
    wrong = loop.run_sync(Task("invoice billing receipt please again", target="the agent's"))
    assert (wrong.attempt, wrong.source, json.dumps(wrong.trials[0].attempt.output)) == (2, "agent", '"Q1"')


@pytest.mark.parametrize(("other_labels", "shown"), [(8, ["late"] * 5), (1, ["late"] * 4 + ["stray"])])
def test_among_many_labels_a_neighbour_that_the_others_outvote_is_not_shown(other_labels, shown):
    def embedder(texts):
        """Each text is its own axis, and leans towards the task by the share that it names."""
        vectors = [[0.0] * 100 for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            axis, share = text.split()
            vector[0] = float(share)
            vector[int(axis)] = (1 - float(share) ** 2) ** 0.5
        return vectors

    labelled_shares = [("stray", 0.71), *[("late", 0.7)] * 6, *[(f"other{n % other_labels}", 0) for n in range(40)]]
    rows = [{"prompt": f"{n} {share}", "target": label} for n, (label, share) in enumerate(labelled_shares, start=1)]
    embedder.threshold = 0.45  # it reads only these tasks, and so cannot be measured
    brief = brief_for(playbook("", rows, embedder=embedder), "99 1")
    assert [example.answer for example in brief.examples] == shown


def test_a_task_unlike_any_example_goes_to_the_agent_even_if_every_held_out_vote_was_right():
    examples = [{**row, "target": "Q1"} for row in labelled.rows(60)]
    loop = answering(playbook("- Be kind.", examples))
    like, unlike = (loop.run_sync(prompt) for prompt in (examples[0]["prompt"], "zzz qqq"))
    assert (like.source, unlike.source) == ("memory", "agent")
    assert "No lesson was used" in like.unjudged.steps[0].text


def test_votes_without_a_related_example_never_set_the_cutoff():
    assert voting.cutoff_for([(float("-inf"), True)] * 100, 0.9) is None
