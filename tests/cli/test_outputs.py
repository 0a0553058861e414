"""No slip destroys data."""

import json
import time
from pathlib import Path

import pytest

from reflexion.memory import Lessons

AGENT = ("--agent", "echo hi", "--check", "sh check.sh")


@pytest.mark.parametrize(
    "command",
    [
        ("runs", "export", "--store", "s.db", "--out", "s.db"),
        ("lessons", "export", "--out", "s.db"),
        ("lessons", "export", "--store", "s.db", "--out", "link"),
        ("runs", "export", "--store", "s.db", "--out", "s.db-wal"),
        ("runs", "export", "--job", "job.toml", "--out", "job.toml"),
        ("batch", "tasks.csv", *AGENT, "--out", "r.jsonl", "--csv", "s.db"),
        ("batch", "tasks.csv", *AGENT, "--out", "new.db", "--store", "new.db"),
        ("batch", "tasks.csv", *AGENT, "--out", "r.jsonl", "--csv", "check.sh"),
        ("compare", "tasks.csv", *AGENT, "--html", "tasks.csv"),
        ("compare", "tasks.csv", *AGENT, "--job", "job.toml", "--html", "job.toml"),
    ],
    ids=" ".join,
)
def test_an_output_cannot_overwrite_a_store_or_an_input(cli, command):
    lessons = Lessons("s.db", embedder=None)
    lessons.add("Use metric units.")
    lessons.close()
    Path("link").symlink_to("s.db")
    for name, text in {"tasks.csv": "prompt\nGreet.\n", "job.toml": "attempts = 1\n", "check.sh": "true\n"}.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = cli(*command)
    assert (done.returncode, "name another" in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_an_import_that_would_share_lessons_asks_first(cli):
    Path("job.toml").write_text('store = "s.db"\n[lessons]\nembedder = "none"\napproval = true\n')
    Path("l.csv").write_text("text,user\nUse metric units.,*\nSign each letter.,ada\n")
    refused = cli("lessons", "import", "l.csv", "--job", "job.toml")
    assert (refused.returncode, "1 lesson in that file would be shown to all users" in refused.stderr) == (2, True)
    assert Lessons("s.db", embedder=None).list(everyone=True) == []
    assert "they wait" in cli("lessons", "import", "l.csv", "--job", "job.toml", "--yes").stdout
    assert [one.status for one in Lessons("s.db", embedder=None).list(everyone=True)] == ["pending"] * 2


def test_an_old_export_is_usable_when_it_arrives():
    source = Lessons(":memory:", embedder=None)
    source.add("Use metric units.")
    (record,) = source.export()
    Path("old.jsonl").write_text(json.dumps(record | {"used_at": time.time() - 200 * 86_400}))
    target = Lessons(":memory:", embedder=None)
    target.import_("old.jsonl")
    assert [lesson.text for lesson in target.search("metric units")] == ["Use metric units."]
