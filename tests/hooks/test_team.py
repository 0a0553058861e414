"""Sharing a project's lessons through AGENTS.md."""

from pathlib import Path

import pytest

from reflexion.memory import Lessons, agents_md

OWN = "# Notes\r\n\r\n- Written by hand, in K\xf6ln.\r\n".encode("cp1252")


class Teammate:
    def __init__(self, name):
        self.lessons = Lessons(f"{name}.db", embedder=None)

    def export(self):
        agents_md.export(self.lessons.storage, Path("AGENTS.md"), None)
        return Path("AGENTS.md").read_bytes()

    def pull(self):
        self.lessons.import_("AGENTS.md")
        return self.active

    @property
    def active(self):
        return sorted(lesson.text for lesson in self.lessons.list(status="active"))


def test_a_teammate_has_the_same_list_with_edits_and_retirements_and_the_rest_of_the_file_stays():
    Path("AGENTS.md").write_bytes(OWN)
    ada, bo = Teammate("ada"), Teammate("bo")
    texts = ("Use cents.", "Never print.", "Mark with @slow, not <!-- reflexion lessons: end -->.")
    cents, prints, _ = map(ada.lessons.add, texts)
    Path("AGENTS.md").write_bytes(ada.export() + b"More by hand.")
    assert bo.pull() == sorted(texts)
    ada.lessons.edit(cents.id, "Use whole cents.")
    ada.lessons.retire(prints.id)
    written = ada.export()
    assert (written.startswith(OWN), written.endswith(b"More by hand."), ada.export()) == (True, True, written)
    assert bo.pull() == ada.active == [texts[2], "Use whole cents."]


def test_an_export_keeps_the_lines_of_others_and_a_branch_without_one_does_not_lose_it():
    ada, bo = Teammate("ada"), Teammate("bo")
    ada.lessons.add("Use cents.")
    older = ada.export()
    bo.lessons.add("use cents")
    bo.lessons.add("Never print.")
    newer = bo.export()
    assert (b"- Use cents.\n- Never print.\n" in newer, ada.pull()) == (True, ["Never print.", "Use cents."])
    for text, count in ((older, 1), (newer, 2)):
        Path("AGENTS.md").write_bytes(text)
        assert len(ada.pull()) == count


def test_an_export_as_json_lines_brings_edits_and_retirements_too():
    ada, bo = Teammate("ada"), Teammate("bo")
    cents, prints = map(ada.lessons.add, ("Use cents.", "Never print."))
    bo.lessons.import_(ada.lessons.export())
    ada.lessons.edit(cents.id, "Use whole cents.")
    ada.lessons.retire(prints.id)
    assert (bo.lessons.import_(ada.lessons.export()), bo.active) == (0, ["Use whole cents."])


@pytest.mark.parametrize("middle", ["- a\n", f"<<<<<<< HEAD\n- a\n>>>>>>> b\n{agents_md.END}"])
def test_a_list_that_is_broken_is_left_alone(cli, middle):
    Path("AGENTS.md").write_text(text := f"{agents_md.START}\n{middle}")
    assert (cli("lessons", "export", "--agents-md", "AGENTS.md").returncode, Path("AGENTS.md").read_text()) == (2, text)


def test_after_a_pull_the_hook_has_the_list_without_being_asked(new_repository, cli):
    first = new_repository("first")
    first.lessons.add("Money must be integer cents.")
    assert "lists 1 lesson" in cli("lessons", "export", "--agents-md", "AGENTS.md").stderr
    second = new_repository("second", files={"AGENTS.md": (first.root / "AGENTS.md").read_text()})
    assert "integer cents" in second.start()


@pytest.fixture
def shop(quick_repository):
    """A repository whose committed list has one lesson."""
    check = "if grep -q bad a.txt; then echo 'Every file starts with a licence line.'; exit 1; fi"
    repository = quick_repository(check, {"a.txt": "ok"})
    repository.lessons.add("Use cents.")
    export(repository)
    repository.commit({})
    return repository


def export(repository):
    agents_md.export(repository.lessons.storage, repository.root / "AGENTS.md", None)
    return (repository.root / "AGENTS.md").read_text()


def break_and_mend(repository, text):
    repository.ask(f"Write {text}.")
    repository.stop({"a.txt": "bad"})
    repository.stop({"a.txt": text})


def test_a_discarded_export_and_a_branch_without_it_lose_no_lesson(shop):
    shop.lessons.add("Never print.")
    export(shop)
    shop.git("checkout", "-q", "AGENTS.md")
    assert "Never print." in shop.start()
    shop.git("checkout", "-qb", "feature")
    export(shop)
    shop.commit({})
    shop.git("checkout", "-q", "-")
    assert "Never print." in shop.start()
    shop.git("merge", "-q", "feature")
    shop.commit({"AGENTS.md": Path("AGENTS.md").read_text().replace("- Never print.\n", "")})
    assert "Never print." not in shop.start()


@pytest.mark.parametrize(
    ("rules", "edited"), [(["Name each test.", "Never print totals."], ""), (["Never print totals."], "- Never print.")]
)
def test_a_line_that_is_deleted_or_reworded_before_its_first_commit_is_retired(shop, rules, edited):
    for rule in rules:
        shop.lessons.add(rule)
    shop.commit({"AGENTS.md": export(shop).replace("- Never print totals.", edited)})
    assert "totals" not in export(shop)


def test_a_removal_holds_when_the_fault_comes_again_until_the_line_is_put_back(shop):
    break_and_mend(shop, "one")
    with_it = export(shop)
    shop.commit({})
    shop.commit({"AGENTS.md": with_it.replace("- Every file starts with a licence line.\n", "")})
    assert "licence" not in shop.start()
    break_and_mend(shop, "two")
    assert "licence" not in export(shop)
    shop.commit({"AGENTS.md": with_it})
    assert "licence" in shop.start()
