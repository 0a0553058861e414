"""What goes wrong with a store, and what to do about each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TypeVar

from reflexion.core.errors import StoreError, Unavailable

T = TypeVar("T")
_TRIES = 3


class Fault(Enum):
    """A kind of store failure. Its value is the advice that the user is given."""

    FULL = "make room on its disk, and try again"
    DISK = "check that its disk has room and is sound, and try again"
    LOCKED = "another process holds it, so end that one or try again later"
    DOWN = "check that its server is running, and that the address and the password are right"
    READ_ONLY = "give this user write access to it, its folder and any -wal and -shm files, or name another store"
    FORBIDDEN = "connect to a server that takes writes, as a role that may change the tables"
    DAMAGED = "it is damaged, so restore it from a backup"
    FOREIGN = "check the path, and if that is the store, restore it from a backup"
    OTHER = "mend that, or name another store"

    @property
    def may_pass(self) -> bool:
        """Whether the fault may be temporary, so that a retry is worthwhile."""
        return self in (Fault.FULL, Fault.DISK, Fault.LOCKED, Fault.DOWN)


class CutOff(Unavailable):
    """The connection broke within a transaction."""


class Damaged(StoreError):
    """One record cannot be read, though the store can."""


@contextmanager
def decoding(what: str, fix: str = "restore the store from a backup") -> Iterator[None]:
    """Report any error in the block as `Damaged`. The block must do nothing but turn stored text into values."""
    try:
        yield
    except Exception as error:
        raise Damaged(f"{what} is damaged; {fix}") from error


def across_restarts(work: Callable[[], T]) -> T:
    """Call `work`, and retry it if the connection breaks. It must be safe to repeat after a successful write."""
    for _ in range(_TRIES - 1):
        try:
            return work()
        except CutOff:
            continue
    return work()
