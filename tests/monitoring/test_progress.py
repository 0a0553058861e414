"""Whether memory helps, as the overview and `reflexion stats` tell it."""

import gzip
import json
from pathlib import Path

import pytest
from support import ROOT
from working import work

from reflexion import Verdict
from reflexion.background import review
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.monitoring.answer import answer, percent
from reflexion.monitoring.progress import Tally, progress
from reflexion.monitoring.stats import stats
from reflexion.store import Store


def measured(store, user=None, chosen="", days=30):
    return progress(store, user, stats(store, user, days), chosen)


@pytest.mark.parametrize(
    ("helped", "alone", "said"),
    [
        (
            [1] * 18 + [2] * 2,
            [1] * 4 + [2] * 16,
            "90% of runs pass at the first try, up from 20% without it, and a solved task takes 39% fewer tokens.",
        ),
        (
            [2] * 20,
            [1] * 20,
            "only 0% of runs pass at the first try, down from 100% without it, and a solved task takes 100% more",
        ),
        (
            [1] * 7 + [2] * 5,
            [1] * 6 + [2] * 6,
            "58% of runs pass at the first try with it and 50% without, with no clear change in tokens",
        ),
        ([1] * 30, [2] * 3, "too early to tell what memory does: 30 runs had it and 3 did not"),
    ],
)
def test_the_answer_claims_only_what_the_runs_show(helped, alone, said):
    store = Store(":memory:")
    work(store, helped, memory=True)
    work(store, alone)
    assert said in answer(measured(store))


def test_with_few_runs_without_memory_the_answer_is_the_trend():
    store = Store(":memory:")
    work(store, [2] * 12, memory=True, days_ago=5)
    work(store, [1] * 14, memory=True)
    assert answer(measured(store)) == "The first-try rate rose from 0% in the first 12 runs to 100% in the last 14."


def test_an_agent_that_reports_no_tokens_makes_no_saving():
    store = Store(":memory:")
    work(store, [1] * 10, memory=True)
    work(store, [1] * 30, memory=True, tokens=0, check="coding agent")
    work(store, [1] * 10)
    assert "no clear change in tokens" in answer(measured(store))


def test_kinds_are_named_for_their_owners_alone_sealed_and_forgotten(monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", "a key")
    store = Store("s.db")
    work(store, [1, 1, 1], user="ada", instructions="Count the quokkas.\nBe exact.", project="/srv/zoology")
    work(store, [1, 1], user="bob", check="coding agent")
    work(store, [2], user="bob", task="Weigh a wombat.")
    titles = ["Count the quokkas.", "Coding agents", 'The check of "Weigh a wombat."']
    kinds = measured(store).kinds
    assert [kind.title for kind in kinds] == titles
    assert [kind.title for kind in measured(store, "bob").kinds] == titles[1:]
    assert [measured(store, user, kinds[0].key).total.overall.runs for user in (None, "ada", "bob")] == [3, 3, 0]
    stored = b"".join(path.read_bytes() for path in Path().glob("s.db*"))
    assert not any(word in stored for word in (b"quokka", b"zoology", b"wombat"))
    Lessons(store, embedder=None).forget("ada")
    assert [kind.title for kind in measured(store).kinds] == titles[1:]


def test_a_sample_task_goes_with_its_run_and_a_later_one_takes_its_place(shared_location):
    store = Store(shared_location)
    work(store, [1], task="An old task.", days_ago=9)
    Journal(store).prune(5)
    assert "old" not in measured(store).kinds[0].title
    for task in ("A new task.", "A newer task."):
        work(store, [1], task=task)
    assert [kind.title for kind in measured(store).kinds] == ['The check of "A new task."']


def test_an_overruled_run_moves_within_its_group_and_stays_failed():
    store = Store(":memory:")
    [run_id] = work(store, [1], memory=True, instructions="Write to ada@example.com.")
    review.feedback(Journal(store), Lessons(store, embedder=None), run_id, Verdict(False, feedback="Too cold."), None)
    group = measured(store).total.with_memory
    assert (group.runs, group.first_try, group.solved, Journal(store).runs()[0].status) == (1, 0, 0, "failed")


def test_runs_of_the_earlier_release_count_in_all_and_have_no_kind_even_when_reopened():
    Path("s.db").write_bytes(gzip.decompress((ROOT / "tests/release/formats/6/store.db.gz").read_bytes()))
    journal = Journal("s.db")
    passed = next(run for run in journal.runs() if run.passed)
    review.dismiss(journal, passed.run_id)
    review.feedback(journal, None, passed.run_id, Verdict(False), None)
    found = measured(journal.store, days=36_500)
    assert found.total.overall.runs == stats(journal.store, None, 36_500).total.runs > 0
    assert (found.kinds, found.total.with_memory, found.total.without_memory) == ([], Tally(), Tally())


def test_only_all_is_100_percent_and_only_none_is_0():
    assert [*map(percent, (249 / 250, 0.99999, 1, 0.0001, 0))] == ["99.6%", "99.9%", "100%", "0.1%", "0%"]


def test_the_command_gives_the_same_answer_first(cli):
    store = Store("s.db")
    work(store, [1] * 12, memory=True)
    work(store, [2] * 12)
    first, second, *_ = cli("stats", "--store", "s.db").stdout.splitlines()
    assert first == answer(measured(store))
    assert "12 of 12 at the first try, 100 tokens per solved task; without: 0 of 12" in second
    assert json.loads(cli("stats", "--store", "s.db", "--json").stdout)["memory"]["without"]["tokens"] == 2400
