"""The projects and kinds of work that runs belong to, with names that people recognise.

The totals know them by digests alone. Their names are kept for each user apart, so that they go when a user is
forgotten.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select, text

from reflexion.core.setting import CODING_AGENT
from reflexion.core.text import encodable, shorten
from reflexion.store import Store
from reflexion.store.tables import kinds, runs

_DIGITS = 10
# The sample is the first run that is still in the journal. SQLite and PostgreSQL spell this alike.
_NOTE = text(
    "INSERT INTO reflexion_kinds VALUES (:key, :scope, :sample_run, :data) ON CONFLICT (key, scope) DO UPDATE"
    " SET sample_run = excluded.sample_run"
    " WHERE NOT EXISTS (SELECT 1 FROM reflexion_runs WHERE id = reflexion_kinds.sample_run)"
)


@dataclass(frozen=True)
class Kind:
    """A kind of work within a project. Its `key` is the project's digest, a hyphen, and the work's digest."""

    key: str
    project: str
    title: str

    @property
    def project_key(self) -> str:
        return self.key.partition("-")[0]


def note(store: Store, connection: Connection, run_id: str, started: Mapping[str, Any]) -> str:
    """Record the kind of a run, given the redacted data of its first event, and return the kind's key."""
    facts = {
        "project": encodable(started["project"]),
        "check": started["check"],
        "instructions": shorten(encodable(started["instructions"]).strip().partition("\n")[0], 80),
    }
    project = store.digest(facts["project"])[:_DIGITS]
    work = store.digest(f"{facts['check']} {facts['instructions']}")[:_DIGITS]
    key = f"{project}-{work}"
    scope = started["task"]["user"] or ""
    data = store.seal(json.dumps(facts), key, scope)
    connection.execute(_NOTE, {"key": key, "scope": scope, "sample_run": run_id, "data": data})
    return key


def named(store: Store, keys: Iterable[str], user: str | None) -> list[Kind]:
    """Return the kinds with these keys, as the runs of `user`, or of anyone, name them. Others are left out."""
    is_the_sample = (runs.c.id == kinds.c.sample_run) & (runs.c.kind == kinds.c.key)
    query = select(kinds, runs.c.job, runs.c.task).outerjoin(runs, is_the_sample).order_by(kinds.c.scope).limit(1)
    if user:
        query = query.where(kinds.c.scope == user)
    with store.reading() as connection:
        rows = [connection.execute(query.where(kinds.c.key == key)).first() for key in keys]
    found = []
    for row in filter(None, rows):
        facts = json.loads(store.unseal(row.data, row.key, row.scope))
        task = ""
        if row.task:
            task = store.unseal(row.task, row.sample_run, row.scope)
        found.append(Kind(row.key, facts["project"], _title(facts, row.job or "", task)))
    return found


def projects_of(store: Store, run_ids: Iterable[str]) -> dict[str, str]:
    """Return the project of each of these runs, by the run's id. It is "" for a run without one."""
    with store.reading() as connection:
        keys = {run_id: connection.scalar(select(runs.c.kind).filter_by(id=run_id)) or "" for run_id in run_ids}
    projects = {kind.key: kind.project for kind in named(store, set(keys.values()), None)}
    return {run_id: projects.get(key, "") for run_id, key in keys.items()}


def _title(facts: Mapping[str, str], job: str, sample_task: str) -> str:
    if job == "default":  # a queue that no one named
        job = ""
    if facts["check"] == CODING_AGENT:
        return "Coding agents"
    if job and facts["instructions"]:
        return f"{job}: {facts['instructions']}"
    if facts["instructions"]:
        return facts["instructions"]
    if job:
        return f"The job {job}"
    if not facts["check"]:
        return "Tasks with no instructions and no check of their own"
    if sample_task:
        return f'The check of "{shorten(sample_task, 60)}"'
    return f"The check {facts['check'][:6]}"
