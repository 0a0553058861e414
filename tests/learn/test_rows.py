import re
from pathlib import Path

import pytest
from labelled import write

from reflexion import InputError, Task
from reflexion.learn.labels import doubts_on_spelling
from reflexion.learn.rows import TrainingRow, read_rows
from reflexion.learn.splitting import split


def read(*records, **columns):
    found = read_rows(write("rows.jsonl", records), columns)
    return [(row.task.prompt, row.answer, row.rejected, row.comment) for row in found.rows]


def chat(*turns, **others):
    return {"messages": [{"role": role, "content": content} for role, content in turns], **others}


@pytest.mark.parametrize(
    ("record", "row"),
    [
        ({"prompt": "a", "target": 0}, ("a", "0", "", "")),
        ({"prompt": "a", "target": {"n": 1}}, ("a", '{"n": 1}', "", "")),
        ({"prompt": "a", "target": ["b", "c"]}, ("a", "b", "", "")),
        ({"prompt": "a", "label": False}, ("a", "false", "", "")),
        ({"prompt": "a", "completion": " b"}, ("a", "b", "", "")),
        (chat(("system", "s"), ("user", "a"), ("assistant", "b")), ("a", "b", "", "")),
        (chat(("user", [{"type": "text", "text": "a"}]), ("assistant", "b")), ("a", "b", "", "")),
        (
            chat(("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d")),
            ("User: a\n\nAssistant: b\n\nUser: c", "d", "", ""),
        ),
        ({"input": [{"role": "user", "content": "a"}], "ideal": ["b", "c"]}, ("a", "b", "", "")),
        (chat(("user", "a"), ("assistant", "b"), grade="down", correction="c"), ("a", "c", "b", "")),
        (chat(("user", "a"), ("assistant", "b"), rating="👎"), ("a", "", "b", "")),
        ({"input": "a", "output": "b", "grade": True}, ("a", "b", "", "")),
        ({"prompt": "a", "output": "b", "rating": "5/5", "comment": "Great!"}, ("a", "b", "", "")),
        ({"prompt": "a", "output": "b", "score": 0.5}, ("a", "", "b", "")),
        ({"prompt": "a", "output": "b", "comment": "too long"}, ("a", "", "b", "too long")),
        ({"prompt": "a", "output": "b", "grade": "thumbs_up", "correction": "c"}, ("a", "c", "b", "")),
        ({"prompt": "a", "output": "b"}, ("a", "", "", "")),
        ({"prompt": "a", "output": "b", "grade": 1, "correction": float("nan")}, ("a", "b", "", "")),
        ({"prompt": "a", "output": "b", "grade": "N/A", "comment": "-"}, ("a", "", "", "")),
        ({"prompt": "a", "target": float("nan")}, ("a", "", "", "")),
        (chat(("System", "s"), ("USER", "a"), ("Assistant ", "b")), ("a", "b", "", "")),
    ],
)
def test_labels_chats_and_logs_are_read(record, row):
    assert read(record, record | {"note": 1})[-1] == row


def test_a_table_is_read_with_its_own_names():
    Path("log.csv").write_text("Question;Reply;OK;Fix\nWhere?;here;yes;\nWhen?;never;no;soon\nWhy?;so;;\n")
    columns = {"prompt": "Question", "output": "Reply", "grade": "OK", "correction": "Fix"}
    assert [row.answer for row in read_rows("log.csv", columns).rows] == ["here", "soon", ""]


@pytest.mark.parametrize(
    ("record", "columns", "message"),
    [
        ({"prompt": "a", "output": "b", "rating": 4}, {}, 'line 1: "4" is no grade that can be read in one way'),
        ({"prompt": "a", "answer": "b", "grade": "bad"}, {}, 'line 1: there is a grade, but no "output"'),
        ({"prompt": "a", "answer": "b", "label": "c"}, {}, 'line 1: "label" or "answer" may be the right answer'),
        ({"prompt": "a", "output": "b", "marks": 1}, {"grade": "mark"}, 'no column "mark"; did you mean "marks"'),
        (chat(("user", "a"), ("bot", "b")), {}, 'line 1: "bot" is no role'),
        ({"messages": ["a"]}, {}, "line 1: each message must be an object"),
        (chat(("assistant", "b")), {}, "line 1: the chat has no message from the user"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(record, columns, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(record, **columns)


def test_a_shared_system_message_is_the_instructions_and_differing_ones_are_part_of_the_task():
    first = chat(("system", "In French."), ("user", "a"), ("assistant", "b"))
    assert read_rows(write("rows.jsonl", [first]), {}).instructions == "In French."
    other = chat(("system", "In German."), ("user", "a"), ("assistant", "c"))
    assert [row[:2] for row in read(first, other)] == [("In French.\n\na", "b"), ("In German.\n\na", "c")]


def test_a_task_with_several_answers_keeps_the_correction_or_the_commonest():
    labels = [{"prompt": "a", "target": target} for target in "xyyz"]
    assert read(*labels) == [("a", "y", "", "")]
    assert read({"prompt": "a", "output": "y", "correction": "w"}, *labels) == [("a", "w", "y", "")]


def test_near_duplicates_are_on_one_side():
    stories = [" ".join(f"w{story}x{word * story % 97}" for word in range(20)) for story in range(1, 41)]
    rows = [TrainingRow(Task(story + ending, target="same")) for story in stories for ending in ("", "!", " Thanks")]
    parts = split(rows, 0.2, seed=0)
    held_out = [row.task.prompt[:60] for row in parts.held_out]
    assert len(set(held_out)) == len(held_out) > 10
    assert not set(held_out) & {row.task.prompt[:60] for row in parts.training}
    assert len(parts.training) + len(parts.held_out) + parts.set_aside == len(rows)


def test_a_spreadsheets_errors_are_no_labels():
    labels = ["#N/A", "#DIV/0!", "#general"]
    found = read_rows(write("rows.jsonl", [{"prompt": f"Is {one}", "label": one} for one in labels]), {})
    assert ([row.answer for row in found.rows], found.left_out.total()) == (["#general"], 2)


def test_a_label_with_two_spellings_is_pointed_out():
    (doubt,) = doubts_on_spelling(["Late_Fee", "late_fee", "late_fee", "1", "-1"])
    assert doubt.startswith('"late_fee" (2 rows) and "Late_Fee" (1 row) are kept as different answers')
