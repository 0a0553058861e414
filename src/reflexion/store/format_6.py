"""The tables of the first release. This never changes."""

from sqlalchemy import Connection

from reflexion.store.cipher import Cipher

_TABLES = """
CREATE TABLE reflexion_runs (
    id TEXT NOT NULL PRIMARY KEY, started_at DOUBLE PRECISION NOT NULL, "user" TEXT, task TEXT NOT NULL,
    stop_reason TEXT NOT NULL, passed BOOLEAN NOT NULL, score DOUBLE PRECISION NOT NULL,
    attempts INTEGER NOT NULL, tokens BIGINT NOT NULL, cost DOUBLE PRECISION,
    seconds DOUBLE PRECISION NOT NULL, parent_id TEXT, status TEXT NOT NULL DEFAULT 'failed',
    redacted BOOLEAN NOT NULL DEFAULT TRUE);
CREATE INDEX reflexion_runs_by_time ON reflexion_runs (parent_id, started_at);
CREATE INDEX reflexion_runs_by_user ON reflexion_runs ("user", started_at);
CREATE TABLE reflexion_events (
    run_id TEXT NOT NULL, position INTEGER NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (run_id, position));
CREATE TABLE reflexion_settings (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE reflexion_clock (revision BIGINT NOT NULL, epoch BIGINT NOT NULL);
INSERT INTO reflexion_clock VALUES (0, 0);
CREATE TABLE reflexion_lessons (
    id TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, fingerprint TEXT NOT NULL, status TEXT NOT NULL,
    revision BIGINT NOT NULL, embedded BOOLEAN NOT NULL, created_at DOUBLE PRECISION NOT NULL,
    used_at DOUBLE PRECISION NOT NULL, expires_at DOUBLE PRECISION, recalls INTEGER NOT NULL,
    data TEXT NOT NULL);
CREATE UNIQUE INDEX reflexion_lessons_by_text ON reflexion_lessons (scope, fingerprint);
CREATE INDEX reflexion_lessons_by_revision ON reflexion_lessons (scope, revision);
CREATE INDEX reflexion_lessons_by_use ON reflexion_lessons (scope, status, used_at);
CREATE INDEX reflexion_lessons_by_expiry ON reflexion_lessons (scope, status, expires_at);
CREATE TABLE reflexion_changes (
    lesson_id TEXT NOT NULL, position INTEGER NOT NULL, author TEXT NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (lesson_id, position));
CREATE TABLE reflexion_outcomes (
    lesson_id TEXT NOT NULL, run_id TEXT NOT NULL, scope TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
    attempt INTEGER NOT NULL, shown BOOLEAN NOT NULL, outcome TEXT, stop_reason TEXT,
    PRIMARY KEY (run_id, lesson_id));
CREATE INDEX reflexion_outcomes_by_lesson ON reflexion_outcomes (lesson_id, at);
CREATE TABLE reflexion_vectors (
    lesson_id TEXT NOT NULL, part INTEGER NOT NULL, scope TEXT NOT NULL,
    vector {vector} NOT NULL, PRIMARY KEY (lesson_id, part));
CREATE INDEX reflexion_vectors_by_scope ON reflexion_vectors (scope);
CREATE INDEX reflexion_changes_by_author ON reflexion_changes (author);
CREATE TABLE reflexion_moves (
    run_id TEXT NOT NULL, attempt INTEGER NOT NULL, scope TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
    situation TEXT NOT NULL, label TEXT NOT NULL, move TEXT NOT NULL, solved BOOLEAN NOT NULL,
    passed BOOLEAN NOT NULL, tokens BIGINT NOT NULL, PRIMARY KEY (run_id, attempt));
CREATE INDEX reflexion_moves_by_situation ON reflexion_moves (situation, at);
CREATE INDEX reflexion_runs_by_status ON reflexion_runs (status, parent_id, started_at);
CREATE INDEX reflexion_runs_by_user_and_status ON reflexion_runs ("user", status, started_at);
CREATE TABLE reflexion_totals (
    scope TEXT NOT NULL, hour BIGINT NOT NULL, name TEXT NOT NULL, added DOUBLE PRECISION NOT NULL,
    removed DOUBLE PRECISION NOT NULL, PRIMARY KEY (scope, hour, name));
CREATE TABLE reflexion_checkpoints (
    run_id TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, job TEXT NOT NULL, state TEXT NOT NULL,
    holder TEXT NOT NULL, held_until DOUBLE PRECISION NOT NULL, tries INTEGER NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL, notes TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX reflexion_checkpoints_by_state ON reflexion_checkpoints (state, job, held_until);
CREATE INDEX reflexion_checkpoints_by_expiry ON reflexion_checkpoints (expires_at);
CREATE TABLE reflexion_tokens (
    id TEXT NOT NULL PRIMARY KEY, digest TEXT NOT NULL, kind TEXT NOT NULL, scope TEXT NOT NULL,
    label TEXT NOT NULL, parent_id TEXT, created_at DOUBLE PRECISION NOT NULL, expires_at DOUBLE PRECISION,
    revoked_at DOUBLE PRECISION);
CREATE UNIQUE INDEX reflexion_tokens_by_digest ON reflexion_tokens (digest);
CREATE TABLE reflexion_audit (
    id TEXT NOT NULL PRIMARY KEY, at DOUBLE PRECISION NOT NULL, scope TEXT NOT NULL, token_id TEXT,
    action TEXT NOT NULL, subject TEXT NOT NULL);
CREATE INDEX reflexion_audit_by_time ON reflexion_audit (at);
CREATE TABLE reflexion_alerts (
    kind TEXT NOT NULL, subject TEXT NOT NULL, scope TEXT NOT NULL, message TEXT NOT NULL,
    raised_at DOUBLE PRECISION NOT NULL, cleared_at DOUBLE PRECISION, sent BOOLEAN NOT NULL,
    PRIMARY KEY (kind, subject));
CREATE TABLE reflexion_batches (
    id TEXT NOT NULL PRIMARY KEY, client TEXT NOT NULL, plan TEXT NOT NULL, caps TEXT NOT NULL,
    spent TEXT NOT NULL, fault TEXT NOT NULL, attached_at DOUBLE PRECISION NOT NULL,
    calls_free_at DOUBLE PRECISION NOT NULL, starts_free_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL);
CREATE TABLE reflexion_orders (
    batch_id TEXT NOT NULL, key TEXT NOT NULL, stage INTEGER NOT NULL, position INTEGER NOT NULL,
    scope TEXT NOT NULL, state TEXT NOT NULL, lane INTEGER, holder TEXT NOT NULL, deaths INTEGER NOT NULL,
    done BOOLEAN NOT NULL, saved INTEGER NOT NULL, data TEXT NOT NULL, progress TEXT NOT NULL,
    PRIMARY KEY (batch_id, key));
CREATE INDEX reflexion_orders_by_state ON reflexion_orders (batch_id, state, position)
"""


def migrate(connection: Connection, cipher: Cipher | None) -> None:
    """Create the tables of format 6 in an empty database."""
    vector = "BLOB"
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
        vector = "vector"
    for statement in _TABLES.format(vector=vector).split(";"):
        connection.exec_driver_sql(statement)
