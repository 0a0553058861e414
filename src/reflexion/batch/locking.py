"""Locking a file against other processes. Some network file systems have no locks, and are used without one."""

import sys
from typing import IO

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes.wintypes import HANDLE

    _LOCK_VIOLATION = 33
    # Nobody else can read a locked byte, so it lies far beyond the file's end. These are its offset's two halves.
    _OFFSET = (0, 1 << 8)

    def try_to_lock(file: IO[bytes]) -> bool:
        """Lock `file` until it is closed. Return False if another process has locked it."""
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        handle = HANDLE(msvcrt.get_osfhandle(file.fileno()))
        if kernel.LockFile(handle, *_OFFSET, 1, 0):
            return True
        return ctypes.get_last_error() != _LOCK_VIOLATION

else:

    def try_to_lock(file: IO[bytes]) -> bool:
        """Lock `file` until it is closed. Return False if another process has locked it."""
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True
