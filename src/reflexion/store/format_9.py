"""The migration from format 6 to format 9. Once released, this never changes.

Format 6 recorded some facts only in the wording of a message. They are parsed here, once, and stored as fields.
"""

import json
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, text

from reflexion.core.errors import StoreError
from reflexion.store import binding
from reflexion.store.cipher import Cipher, seal, unseal
from reflexion.store.rewriting import each_row

# Format 6 does not record a lesson's project, so its lessons apply to every project.
_ADDITIONS = """
ALTER TABLE reflexion_lessons ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE reflexion_outcomes ADD COLUMN chance DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE reflexion_moves ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE reflexion_runs ADD COLUMN job TEXT NOT NULL DEFAULT '';
UPDATE reflexion_runs SET job = (SELECT job FROM reflexion_checkpoints WHERE run_id = reflexion_runs.id)
    WHERE id IN (SELECT run_id FROM reflexion_checkpoints);
ALTER TABLE reflexion_runs ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE reflexion_runs ADD COLUMN long_task TEXT NOT NULL DEFAULT '';
CREATE TABLE reflexion_kinds (
    key TEXT NOT NULL, scope TEXT NOT NULL, sample_run TEXT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (key, scope));
ALTER TABLE reflexion_tokens ADD COLUMN signature TEXT NOT NULL DEFAULT '';
CREATE TABLE reflexion_complaints (
    scope TEXT NOT NULL, key TEXT NOT NULL, at DOUBLE PRECISION NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (scope, key));
CREATE INDEX reflexion_complaints_by_time ON reflexion_complaints (scope, at);
ALTER TABLE reflexion_moves ADD COLUMN copied BOOLEAN;
CREATE TABLE reflexion_examples (
    id TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, project TEXT NOT NULL, pool TEXT NOT NULL,
    fingerprint TEXT NOT NULL, status TEXT NOT NULL, revision BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL, expires_at DOUBLE PRECISION, data TEXT NOT NULL,
    embedding TEXT NOT NULL, vector TEXT NOT NULL);
CREATE UNIQUE INDEX reflexion_examples_by_task ON reflexion_examples (scope, fingerprint);
CREATE INDEX reflexion_examples_by_pool ON reflexion_examples (pool, scope, status, revision, expires_at);
CREATE TABLE reflexion_showings (
    run_id TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, pool TEXT NOT NULL, close BOOLEAN NOT NULL,
    at DOUBLE PRECISION NOT NULL, shown BOOLEAN NOT NULL, chance DOUBLE PRECISION NOT NULL, passed BOOLEAN);
CREATE INDEX reflexion_showings_by_pool ON reflexion_showings (pool, scope, close, shown, at);
CREATE TABLE reflexion_checkpoint_events (
    key TEXT NOT NULL, batch_id TEXT NOT NULL, arm INTEGER NOT NULL, position INTEGER NOT NULL, run_id TEXT NOT NULL,
    scope TEXT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (key, batch_id, arm, position));
CREATE TABLE reflexion_proposals (
    id TEXT NOT NULL PRIMARY KEY, kind TEXT NOT NULL, scope TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
    is_open BOOLEAN NOT NULL);
CREATE INDEX reflexion_proposals_by_time ON reflexion_proposals (is_open, at);
CREATE TABLE reflexion_indexes (
    scope TEXT NOT NULL, with_vectors BOOLEAN NOT NULL, layout INTEGER NOT NULL, data {bytes} NOT NULL,
    PRIMARY KEY (scope, with_vectors));
ALTER TABLE reflexion_orders RENAME COLUMN lane TO number;
CREATE INDEX reflexion_orders_by_number ON reflexion_orders (batch_id, stage, number)
"""
_ADD_EVENT = text(
    "INSERT INTO reflexion_checkpoint_events VALUES (:key, :batch_id, :arm, :position, :run_id, :scope, :data)"
)
_MOVES = ("retry", "feedback", "critic", "panel")
_DAMAGED = (StoreError, ValueError, LookupError, TypeError, AttributeError)  # such a row stays as it is


def migrate(connection: Connection, cipher: Cipher | None) -> None:
    binary = "BYTEA" if connection.dialect.name == "postgresql" else "BLOB"
    for statement in _ADDITIONS.format(bytes=binary).split(";"):
        connection.exec_driver_sql(statement)
    if cipher:
        binding.bind_all(connection, cipher)
    _type_the_journal(connection, cipher)
    _type_the_lessons(connection, cipher)
    _split_checkpoints(connection, cipher)
    _split_work_items(connection, cipher)
    for column in ("holder", "deaths", "saved", "progress"):
        connection.exec_driver_sql(f"ALTER TABLE reflexion_orders DROP COLUMN {column}")


def may_return(reason: str) -> bool:
    """Whether a lesson that the first release retired for `reason` comes back when it is learned again."""
    return reason.startswith(("expired", "stale", "superseded", "over the cap", "overruled"))


def _typed(kind: str, event: dict[str, Any]) -> dict[str, Any]:
    """Return `event` with the fields that format 6 implied by the wording of its messages."""
    if kind == "ended" and event["detail"] == "the answer is out, and its check follows":
        return event | {"stop_code": "check_pending"}
    if kind == "ended" and event["stop_reason"] == "budget" and event["detail"].endswith(" in all"):
        return event | {"stop_code": "total_budget"}
    if kind == "warned" and event["message"].endswith("trying again"):
        return event | {"code": "retry"}
    if kind == "reflected":
        move = event["reflection"]["why"].partition(":")[0]
        if move in _MOVES:
            return event | {"reflection": event["reflection"] | {"move": move}}
    return event


def _type_the_journal(connection: Connection, cipher: Cipher | None) -> None:
    which = "kind IN ('ended', 'warned', 'reflected')"
    for row, update in each_row(connection, "reflexion_events", ("run_id", "position"), which):
        with suppress(*_DAMAGED):
            event = json.loads(unseal(cipher, row.data, row.run_id))
            typed = _typed(row.kind, event)
            if typed != event:
                update("data", seal(cipher, json.dumps(typed), row.run_id))


def _type_the_lessons(connection: Connection, cipher: Cipher | None) -> None:
    for row, update in each_row(connection, "reflexion_lessons", ("id",), "status = 'retired'"):
        with suppress(*_DAMAGED):
            lesson = json.loads(unseal(cipher, row.data, row.id, row.scope))
            lesson["may_return"] = may_return(lesson["reason"])
            update("data", seal(cipher, json.dumps(lesson), row.id, row.scope))


def _split_checkpoints(connection: Connection, cipher: Cipher | None) -> None:
    """Move the events of each background run out of its checkpoint, into a row for each."""
    for row, update in each_row(connection, "reflexion_checkpoints", ("run_id",)):
        with suppress(*_DAMAGED):
            saved = json.loads(unseal(cipher, row.data, row.run_id))
            place = {"key": row.run_id, "batch_id": "", "arm": 0, "scope": row.scope}
            _add_events(connection, cipher, place, saved)
            rest = {name: saved[name] for name in ("task", "since", "interactive")}
            update("data", seal(cipher, json.dumps(rest), row.run_id))


def _split_work_items(connection: Connection, cipher: Cipher | None) -> None:
    """Move the events of each fleet work item out of its `progress` column, into a row for each."""
    for row, _ in each_row(connection, "reflexion_orders", ("batch_id", "key"), "progress != ''"):
        with suppress(*_DAMAGED):
            for arm, saved in enumerate(json.loads(unseal(cipher, row.progress))):
                place = {"key": row.key, "batch_id": row.batch_id, "arm": arm, "scope": row.scope}
                _add_events(connection, cipher, place, saved)


def _add_events(connection: Connection, cipher: Cipher | None, place: dict[str, Any], saved: dict[str, Any]) -> None:
    rows = []
    for position, (kind, event) in enumerate(saved["events"]):
        owner = (place["key"], place["batch_id"], str(place["arm"]), str(position))
        data = seal(cipher, json.dumps([kind, _typed(kind, event)]), *owner)
        rows.append(place | {"position": position, "run_id": saved["run_id"], "data": data})
    if rows:
        connection.execute(_ADD_EVENT, rows)
