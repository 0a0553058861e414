"""The tables as they are today. A change here needs a migration."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()

migrations = Table(
    "reflexion_migrations",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
)

# One row a run, for listing. The events are the record; everything here follows from them.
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
    Index("reflexion_runs_by_time", "started_at"),
    Index("reflexion_runs_by_user", "user", "started_at"),
)

events = Table(
    "reflexion_events",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("data", Text, nullable=False),
)
