"""Snapshots of large indexes of lessons, kept in the store so that a new process need not build them again.

A snapshot only saves time: one that is missing, outdated or damaged is built anew from the lessons.
"""

import io
import json
from collections.abc import Mapping
from typing import Any, TypeAlias, cast
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from reflexion.core.errors import StoreError
from reflexion.store import Store
from reflexion.store.cipher import tie
from reflexion.store.tables import clock, indexes

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
_LAYOUT = 1  # raise it when the arrays change, or the way in which texts become terms
_LARGEST = 500_000_000  # bytes; the databases take no more than twice that in one value


def load(store: Store, connection: Connection, scope: str, with_vectors: bool, epoch: int) -> Arrays | None:
    key = _key(scope, with_vectors)
    data = connection.scalar(select(indexes.c.data).filter_by(**key))
    if not data:
        return None
    try:
        if store.cipher:
            data = store.cipher.decrypt(data, tie(*key.values(), epoch))
        return dict(np.load(io.BytesIO(data)))
    except (StoreError, BadZipFile, ValueError, TypeError, EOFError):
        return None


def save(store: Store, scope: str, with_vectors: bool, epoch: int, arrays: Arrays) -> None:
    """Store a snapshot, unless it is too large or the store's `epoch` has changed since the index was built."""
    if sum(array.nbytes for array in arrays.values()) > _LARGEST:
        return
    key = _key(scope, with_vectors)
    file = io.BytesIO()
    np.savez(file, **cast("dict[str, Any]", arrays))
    data = file.getvalue()
    if store.cipher:
        data = store.cipher.encrypt(data, tie(*key.values(), epoch))
    with store.writing() as connection:
        if connection.scalar(select(clock.c.epoch).with_for_update()) == epoch:  # or else it may hold erased words
            connection.execute(indexes.delete().filter_by(scope=scope, with_vectors=with_vectors))
            connection.execute(indexes.insert(), key | {"data": data})


def outdate_all(connection: Connection) -> None:
    """Erase the saved indexes, and have each process build its own anew."""
    connection.execute(clock.update().values(epoch=clock.c.epoch + 1))
    connection.execute(indexes.delete())


def _key(scope: str, with_vectors: bool) -> dict[str, object]:
    return {"scope": scope, "with_vectors": with_vectors, "layout": _LAYOUT}


def pack(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)


def unpack(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
