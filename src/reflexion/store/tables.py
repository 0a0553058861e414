"""The current tables. A change here needs a migration."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text
from sqlalchemy.types import NullType

metadata = MetaData()

migrations = Table(
    "reflexion_migrations",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
)

# A summary of each run, for listings. All of it follows from the events, except `redacted`, `job` and a dismissal.
# `long_task` has more of a task that does not fit into `task`. It and `kind` are empty for runs from format 6.
runs = Table(
    "reflexion_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("started_at", Double, nullable=False),
    Column("user", Text),
    Column("task", Text, nullable=False),
    Column("stop_reason", Text, nullable=False),
    Column("passed", Boolean, nullable=False),
    Column("score", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("cost", Double),
    Column("seconds", Double, nullable=False),
    Column("parent_id", Text),
    Column("status", Text, nullable=False),
    Column("redacted", Boolean, nullable=False),
    Column("job", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("long_task", Text, nullable=False),
    Index("reflexion_runs_by_time", "parent_id", "started_at"),
    Index("reflexion_runs_by_user", "user", "started_at"),
    Index("reflexion_runs_by_status", "status", "parent_id", "started_at"),
    Index("reflexion_runs_by_user_and_status", "user", "status", "started_at"),
)

events = Table(
    "reflexion_events",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("data", Text, nullable=False),
)

settings = Table(
    "reflexion_settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# One row, by which a process knows that its index of the lessons is behind. `revision` counts changes, and `epoch`
# counts erasures and re-indexings, after which an index is built anew. Updating it also makes writers take turns.
clock = Table(
    "reflexion_clock",
    metadata,
    Column("revision", BigInteger, nullable=False),
    Column("epoch", BigInteger, nullable=False),
)

# `scope` is the user's name, "" for no user, or "*" for everyone. All text is in `data`, so that it can be encrypted.
# `project` is a digest, or "" for a lesson of every project.
lessons = Table(
    "reflexion_lessons",
    metadata,
    Column("id", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("embedded", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("used_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("recalls", Integer, nullable=False),
    Column("data", Text, nullable=False),
    Column("project", Text, nullable=False),
    Index("reflexion_lessons_by_text", "scope", "fingerprint", unique=True),
    Index("reflexion_lessons_by_revision", "scope", "revision"),
    Index("reflexion_lessons_by_use", "scope", "status", "used_at"),
    Index("reflexion_lessons_by_expiry", "scope", "status", "expires_at"),
)

changes = Table(
    "reflexion_changes",
    metadata,
    Column("lesson_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("author", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("reflexion_changes_by_author", "author"),
)

# How a run went for each lesson that it recalled. `scope` is the run's, which differs from that of a shared lesson.
outcomes = Table(
    "reflexion_outcomes",
    metadata,
    Column("lesson_id", Text, primary_key=True),
    Column("run_id", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("shown", Boolean, nullable=False),
    Column("outcome", Text),
    Column("stop_reason", Text),
    Column("chance", Double, nullable=False),
    Index("reflexion_outcomes_by_lesson", "lesson_id", "at"),
)

# Confirmed answers. `pool` is a digest of the project and the kind of work, and `fingerprint` one of that and the task.
# `vector` is sealed text, and `embedding` a digest of the way in which it was made; both are empty until it is needed.
examples = Table(
    "reflexion_examples",
    metadata,
    Column("id", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("data", Text, nullable=False),
    Column("embedding", Text, nullable=False),
    Column("vector", Text, nullable=False),
    Index("reflexion_examples_by_task", "scope", "fingerprint", unique=True),
    Index("reflexion_examples_by_pool", "pool", "scope", "status", "revision", "expires_at"),
)

# Whether a first attempt was shown examples, and whether it passed. `close` means that one resembled the task.
showings = Table(
    "reflexion_showings",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("close", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("shown", Boolean, nullable=False),
    Column("chance", Double, nullable=False),
    Column("passed", Boolean),
    Index("reflexion_showings_by_pool", "pool", "scope", "close", "shown", "at"),
)

# The lessons and examples that people's feedback gave. `kind` is lesson or example, and `scope` is the person's. One
# that `is_open` waits for an admin to share or reject it. A shared example has a row too, so that it is forgotten.
proposals = Table(
    "reflexion_proposals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Index("reflexion_proposals_by_time", "is_open", "at"),
)

# What is known of a check's complaints. `key` is a digest of the project, the kind of work and the complaint's shape.
complaints = Table(
    "reflexion_complaints",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("data", Text, nullable=False),
    Index("reflexion_complaints_by_time", "scope", "at"),
)

# The outcomes of `Auto`'s moves. `label` describes the situation in words, and `situation` is its digest.
moves = Table(
    "reflexion_moves",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("scope", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("situation", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("move", Text, nullable=False),
    Column("solved", Boolean, nullable=False),
    Column("passed", Boolean, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("project", Text, nullable=False),
    Column("copied", Boolean),
    Index("reflexion_moves_by_situation", "situation", "at"),
)

# `vector` is pgvector's type on PostgreSQL, and float32 bytes on SQLite.
vectors = Table(
    "reflexion_vectors",
    metadata,
    Column("lesson_id", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("scope", Text, nullable=False),
    Column("vector", NullType, nullable=False),
    Index("reflexion_vectors_by_scope", "scope"),
)

# Snapshots of large indexes of lessons; see `memory/snapshots.py`.
indexes = Table(
    "reflexion_indexes",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("with_vectors", Boolean, primary_key=True),
    Column("layout", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# Sums over the runs that started in an hour, for each scope and under "*" for all. When a reopened run lowers a sum,
# the difference goes to `removed`, so that both columns only ever grow.
totals = Table(
    "reflexion_totals",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, primary_key=True),
    Column("added", Double, nullable=False),
    Column("removed", Double, nullable=False),
)

# What names a project and a kind of work, for each scope that has such runs; see `journal/kinds.py`.
kinds = Table(
    "reflexion_kinds",
    metadata,
    Column("key", Text, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("sample_run", Text, nullable=False),
    Column("data", Text, nullable=False),
)

# The events of each run that can go on, verbatim. `journal/checkpoint.py` explains the key.
checkpoint_events = Table(
    "reflexion_checkpoint_events",
    metadata,
    Column("key", Text, primary_key=True),
    Column("batch_id", Text, primary_key=True),
    Column("arm", Integer, primary_key=True, autoincrement=False),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("run_id", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("data", Text, nullable=False),
)

# The background queue. A `holder` has the run until `held_until`; `notes` is feedback that is not yet applied.
checkpoints = Table(
    "reflexion_checkpoints",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("job", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("holder", Text, nullable=False),
    Column("held_until", Double, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("notes", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("reflexion_checkpoints_by_state", "state", "job", "held_until"),
    Index("reflexion_checkpoints_by_expiry", "expires_at"),
)

# `kind` is token, link or session. A session ends with its `parent_id`. An admin's scope is "*". In an encrypted
# store, a row counts only with the key's `signature`.
tokens = Table(
    "reflexion_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("parent_id", Text),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked_at", Double),
    Column("signature", Text, nullable=False),
    Index("reflexion_tokens_by_digest", "digest", unique=True),
)

# `scope` and `token_id` say who made the change. The command line has "*" and no token.
audit = Table(
    "reflexion_audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("scope", Text, nullable=False),
    Column("token_id", Text),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Index("reflexion_audit_by_time", "at"),
)

alerts = Table(
    "reflexion_alerts",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("raised_at", Double, nullable=False),
    Column("cleared_at", Double),
    Column("sent", Boolean, nullable=False),
)

# A batch on a fleet, until its client has every result. `client` is the latest to attach; `spent` is a `Usage`.
batches = Table(
    "reflexion_batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("client", Text, nullable=False),
    Column("plan", Text, nullable=False),
    Column("caps", Text, nullable=False),
    Column("spent", Text, nullable=False),
    Column("fault", Text, nullable=False),
    Column("attached_at", Double, nullable=False),
    Column("calls_free_at", Double, nullable=False),
    Column("starts_free_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# A batch's tasks, verbatim. `state` is waiting, running, finished or collected, in that order. `position` is the
# place in the task file, and `number` identifies the item in the latest workflow.
work_items = Table(
    "reflexion_orders",
    metadata,
    Column("batch_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("stage", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Column("scope", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("number", Integer),
    Column("done", Boolean, nullable=False),
    Column("data", Text, nullable=False),
    Index("reflexion_orders_by_state", "batch_id", "state", "position"),
    Index("reflexion_orders_by_number", "batch_id", "stage", "number"),
)

# The tables whose rows are deleted when the user in their `scope` is forgotten.
personal = (outcomes, showings, moves, totals, kinds, checkpoints, checkpoint_events, tokens, audit, alerts, work_items)
