"""`Lessons`, the public class of the lesson store: a loop's memory, and the methods that manage it."""

from __future__ import annotations

import builtins
import copy
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, func, select

from reflexion.core import ambient, events
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.text import encodable, plain
from reflexion.core.values import Example, Lesson
from reflexion.memory import embedders, forgetting, lesson_rows, measuring, transfer, upkeep, vectors
from reflexion.memory.examples.experience import RunExamples
from reflexion.memory.examples.index import ExampleIndex
from reflexion.memory.examples.managing import Examples
from reflexion.memory.examples.pool import ExamplePool
from reflexion.memory.examples.rows import StoredExample
from reflexion.memory.extract.small_writer import SmallWriter
from reflexion.memory.extract.writer import Writer
from reflexion.memory.hearing import Hearing
from reflexion.memory.learning import Learning
from reflexion.memory.lesson import Change, Outcome, Status, StoredLesson, facets_of
from reflexion.memory.project import current_project
from reflexion.memory.proposals import Proposals
from reflexion.memory.recall import Recall
from reflexion.memory.search import Search
from reflexion.memory.storage import Storage, author
from reflexion.memory.usefulness import Usefulness
from reflexion.models import Model, resolve
from reflexion.models.names import is_local
from reflexion.parsing.files import PathLike
from reflexion.redact import Redactor
from reflexion.settings.lessons import Policy
from reflexion.store import Store
from reflexion.store.faults import across_restarts
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import lessons as table

_VOTED_OUT = -3


class Lessons:
    """A loop's `memory`: the lessons and examples in the store at `location`, by default in `REFLEXION_HOME`.

    `writer` is the model that words the rules. It defaults to the reflector's model, if there is one; with None or
    "none", no model is used. `project` keeps the lessons of different projects apart. In the default store, it defaults
    to the git repository that the program runs in. `embedder` is `auto` (MiniLM where the `semantic` extra is
    installed), `none`, a hosted model's name or a function. The other options are the fields of `Policy`.

    A method's `by` is recorded as the author of the change, and defaults to the login name. A prefix of a lesson's id
    can be given in place of the id.
    """

    def __init__(
        self,
        location: PathLike | Store | None = None,
        *,
        embedder: str | embedders.Embedder | None = "auto",
        redact: Redactor | None = None,
        writer: str | Model | None = "auto",
        project: str | None = None,
        **policy: Any,
    ) -> None:
        self._policy = Policy.of(policy)
        self._embedder = embedders.resolve(embedder)
        if isinstance(location, Store):
            self._store = location
        else:
            self._store = Store(location)
        self._writer = writer if writer in ("auto", "none", None) else resolve(writer or "")
        if project is None:
            project = ""
            if self._store.is_default:
                project = current_project()
        elif not isinstance(project, str) or not project.strip():
            raise InputError(f"a project needs a name, not {project!r}")
        self._storage = Storage(
            self._store, self._embedder, redact or Redactor(), self._policy, encodable(project.strip())
        )
        self._search = Search(self._store, self._embedder, self._policy.half_life_days)
        self._example_index = ExampleIndex(self._store, self._embedder)
        self._vectors_of_proposals: dict[tuple[str, str], vectors.Matrix] = {}

    @property
    def examples(self) -> Examples:
        return Examples(self._storage)

    @property
    def project(self) -> str:
        """The project's name, or "" if the whole store is one project."""
        return self._storage.project

    @property
    def storage(self) -> Storage:
        return self._storage

    @property
    def needs_approval(self) -> bool:
        return self._policy.approval

    def within(self, project: str) -> Lessons:
        """Return a view of the same store for another project, or for all projects with ""."""
        other = copy.copy(self)
        other._storage = replace(self._storage, project=project)
        return other

    def without_examples(self) -> Lessons:
        """Return a view that neither shows nor keeps examples, for output that no task can reuse, such as a diff."""
        other = copy.copy(self)
        other._storage = replace(self._storage, policy=replace(self._policy, examples=0))
        return other

    def for_the_unnamed(self) -> Lessons:
        """Return a view for learning from strangers who give no name: rules wait for approval, and no pass is kept."""
        other = copy.copy(self)
        other._storage = replace(self._storage, policy=replace(self._policy, approval=True, examples=0))
        return other

    @property
    def proposals(self) -> Proposals:
        return Proposals(self._storage, self._vectors_of_proposals)

    def hearing(self, run: Result) -> Hearing:
        """Return what takes in an end user's comment or correction on `run`."""
        writer = self._writer_now()
        return Hearing(self._storage, self._experience_of(run), run, writer.model if writer else None)

    def projects(self) -> builtins.list[str]:
        """The names of all projects that have lessons in the store."""
        with lesson_rows.reading(self._store) as rows:
            one_of_each = select(func.min(table.c.id)).where(table.c.project != "").group_by(table.c.project)
            return sorted(lesson.project for lesson in rows.where(table.c.id.in_(one_of_each)))

    def recall(self, so_far: Result) -> Sequence[Lesson | Example]:
        """Return the lessons and examples for a run's next attempt, and record what was shown and withheld."""
        if any(trial.overruled for trial in so_far.trials):  # record it at once, as the run may not end for long
            across_restarts(lambda: self._record(so_far))
        lessons = across_restarts(lambda: Recall(self._search, self._storage).lessons_for(so_far))
        return [*lessons, *across_restarts(self._experience_of(so_far).to_show)]

    def compare(self, run: Result) -> tuple[ExamplePool, vectors.Matrix] | None:
        """Return the examples of the run's kind of work, and the similarity of each to its task."""
        return across_restarts(self._experience_of(run).compared)

    def learn(self, result: Result) -> Sequence[StoredLesson]:
        """Record how the recalled lessons did, and store what the run confirmed. A second call counts nothing twice."""
        example = across_restarts(lambda: self._record(result))
        run = ambient.current()
        if example and run and run.result.run_id == result.run_id:
            run.emit(events.Kept(example.id))
        return Learning(self._storage, self._writer_now(), result).lessons()

    def _record(self, result: Result) -> StoredExample | None:
        with self._storage.writing(result.task.user) as rows:
            upkeep.take_back(rows, result)
            measuring.record(rows, result)
            return self._experience_of(result).record(rows)

    def _experience_of(self, run: Result) -> RunExamples:
        return RunExamples(self._example_index, self._storage, run)

    def _writer_now(self) -> Writer | None:
        run = ambient.current()
        if self._writer == "auto" and run:
            model = run.setting.model
        else:
            model = self._writer
        if model is None or isinstance(model, str):
            return None
        kind = SmallWriter if is_local(model.name) else Writer
        return kind(model, self._storage.redact)

    def add(
        self,
        text: str,
        task: str | None = None,
        user: str | None = None,
        *,
        tags: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
        ttl_days: float | None = None,
        pending: bool = False,
        kinds: Sequence[str] = (),
        by: str | None = None,
    ) -> StoredLesson:
        """Store a lesson for `user`, or for everyone with `"*"`. Tasks similar to `task` or `text` recall it.

        So does every task of the `kinds` of work. A `pending` lesson is not recalled until `approve` is called.
        """
        lesson = self._storage.make(text, task, user, tags, metadata or {}, ttl_days)
        lesson = replace(lesson, facets=(*lesson.facets, *kinds))
        with self._storage.writing(lesson.user) as rows:
            return upkeep.put(rows, replace(lesson, status="pending") if pending else lesson, author(by), "added")

    def search(
        self,
        query: str,
        user: str | None = None,
        k: int = 5,
        *,
        tags: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> builtins.list[StoredLesson]:
        """The best `k` of the active lessons, the user's own or shared, that are related to `query`."""
        facets = facets_of(*self._storage.labels(tags, metadata or {}))
        query = self._storage.clean(str(query))
        if not query:
            return []
        return self._search.find([query], scope_of(user), self.project, facets, k)[: max(k, 0)]

    def list(
        self,
        user: str | None = None,
        *,
        everyone: bool = False,
        status: Status | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> builtins.list[StoredLesson]:
        """Return the project's lessons, newest first: those of `user` and the shared ones, or those of `everyone`."""
        conditions: builtins.list[ColumnElement[bool]] = []
        if not everyone:
            conditions.append(table.c.scope.in_((scope_of(user), SHARED)))
        if status:
            conditions.append(table.c.status == status)
        with lesson_rows.reading(self._store) as rows:
            conditions.append(rows.within(self.project))
            return rows.where(*conditions, limit=limit, offset=offset)

    def get(self, lesson_id: str) -> StoredLesson:
        with lesson_rows.reading(self._store) as rows:
            return rows.get(lesson_id)

    def history(self, lesson_id: str) -> builtins.list[Change]:
        """Every change to a lesson, oldest first."""
        with lesson_rows.reading(self._store) as rows:
            return rows.history(rows.get(lesson_id).id)

    def outcomes(self, lesson_id: str, limit: int | None = None) -> builtins.list[Outcome]:
        """The runs that recalled a lesson, newest first."""
        with lesson_rows.reading(self._store) as rows:
            return rows.outcomes(rows.get(lesson_id).id, limit=limit)

    def edit(self, lesson_id: str, text: str, *, by: str | None = None) -> StoredLesson:
        """Give a lesson a new text, as a new version whose usefulness is measured afresh."""
        with self._storage.writing(self.get(lesson_id).user) as rows:
            old = rows.get(lesson_id)
            new = replace(self._storage.make(text, None, old.user, (), {}), project=old.project)
            if new.text == old.text:
                return old
            twin = rows.twin(new)
            if twin and twin.id != old.id:
                raise InputError(f"lesson {twin.id} already says that; retire {old.id} instead")
            fresh: dict[str, Any] = {"version": old.version + 1, "usefulness": Usefulness(), "used_at": time.time()}
            return rows.change(old, author(by), "edited", text=new.text, example=None, **fresh)

    def vote(self, lesson_id: str, direction: Literal["up", "down"], *, by: str | None = None) -> StoredLesson:
        """Raise or lower a lesson in the ranking. Three more votes down than up retire it."""
        if direction not in ("up", "down"):
            raise InputError(f'a vote is "up" or "down", not {direction!r}')
        with lesson_rows.writing(self._store) as rows:
            old = rows.get(lesson_id)
            new = rows.change(old, author(by), f"voted {direction}", votes=old.votes + (1 if direction == "up" else -1))
            if new.votes <= _VOTED_OUT and new.status == "active":
                return upkeep.retire(rows, new, "voted down")
            return new

    def approve(self, lesson_id: str, *, by: str | None = None) -> StoredLesson:
        """Make a pending lesson active, or give a retired one a fresh start."""
        with lesson_rows.writing(self._store) as rows:
            old = rows.get(lesson_id)
            if old.status == "active":
                return old
            fields: dict[str, Any] = {"status": "active", "reason": "", "used_at": time.time()}
            if old.expires_at and old.expires_at <= time.time():
                fields["expires_at"] = self._storage.expiry()
            if old.status == "retired":
                fields |= {
                    "version": old.version + 1,
                    "usefulness": Usefulness(),
                    "votes": 0,
                    "count": max(old.count, 1),
                }
            return rows.change(old, author(by), "restored" if old.status == "retired" else "approved", **fields)

    def retire(self, lesson_id: str, reason: str = "", *, by: str | None = None) -> StoredLesson:
        """Stop recalling a lesson. It stays in the store, so that it is not learned again."""
        with lesson_rows.writing(self._store) as rows:
            reason = f"by hand: {self._storage.clean(reason)}".rstrip(": ")
            return upkeep.retire(rows, rows.get(lesson_id), reason, author(by))

    def prune(self, user: str | None = None, *, everyone: bool = False) -> builtins.list[StoredLesson]:
        """Retire and return the lessons that are expired, stale or over the cap. Storing a lesson also does this."""
        with lesson_rows.writing(self._store) as rows:
            if everyone:
                scopes = rows.connection.scalars(select(table.c.scope).distinct()).all()
            else:
                scopes = [scope_of(user)]
            return [lesson for scope in scopes for lesson in upkeep.prune(rows, scope, self.project, self._policy)]

    def forget(self, user: str | None) -> tuple[int, int]:
        """Erase a user's lessons, examples and runs from the store and its files.

        Return the number of lessons and the number of runs that were erased.
        """
        with lesson_rows.writing(self._store) as rows:
            erased = (
                forgetting.erase_lessons(rows, scope_of(user)),
                forgetting.erase_runs(rows, scope_of(user)),
            )
        self._search.clear()
        self._example_index.clear()
        self._vectors_of_proposals.clear()
        self._store.scrub()
        return erased

    def reindex(self) -> int:
        """Embed every lesson again, and return how many were embedded. Without an embedder, only drop the vectors."""
        if self._embedder:
            vectors.embed(self._embedder, ["a trial"])  # fail before the old vectors are dropped
        with lesson_rows.writing(self._store) as rows:
            vectors.drop_all(rows)
        if self._embedder:
            return vectors.embed_missing(self._store, self._embedder)
        return 0

    def export(self, user: str | None = None, *, everyone: bool = False) -> Iterator[dict[str, Any]]:
        """Yield a user's own lessons, or everyone's, oldest first, as JSON records with history and outcomes."""
        for lesson in reversed(self.list(user, everyone=everyone)):
            if everyone or scope_of(lesson.user) == scope_of(user):
                with lesson_rows.reading(self._store) as rows:
                    record = {"history": rows.history(lesson.id), "outcomes": rows.outcomes(lesson.id)}
                yield plain(lesson) | plain(record)

    def import_(
        self,
        source: PathLike | Iterable[Mapping[str, Any]],
        user: str | None = None,
        *,
        by: str | None = None,
        before_sharing: Callable[[int], None] | None = None,
    ) -> int:
        """Import lessons and examples from a file or from the records of `export`, and return how many were new.

        Either all are imported or none. `user` replaces the user in each record. If the source shares some with all
        users, `before_sharing` is first called with their number, and may raise to refuse.
        """
        return transfer.take_in(self._storage, source, user, author(by), before_sharing)

    def close(self) -> None:
        self._store.close()
