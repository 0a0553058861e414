"""Windows' job objects, through ctypes. A job holds a process and all that it starts, so they can be ended together."""

import ctypes
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.wintypes import HANDLE

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = HANDLE
_kernel.OpenProcess.restype = HANDLE
_native = ctypes.WinDLL("ntdll")

_ACCOUNTING = 1  # JobObjectBasicAccountingInformation
_LIMITS = 9  # JobObjectExtendedLimitInformation
_KILL_ON_CLOSE = 0x2000
_RIGHTS = 0x0001 | 0x0100 | 0x0800  # to end a process, to set its quota and to resume it
_PATIENCE = 2  # seconds to wait for killed processes to go


@contextmanager
def new_job() -> Iterator[HANDLE]:
    """Yield a job whose processes are killed at the end of the block, or when this process dies."""
    job = HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
    try:
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set.
        limits = struct.pack("qqINNINII6Q4N", 0, 0, _KILL_ON_CLOSE, *[0] * 16)
        _checked(_kernel.SetInformationJobObject(job, _LIMITS, limits, len(limits)))
        yield job
    finally:
        _kill_all(job)
        _kernel.CloseHandle(job)


def resume_in(job: HANDLE, process_id: int) -> None:
    """Put a process that was started suspended into `job`, and let it run."""
    process = HANDLE(_checked(_kernel.OpenProcess(_RIGHTS, False, process_id)))
    try:
        _checked(_kernel.AssignProcessToJobObject(job, process))
        status = _native.NtResumeProcess(process)
        if status:
            raise ctypes.WinError(_native.RtlNtStatusToDosError(status))
    finally:
        _kernel.CloseHandle(process)


def _kill_all(job: HANDLE) -> None:
    """Kill the job's processes and wait for them, since a file cannot be removed while one of them has it open."""
    _kernel.TerminateJobObject(job, 1)
    deadline = time.monotonic() + _PATIENCE
    while _running(job) and time.monotonic() < deadline:
        time.sleep(0.01)


def _running(job: HANDLE) -> int:
    """Return the number of the job's processes that have not ended."""
    accounting = ctypes.create_string_buffer(48)
    _kernel.QueryInformationJobObject(job, _ACCOUNTING, accounting, len(accounting), None)
    return int.from_bytes(accounting.raw[40:44], "little")  # ActiveProcesses


def _checked(answer: int | None) -> int:
    if not answer:
        raise ctypes.WinError(ctypes.get_last_error())
    return answer
