import csv
import io
import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support import PNG, is_good, numbered, outputs

from reflexion import Reflexion, Task, Verdict, events
from reflexion.background import Background
from reflexion.journal import Journal, exports
from reflexion.memory import Lessons
from reflexion.monitoring.stats import stats
from reflexion.parsing.records.writing import csv_lines


def played(journal, *answers, task="Ask ada@example.com.", check=is_good):
    actor = outputs(*answers)
    actor.instructions = "Be brief."
    return Reflexion(actor, check, numbered, attempts=len(answers), sinks=[journal]).run_sync(task).run_id


def said(role, content):
    return {"role": role, "content": content}


def test_each_training_format_holds_what_passed_redacted_and_with_its_source():
    journal = Journal(":memory:")
    mended, at_once = played(journal, "worse", "bad", "good"), played(journal, "good")
    unfit = [played(journal, "bad"), played(journal, "good", task=Task("See.", images=PNG))]
    unfit.append(played(journal, "good", check=lambda task, attempt: Verdict(True, self_checked=True)))
    found = {form: list(exports.export(journal, [mended, at_once, *unfit], form)) for form in exports._EXAMPLES}
    prompt, good = [said("system", "Be brief."), said("user", "Ask [email].")], said("assistant", "good")
    assert [one["messages"] for one in found["chat"]] == [[*prompt, good]] * 2
    assert [one["provenance"]["run_id"] for one in found["chat"]] == [mended, at_once]
    (triple,) = found["triples"]
    assert (triple["failed"], triple["reflection"], triple["fixed"]) == ("bad", "note 2", "good")
    assert triple["messages"][2:] == [
        said("assistant", "bad") | {"weight": 0},
        said("user", "bad is not good\n\nnote 2"),
        good,
    ]
    pairs = [(one["prompt"], one["chosen"], one["rejected"], one["provenance"]["attempts"]) for one in found["pairs"]]
    assert pairs == [(prompt, [good], [said("assistant", text)], [n, 3]) for n, text in ((1, "worse"), (2, "bad"))]
    assert found["openai-pairs"][1]["input"] == {"messages": prompt}
    assert found["openai-pairs"][1]["non_preferred_output"] == [said("assistant", "bad")]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\uff1d1", "- cmd|x", "\tx")),
        ("a;=1+1;b", "a;'=1+1;b"),
        ("a\n- b\n- cmd|x", "a\n- b\n'- cmd|x"),
        ("\r=1", "\\r=1"),
        ('a "b", c=d', 'a "b", c=d'),
        (-1.5, "-1.5"),
    ],
)
def test_no_cell_is_a_formula(value, cell):
    assert list(csv.reader(io.StringIO("".join(csv_lines([{"a": value}]))))) == [["\ufeffa"], [cell]]


def test_the_commands_export_by_format_and_by_suffix(cli):
    played(Journal(), "=bad", "good", task="=HYPERLINK(1)")
    Lessons(embedder=None).add("=cmd|x")
    assert json.loads(cli("runs", "export", "--format", "triples").stdout)["failed"] == "=bad"
    for command, column, cell in (("runs", "task", "'=HYPERLINK(1)"), ("lessons", "text", "'=cmd|x")):
        assert "Wrote 1 " in cli(command, "export", "--out", "x.csv").stderr
        assert [row[column] for row in csv.DictReader(Path("x.csv").read_text("utf-8-sig").splitlines())] == [cell]


def test_pruning_erases_old_runs_with_those_within_and_keeps_totals_and_queued_work(shared_location, cli):
    journal = Journal(shared_location)

    def days_ago(event):
        journal(replace(event, at=event.at - 10 * 86_400))

    inner = Reflexion(outputs("good"), is_good, numbered)
    old = Reflexion(inner, is_good, numbered, sinks=[days_ago]).run_sync("old").run_id
    new = played(journal, "good")
    assert cli("runs", "prune", "--keep-days", 5, "--store", shared_location).returncode == 2
    assert cli("runs", "prune", "--keep-days", 5, "--store", shared_location, "--yes").stdout == "Erased 1 run.\n"
    assert ([run.run_id for run in journal.runs()], journal.runs(parent_id=old)) == ([new], [])
    assert stats(journal.store, None, 30).total.runs == 2
    queued = Background(replace(inner, sinks=[journal])).submit("queued")
    time.sleep(0.01)
    assert (journal.prune(1e-9), [run.run_id for run in journal.runs()]) == (1, [queued])
    assert isinstance(journal.events(queued)[0], events.Started)
