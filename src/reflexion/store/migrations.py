"""The steps from an empty database to today's tables. A step that has been released never changes."""

from collections.abc import Callable

from sqlalchemy import Connection, func, inspect, select

from reflexion.core.errors import StoreError
from reflexion.store import tables


def _journal(connection: Connection) -> None:
    connection.exec_driver_sql(
        """CREATE TABLE reflexion_runs (
            id TEXT NOT NULL PRIMARY KEY, started_at DOUBLE PRECISION NOT NULL, "user" TEXT, task TEXT NOT NULL,
            stop_reason TEXT NOT NULL, passed BOOLEAN NOT NULL, score DOUBLE PRECISION NOT NULL,
            attempts INTEGER NOT NULL, tokens BIGINT NOT NULL, cost DOUBLE PRECISION,
            seconds DOUBLE PRECISION NOT NULL, parent_id TEXT)"""
    )
    connection.exec_driver_sql("CREATE INDEX reflexion_runs_by_time ON reflexion_runs (parent_id, started_at)")
    connection.exec_driver_sql('CREATE INDEX reflexion_runs_by_user ON reflexion_runs ("user", started_at)')
    connection.exec_driver_sql(
        """CREATE TABLE reflexion_events (
            run_id TEXT NOT NULL, position INTEGER NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (run_id, position))"""
    )


def _lessons(connection: Connection) -> None:
    postgres = connection.dialect.name == "postgresql"
    statements = f"""
        {"CREATE EXTENSION IF NOT EXISTS vector" if postgres else "SELECT 1"};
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
            vector {"vector" if postgres else "BLOB"} NOT NULL, PRIMARY KEY (lesson_id, part));
        CREATE INDEX reflexion_vectors_by_scope ON reflexion_vectors (scope)"""
    for statement in statements.split(";"):
        connection.exec_driver_sql(statement)


def _moves(connection: Connection) -> None:
    connection.exec_driver_sql(
        """CREATE TABLE reflexion_moves (
            run_id TEXT NOT NULL, attempt INTEGER NOT NULL, scope TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            situation TEXT NOT NULL, label TEXT NOT NULL, move TEXT NOT NULL, solved BOOLEAN NOT NULL,
            passed BOOLEAN NOT NULL, tokens BIGINT NOT NULL, PRIMARY KEY (run_id, attempt))"""
    )
    connection.exec_driver_sql("CREATE INDEX reflexion_moves_by_situation ON reflexion_moves (situation, at)")


def _service(connection: Connection) -> None:
    statements = """
        ALTER TABLE reflexion_runs ADD COLUMN status TEXT NOT NULL DEFAULT 'failed';
        ALTER TABLE reflexion_runs ADD COLUMN redacted BOOLEAN NOT NULL DEFAULT TRUE;
        UPDATE reflexion_runs SET status = CASE stop_reason WHEN 'passed' THEN 'passed' WHEN 'unfinished' THEN 'running'
            WHEN 'interrupted' THEN 'stopped' ELSE 'failed' END;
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
            PRIMARY KEY (kind, subject))"""
    for statement in statements.split(";"):
        connection.exec_driver_sql(statement)


def _fleet(connection: Connection) -> None:
    statements = """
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
        CREATE INDEX reflexion_orders_by_state ON reflexion_orders (batch_id, state, position)"""
    for statement in statements.split(";"):
        connection.exec_driver_sql(statement)


def _authors(connection: Connection) -> None:
    connection.exec_driver_sql("CREATE INDEX reflexion_changes_by_author ON reflexion_changes (author)")


def _projects(connection: Connection) -> None:
    """Nothing says where an earlier lesson was learned, so it stays in every project."""
    statements = """
        ALTER TABLE reflexion_lessons ADD COLUMN project TEXT NOT NULL DEFAULT '';
        ALTER TABLE reflexion_outcomes ADD COLUMN chance DOUBLE PRECISION NOT NULL DEFAULT 0;
        ALTER TABLE reflexion_moves ADD COLUMN project TEXT NOT NULL DEFAULT '';
        ALTER TABLE reflexion_runs ADD COLUMN job TEXT NOT NULL DEFAULT '';
        UPDATE reflexion_runs SET job = (SELECT job FROM reflexion_checkpoints WHERE run_id = reflexion_runs.id)
            WHERE id IN (SELECT run_id FROM reflexion_checkpoints);
        ALTER TABLE reflexion_tokens ADD COLUMN signature TEXT NOT NULL DEFAULT '';
        CREATE TABLE reflexion_complaints (
            scope TEXT NOT NULL, key TEXT NOT NULL, at DOUBLE PRECISION NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (scope, key));
        CREATE INDEX reflexion_complaints_by_time ON reflexion_complaints (scope, at)"""
    for statement in statements.split(";"):
        connection.exec_driver_sql(statement)


def _examples(connection: Connection) -> None:
    statements = """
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
        CREATE INDEX reflexion_showings_by_pool ON reflexion_showings (pool, scope, close, shown, at)"""
    for statement in statements.split(";"):
        connection.exec_driver_sql(statement)


STEPS: dict[str, Callable[[Connection], None]] = {
    "journal": _journal,
    "lessons": _lessons,
    "moves": _moves,
    "service": _service,
    "fleet": _fleet,
    "authors": _authors,
    "projects": _projects,
    "examples": _examples,
}


def version(connection: Connection, name: str) -> int:
    """How many steps the database has had. One from a newer release is refused."""
    if not _has_migrations(connection):
        return 0
    found: int = connection.scalar(select(func.max(tables.migrations.c.version))) or 0
    if found > len(STEPS):
        raise StoreError(
            f"the store {name} has format {found}, and this release reads up to {len(STEPS)}; upgrade reflexion"
        )
    return found


def upgrade(connection: Connection, name: str) -> None:
    """Take the missing steps, all within the caller's transaction."""
    done = version(connection, name)
    if not _has_migrations(connection):
        tables.migrations.create(connection)
    for number, (title, step) in list(enumerate(STEPS.items(), start=1))[done:]:
        step(connection)
        connection.execute(tables.migrations.insert().values(version=number, name=title))


def _has_migrations(connection: Connection) -> bool:
    """In PostgreSQL, within the first schema of the search path: a later one may hold another store."""
    return inspect(connection).has_table(tables.migrations.name, connection.dialect.default_schema_name)
