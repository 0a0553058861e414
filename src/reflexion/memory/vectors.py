"""Lessons' vectors: making and storing them, and finding the nearest with pgvector."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select, text
from sqlalchemy.exc import OperationalError

from reflexion.core.errors import InputError, StoreError
from reflexion.memory import lesson_rows, snapshots
from reflexion.memory.embedders import Embedder, name_of
from reflexion.memory.lesson import StoredLesson
from reflexion.store import Store
from reflexion.store.lookup import set_setting, setting
from reflexion.store.scopes import scope_of
from reflexion.store.tables import lessons, vectors

Matrix = NDArray[np.float32]
SCALE_SETTING = "embedder_scale"
_BATCH = 256
_SCANNED_EXACTLY = 5000  # lessons
_INDEX = "reflexion_vectors_nearest"


def parts_of(lesson: StoredLesson) -> list[str]:
    """Return the texts by which a lesson is found: its rule and its tasks."""
    return [lesson.rule, *lesson.tasks]


def embed(embedder: Embedder, texts: list[str]) -> Matrix:
    """Return a matrix with one unit vector for each text."""
    matrix = np.asarray(embedder(texts), dtype=np.float32)
    if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size or not np.isfinite(matrix).all():
        raise InputError(f"the embedder {name_of(embedder)} must return one vector of numbers for each text")
    lengths = np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9)
    return np.asarray(matrix / lengths, dtype=np.float32)


def require_same(connection: Connection, embedder: Embedder, width: int | None = None) -> bool:
    """Refuse a store whose vectors are from another embedder, and return whether it has any vectors.

    Another embedder's vectors would match at random.
    """
    stored = setting(connection, "embedder")
    if stored is None:
        return False
    stored_width, _, name = stored.partition(" ")
    if name != name_of(embedder) or width not in (None, int(stored_width)):
        raise StoreError(
            f"the lessons were indexed with the embedder {name} ({stored_width} wide), and this is {name_of(embedder)};"
            " use that one, or re-index with: reflexion lessons reindex"
        )
    return True


def embed_missing(store: Store, embedder: Embedder, *conditions: ColumnElement[bool]) -> int:
    """Embed the lessons that have no vectors, and return how many there were.

    Each batch has its own transaction, so that the work can be stopped and resumed.
    """
    with store.reading() as connection:
        require_same(connection, embedder)
        ids = connection.scalars(select(lessons.c.id).where(~lessons.c.embedded, *conditions)).all()
    for start in range(0, len(ids), _BATCH):
        waiting = (lessons.c.id.in_(ids[start : start + _BATCH]), ~lessons.c.embedded)
        with lesson_rows.reading(store) as rows:
            texts = list({part: None for lesson in rows.where(*waiting) for part in parts_of(lesson)})
        if texts:
            made = dict(zip(texts, embed(embedder, texts), strict=True))  # outside the transaction: it may be slow
            with lesson_rows.writing(store) as rows:
                _save(rows, embedder, [one for one in rows.where(*waiting) if made.keys() >= {*parts_of(one)}], made)
    if ids and store.is_postgres:
        _ensure_index(store)
    return len(ids)


def _ensure_index(store: Store) -> None:
    """Create pgvector's index if it is missing. This follows the vectors, as one build is quicker than many inserts."""
    with lesson_rows.writing(store) as rows:
        execute = rows.connection.exec_driver_sql
        width = int((setting(rows.connection, "embedder") or "0").split()[0])
        # pgvector indexes up to 4,000 dimensions; wider vectors are scanned.
        if 0 < width <= 4000 and not execute(f"SELECT to_regclass('{_INDEX}')").scalar():
            execute("SET LOCAL maintenance_work_mem = '512MB'")
            build = f"CREATE INDEX {_INDEX} ON reflexion_vectors USING hnsw ((vector::halfvec({width})) halfvec_ip_ops)"
            try:
                with rows.connection.begin_nested():
                    execute(build)
            except OperationalError as error:
                if error.connection_invalidated:
                    raise
                # A parallel build takes all that memory as shared memory, of which a container has 64 MB by default.
                execute("SET LOCAL max_parallel_maintenance_workers = 0")
                execute(build)
            execute("ANALYZE reflexion_vectors")


def _save(rows: lesson_rows.LessonRows, embedder: Embedder, batch: list[StoredLesson], made: dict[str, Matrix]) -> None:
    connection = rows.connection
    width = len(next(iter(made.values())))
    if not require_same(connection, embedder, width):
        set_setting(connection, "embedder", f"{width} {name_of(embedder)}")
    values = [
        {
            "lesson_id": lesson.id,
            "part": number,
            "scope": scope_of(lesson.user),
            "vector": _pack(rows.store, made[part]),
        }
        for lesson in batch
        for number, part in enumerate(parts_of(lesson))
    ]
    if values:
        connection.execute(vectors.insert(), values)
        done = lessons.update().where(lessons.c.id.in_([lesson.id for lesson in batch]))
        connection.execute(done.values(embedded=True, revision=rows.revision))


def drop_all(rows: lesson_rows.LessonRows) -> None:
    rows.connection.exec_driver_sql(f"DROP INDEX IF EXISTS {_INDEX}")
    rows.connection.execute(vectors.delete())
    rows.connection.execute(lessons.update().values(embedded=False))
    snapshots.outdate_all(rows.connection)
    set_setting(rows.connection, "embedder", None)
    set_setting(rows.connection, SCALE_SETTING, None)


def unpack(store: Store, stored: bytes) -> Matrix:
    if store.cipher:
        stored = store.cipher.decrypt(stored)
    return np.frombuffer(stored, dtype="<f4")


def _pack(store: Store, vector: Matrix) -> str | bytes:
    if store.is_postgres:
        return "[" + ",".join(f"{value:.5g}" for value in vector.tolist()) + "]"
    data = vector.astype("<f4").tobytes()
    if store.cipher:
        return store.cipher.encrypt(data)
    return data


def nearest_in_postgres(
    rows: lesson_rows.LessonRows, query: Matrix, scopes: Sequence[str], ids: list[str], *, exclude: bool, limit: int
) -> list[tuple[str, int, float]]:
    """Return `(lesson id, part, cosine)` for the vectors nearest to `query` among the lessons of `scopes`.

    Only the lessons in `ids` are searched, or with `exclude` only the others.
    """
    # Without an iterative scan, the index returns its first few and the filter then throws most of them away.
    rows.connection.exec_driver_sql(
        "SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true), set_config('hnsw.ef_search', '100', true),"
        " set_config('hnsw.scan_mem_multiplier', '4', true)"
    )
    kind = f"halfvec({len(query)})"
    # Under a narrow filter even the iterative scan misses some, and few rows are left: "+ 0" keeps the index out.
    order = ""
    if not exclude and len(ids) <= _SCANNED_EXACTLY:
        order = "+ 0"
    statement = f"""
        SELECT lesson_id, part, (vector::{kind} <#> CAST(:query AS {kind})) {order} AS distance FROM reflexion_vectors
        WHERE scope = ANY(:scopes) AND lesson_id {"<> ALL" if exclude else "= ANY"}(:ids)
        ORDER BY distance LIMIT :limit"""
    values = {"query": _pack(rows.store, query), "scopes": list(scopes), "ids": ids, "limit": limit}
    return [(row.lesson_id, row.part, -row.distance) for row in rows.connection.execute(text(statement), values)]
