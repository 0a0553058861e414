import gzip
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from support import ROOT, needs

from reflexion import InputError, Reflexion, Verdict, reflectors
from reflexion.memory import Lessons

RULE = "Money must be integer cents."


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments], check=True)


@pytest.fixture(autouse=True)
def _repositories():
    needs("git")
    for name in ("shop", "lab"):
        git("init", "-q", name)
    git("-C", "shop", "commit", "-q", "--allow-empty", "-m", "start")
    git("-C", "shop", "worktree", "add", "-q", "../branch")
    Path("shop/src").mkdir()


def check(task, attempt):
    return Verdict(attempt.output == "total in cents", feedback=RULE)


def attempts_in(folder, *location, **options):
    with chdir(folder):
        lessons = Lessons(*location, embedder=None, **options)
    agent = lambda brief: "total in cents" if RULE in str(brief) else "total"  # noqa: E731
    return len(Reflexion(agent, check, reflectors.Feedback(), memory=lessons).run_sync("Add up the total.").trials)


@pytest.mark.parametrize("mode", ["similar", "recent"])
def test_a_repository_shares_with_its_folders_and_worktrees_and_no_one_else(mode):
    folders = ("shop", "shop/src", "branch", "lab", ".", "lab")
    assert [attempts_in(folder, mode=mode) for folder in folders] == [2, 1, 1, 2, 2, 1]


def test_a_named_project_or_store_is_one_wherever_it_is_used(tmp_path):
    assert [attempts_in(folder, project="ours") for folder in ("shop", "lab")] == [2, 1]
    assert [attempts_in(folder, tmp_path / "team.db") for folder in ("shop", "lab")] == [2, 1]
    assert attempts_in("lab") == 2


def test_retiring_a_lesson_in_one_project_leaves_its_twin_in_another():
    for folder in ("shop", "lab"):
        attempts_in(folder)
    with chdir("shop"):
        shop = Lessons(embedder=None)
    (lesson,) = shop.list()
    shop.retire(lesson.id)
    assert [attempts_in(folder) for folder in ("shop", "lab")] == [2, 1]


def test_an_export_joins_the_project_that_imports_it():
    attempts_in("shop")
    with chdir("shop"):
        records = list(Lessons(embedder=None).export())
    with chdir("lab"):
        assert Lessons(embedder=None).import_(records) == 1
    assert attempts_in("lab") == 1


def test_the_command_lists_this_projects_lessons_and_names_the_others(cli):
    cli("lessons", "add", RULE, "--project", "ours")
    here, there = cli("lessons", "list"), cli("lessons", "list", "--project", "ours")
    assert (RULE in here.stdout, RULE in there.stdout, "name another: ours" in here.stderr) == (False, True, True)


def test_a_blank_project_is_refused():
    with pytest.raises(InputError, match="needs a name"):
        Lessons(project=" ")


def test_a_lesson_from_before_there_were_projects_is_seen_in_each():
    Path("old.db").write_bytes(gzip.decompress((ROOT / "tests/release/formats/6/store.db.gz").read_bytes()))
    for project in ("shop", "blog"):
        found = Lessons("old.db", embedder=None, project=project, stale_days=None).search("price of a desk lamp", "ada")
        assert [lesson.text for lesson in found] == ["Prices must name their currency."]
