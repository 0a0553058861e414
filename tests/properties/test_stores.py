"""Each store against one model of plain dictionaries, under any order of runs, changes and erasures."""

from dataclasses import dataclass, replace

import pytest
from faults.rig import RULE, signing
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from reflexion import InputError, Task
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store, tables

USERS = (None, "ada")
OWNERS = st.sampled_from([*USERS, "*"])
NOTES = st.sampled_from(["Orchard apples keep", "Orchard pears bruise", "Orchard plums stain"])
PICKS = st.integers(0, 5)


@dataclass
class Known:
    """`taught` is whether a run taught it. `changes` and `outcomes` are the lengths of those lists."""

    user: str | None
    text: str
    status: str = "active"
    taught: bool = False
    count: int = 1
    votes: int = 0
    changes: int = 1
    outcomes: int = 0


class Machine(RuleBasedStateMachine):
    """It writes through one handle and reads through another, whose index has to catch up as another process's does."""

    def __init__(self, writing, reading):
        super().__init__()
        with writing.writing() as connection:
            for table in (tables.lessons, tables.changes, tables.outcomes, tables.runs, tables.events):
                connection.execute(table.delete())
        self.lessons = Lessons(writing, embedder=None, withhold=False, examples=0)
        self.loop = replace(signing(writing), memory=self.lessons)
        self.reader, self.journal = Lessons(reading, embedder=None), Journal(reading)
        self.known, self.results = {}, []

    def pick(self, number):
        return [*self.known.items()][number % len(self.known)]

    def twin(self, user, text):
        return next((key for key, one in self.known.items() if (one.user, one.text) == (user, text)), None)

    def expect(self, lesson_id, new):
        """An equal lesson is counted again, and keeps its status."""
        if twin := self.twin(new.user, new.text):
            assert lesson_id in (twin, None)
            self.known[twin].count += 1
            self.known[twin].changes += 1
        else:
            assert lesson_id not in self.known
            self.known[lesson_id] = new

    @rule(user=OWNERS, text=NOTES, pending=st.booleans())
    def add(self, user, text, pending):
        added = self.lessons.add(text, user=user, pending=pending)
        self.expect(added.id, Known(user, text, "pending" if pending else "active"))

    @rule(user=st.sampled_from(USERS))
    def run(self, user):
        helping = {
            key for key, one in self.known.items() if (one.user, one.taught, one.status) == (user, True, "active")
        }
        self.results.append(result := self.loop.run_sync(Task("Greet the customer.", user=user)))
        assert ({lesson.id for lesson in result.lessons}, result.warnings) == (helping, ())
        for key in helping:
            self.known[key].outcomes += 1
        if not helping:
            self.expect(result.learned[0].id if result.learned else None, Known(user, RULE, taught=True))

    @precondition(lambda self: self.results)
    @rule(number=PICKS)
    def learn_again(self, number):
        self.lessons.learn(replace(self.results[number % len(self.results)], learned=()))

    @precondition(lambda self: self.known)
    @rule(number=PICKS, text=NOTES)
    def edit(self, number, text):
        key, one = self.pick(number)
        text = "Sign as Support" if one.taught else text
        if self.twin(one.user, text) not in (None, key):
            with pytest.raises(InputError, match="already says that"):
                self.lessons.edit(key, text)
        else:
            self.lessons.edit(key, text)
            one.text, one.changes = text, one.changes + (text != one.text)

    @precondition(lambda self: self.known)
    @rule(number=PICKS, steps=st.sampled_from([[1], [-1], [-1] * 3]))
    def vote(self, number, steps):
        key, one = self.pick(number)
        for step in steps:
            self.lessons.vote(key, "up" if step > 0 else "down")
            one.votes, one.changes = one.votes + step, one.changes + 1
            if one.votes <= -3 and one.status == "active":
                one.status, one.changes = "retired", one.changes + 1

    @precondition(lambda self: self.known)
    @rule(number=PICKS)
    def retire_or_approve(self, number):
        key, one = self.pick(number)
        if one.status == "active":
            self.lessons.retire(key)
            one.status = "retired"
        else:
            self.lessons.approve(key)
            one.status, one.votes = "active", 0 if one.status == "retired" else one.votes
        one.changes += 1

    @precondition(lambda self: len(self.known) > 1)
    @rule(user=OWNERS)
    def forget(self, user):
        known = {key: one for key, one in self.known.items() if one.user != user}
        results = [result for result in self.results if result.task.user != user]
        assert self.lessons.forget(user) == (len(self.known) - len(known), len(self.results) - len(results))
        self.known, self.results = known, results

    @invariant()
    def holds_what_the_model_holds(self):
        assert self.known == {
            one["id"]: Known(
                *(one["user"], one["text"], one["status"], bool(one["origin"]), one["count"], one["votes"]),
                *(len(one["history"]), len(one["outcomes"])),
            )
            for one in self.reader.export(everyone=True)
        }
        assert {run.run_id for run in self.journal.runs(limit=None)} == {result.run_id for result in self.results}

    @invariant()
    def finds_each_users_active_notes_and_no_others(self):
        for user in USERS:
            notes = {key for key, one in self.known.items() if one.status == "active" and not one.taught}
            for query in ("orchard", "pears"):
                due = {key for key in notes if self.known[key].user in (user, "*")}
                due = {key for key in due if query in self.known[key].text.lower()}
                assert {lesson.id for lesson in self.reader.search(query, user, k=9)} == due


@pytest.mark.parametrize("kind", ["memory", "sqlite", "postgres"])
def test_a_store_agrees_with_the_model(kind, request):
    location = request.getfixturevalue("new_database")() if kind == "postgres" else "s.db"
    stores = [Store(":memory:")] * 2 if kind == "memory" else [Store(location), Store(location)]
    run_state_machine_as_test(lambda: Machine(*stores), settings=settings(max_examples=8, stateful_step_count=20))
