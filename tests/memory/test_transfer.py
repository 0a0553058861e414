from pathlib import Path

import pytest

from reflexion import InputError
from reflexion.memory import Lessons


def imported(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding)
    lessons = Lessons("s.db", embedder=None)
    lessons.import_(name)
    return sorted((lesson.text, lesson.user) for lesson in lessons.list(everyone=True))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", 'text,user\n"Use é, not e",007\nBe brief,\n'),
        ("l.csv", "Our lessons\n\n User ; Lesson \n007;Use é, not e\n;\n;Be brief"),
        ("l.csv", 'sep=;\r\n"Text";"User";\r\n"Use é, not e";"007";\r\nBe brief\r\n'),
        ("l.tsv", "text\tuser\nUse é, not e\t007\nBe brief\t\n"),
        ("l.txt", "text\tuser\nUse é, not e\t007\nBe brief\t\n"),
        ("l.jsonl", '{"Text": "Use é, not e", "user": "007"}\n\n{"text": "Be brief", "user": null}'),
        ("l.json", '[\n {"text": "Use é, not e", "user": "007"},\n "Be brief"\n]'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(name, text, encoding):
    assert imported(name, text, encoding) == [("Be brief", None), ("Use é, not e", "007")]


@pytest.mark.parametrize(
    ("name", "text"), [("l.md", "# Ours\n\n- Use é, not e\n2. Be brief\n"), ("l.csv", "text\nUse é, not e\nBe brief")]
)
def test_a_lesson_on_each_line(name, text):
    assert imported(name, text) == [("Be brief", None), ("Use é, not e", None)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.jsonl", '{"text": "ok"}\n{"text": \n{"text": "ok too"}', "line 2: not JSON"),
        ("l.jsonl", '{"text": "ok"}\n\n{"txt": "x"}', "line 3: a lesson needs a text"),
        ("l.jsonl", '{"text": "ok"}\n{"text": "x", "history": [], "status": "odd"}', "line 2: status"),
        ("l.csv", "text,user\nok,a\nUse a, not b,ada", "line 3: more cells"),
        ("l.csv", 'text,user\nok,a\n"open,b\nmore,c', "line 3: a quote"),
        ("l.csv", "ok,a\nfine,b", 'no column is headed "text"'),
        ("l.txt", "ok\n" + "x" * 2001, "line 2: a lesson may have 2,000"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(name, text, message):
    with pytest.raises(InputError, match=message):
        imported(name, text)
    assert Lessons("s.db", embedder=None).list(everyone=True) == []
