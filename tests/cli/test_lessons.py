import json
from pathlib import Path

import pytest
from working import measured_lessons

from reflexion.memory import Lessons

CHECK = "grep -q EUR || { echo 'prices must name their currency'; exit 1; }"


@pytest.fixture
def lessons(cli):
    def run(*arguments):
        done = cli("lessons", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_memory_is_on_by_default_for_each_user_and_show_tells_the_story(cli, server, shared_location):
    server.script = [lambda request: "It is 5 EUR" if "currency" in str(request) else "It is 5"]

    def attempts(task, *more):
        done = cli(
            "run",
            task,
            *server.options,
            "--check",
            CHECK,
            "--reflect",
            "feedback",
            "--store",
            shared_location,
            "--json",
            *more,
        )
        return len(json.loads(done.stdout)["trials"])

    lamp, chair = "Quote the price of a desk lamp", "Quote the price of a chair"
    runs = [
        (lamp, "--user", "ada"),
        (chair, "--user", "ada"),
        (chair, "--user", "ada", "--no-memory"),
        (chair, "--user", "bob"),
    ]
    assert [attempts(*run) for run in runs] == [2, 1, 2, 2]
    story = cli("lessons", "show", "--user", "ada", "--store", shared_location).stdout
    for part in ("their currency.", lamp, "attempt 2 mended attempt 1", "actor: m", "1 of 1 passed with it"):
        assert part in story


def test_a_lessons_life(cli, lessons):
    lesson = lessons("add", "Use \x1b[2Jtabs", "--task", "Indent a makefile", "--user", "ada", "--tag", "code")["id"]
    assert r"Use \x1b[2Jtabs" in cli("lessons", "list").stdout
    assert [len(lessons("search", "indent my makefile", *user)) for user in (["--user", "ada"], [])] == [1, 0]
    assert lessons("edit", lesson[:6], "Use real tabs")["version"] == 2
    assert lessons("vote", lesson, "up")["votes"] == 1
    assert cli("lessons", "retire", lesson, "--user", "bob").returncode == 2
    assert lessons("retire", lesson, "--reason", "outdated")["reason"] == "by hand: outdated"
    assert (lessons("list"), len(lessons("list", "--status", "retired"))) == ([], 1)
    assert lessons("approve", lesson)["status"] == "active"
    assert lessons("reindex") == {"lessons": 1}
    assert len(lessons("prune", "--stale-days", "0.0000001")) == 1
    actions = [change["action"] for change in lessons("show", lesson)["history"]]
    assert actions == ["added", "edited", "voted up", "retired", "restored", "retired"]


def test_lessons_are_filtered_sorted_and_retired_many_at_once(cli, lessons):
    measured_lessons(Lessons("s.db", embedder=None), harmful=2, helpful=1, idle=2, unused=3)
    store = ("--store", "s.db")
    assert (
        "8 lessons. By --effect: 1 helpful, 2 harmful, 2 no-effect, 3 unused" in cli("lessons", "list", *store).stderr
    )
    assert "helpful" in lessons("list", "--sort", "best", "--limit", "1", *store)[0]["text"]
    for given, advice in (([], "say what to retire"), (["--effect", "unused"], "retire 3 lessons")):
        refused = cli("lessons", "retire", *given, *store)
        assert (refused.returncode, advice in refused.stderr) == (2, True)
    retired = lessons("retire", "--effect", "unused", "--yes", *store)
    assert [lesson["reason"] for lesson in retired] == ["by hand: unused"] * 3
    ids = [lesson["id"] for lesson in lessons("list", "--effect", "harmful", *store)]
    assert cli("lessons", "retire", *ids, "ffffff", *store).returncode == 2
    assert len(lessons("retire", *ids, *store)) == 2
    assert len(lessons("list", *store)) == 3


def test_export_import_and_forget(cli, lessons):
    Path("l.txt").write_text("Use tabs\nBe brief\n")
    assert lessons("import", "l.txt", "--user", "ada") == {"lessons": 2}
    cli("lessons", "export", "--out", "all.jsonl")
    assert Path("all.jsonl").stat().st_mode & 0o077 == 0
    refused = cli("lessons", "forget", "--user", "ada")
    assert (refused.returncode, "--yes" in refused.stderr) == (2, True)
    assert lessons("forget", "--user", "ada", "--yes") == {"lessons": 2, "runs": 0}
    assert lessons("import", "all.jsonl") == {"lessons": 2}
    assert cli("lessons", "export").stdout == Path("all.jsonl").read_text()


def test_a_wrong_key_is_one_line(cli):
    cli("lessons", "list", REFLEXION_KEY="right")
    done = cli("lessons", "list", REFLEXION_KEY="wrong")
    assert (done.returncode, done.stderr.count("\n"), "wrong key" in done.stderr) == (3, 1, True)
