"""Linux's Landlock and seccomp, through ctypes. The supervisor imports this, so it uses only the standard library."""

import ctypes
import errno
import fcntl
import os
import struct
import sys
from contextlib import suppress

assert sys.platform != "win32"

_libc = ctypes.CDLL(None, use_errno=True)

# System call numbers on (x86-64, arm64); None where there is no such call.
_Numbers = dict[str, tuple[int, int | None]]
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_USED: _Numbers = {
    "seccomp": (317, 277), "capset": (126, 91), "clone": (56, 220), "clone3": (435, 435), "fork": (57, None),
    "vfork": (58, None), "socket": (41, 198), "socketpair": (53, 199), "prlimit64": (302, 261),
}  # fmt: skip
# Calls that reach other processes or the kernel's shared state, or that could get around this filter.
_DENIED: _Numbers = {
    "ptrace": (101, 117), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271), "pidfd_getfd": (438, 438),
    "unshare": (272, 97), "setns": (308, 268), "io_uring_setup": (425, 425), "bpf": (321, 280),
    "perf_event_open": (298, 241), "userfaultfd": (323, 282), "add_key": (248, 217), "request_key": (249, 218),
    "keyctl": (250, 219), "syslog": (103, 116), "memfd_create": (319, 279), "mq_open": (240, 180),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190), "semop": (65, 193),
    "semctl": (66, 191), "semtimedop": (220, 192), "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188),
    "msgctl": (71, 187), "setpriority": (141, 140), "sched_setaffinity": (203, 122), "sched_setscheduler": (144, 119),
    "sched_setattr": (314, 274), "ioprio_set": (251, 30),
}  # fmt: skip
# These report success and do nothing, so that ordinary code runs and every process stays in one group.
_REGROUPING: _Numbers = {"setsid": (112, 157), "setpgid": (109, 154)}
# Landlock does not cover a file's mode, owner, times or attributes. These too report success and do nothing.
_METADATA: _Numbers = {
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452), "chown": (92, None),
    "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54), "utime": (132, None), "utimes": (235, None),
    "futimesat": (261, None), "utimensat": (280, 88), "setxattr": (188, 5), "lsetxattr": (189, 6),
    "fsetxattr": (190, 7), "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "setxattrat": (463, 463), "removexattrat": (466, 466), "file_setattr": (469, 469),
}  # fmt: skip
# Denied where Landlock is too old to keep signals inside.
_SIGNALS: _Numbers = {
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_send_signal": (424, 424),
}  # fmt: skip

_ALLOW = 0x7FFF0000
_ASK = 0x7FC00000
_ERRNO = 0x00050000
_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_IF_ANY_BIT = 0x45
_RETURN = 0x06
_CLONE_THREAD = 0x10000
_CLONE_NEWUSER = 0x10000000
_EXECUTE = 1
_WRITE = 2
_READ = 4
_LIST = 8
_TRUNCATE = 1 << 14
_EVERYTHING = (1 << 15) - 1
_Program = list[tuple[int, int, int, int]]


def adopt_orphans() -> None:
    """Make this process the parent of the command's orphans, and hide its memory from them."""
    if os.uname().sysname != "Linux" or os.uname().machine not in _MACHINES:
        raise OSError(f"it needs Linux on {' or '.join(_MACHINES)}")
    _prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
    _prctl(4, 0)  # PR_SET_DUMPABLE


def restrict_files(readable: list[str], writable: str) -> None:
    """Restrict this process and its children to reading `readable` and changing `writable`, with Landlock."""
    if _landlock_version() < 3:
        raise OSError("it needs Linux 6.2 or newer, with Landlock switched on")
    keep_signals_inside = 3 if _landlock_version() >= 6 else 0
    ruleset = _syscall("Landlock", 444, struct.pack("QQQ", _EVERYTHING, 0, keep_signals_inside), 24, 0)
    devices = {"/dev/null": _READ | _WRITE | _TRUNCATE, "/dev/zero": _READ, "/dev/urandom": _READ}
    read_only = dict.fromkeys(readable, _EXECUTE | _READ | _LIST)
    rights_by_path = read_only | devices | {writable: _EVERYTHING}
    for path, rights in rights_by_path.items():
        with suppress(PermissionError, FileNotFoundError):
            descriptor = os.open(path, os.O_PATH)
            rights &= _EVERYTHING if os.path.isdir(path) else ~_LIST  # noqa: PTH112  (pathlib is slow to import)
            _syscall("Landlock", 445, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
    _prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
    _syscall("Landlock", 446, ruleset, 0)


def restrict_calls(shares_namespaces: bool) -> int:
    """Drop root's capabilities and install a seccomp filter. Return its listener, where each fork waits for `admit`.

    `shares_namespaces` adds the rules that a process needs if it has no namespaces of its own.
    """
    column, architecture = _MACHINES[os.uname().machine]
    denied = _ERRNO | errno.EPERM

    def on(calls: _Numbers, names: str | None, *then: tuple[int, int, int, int]) -> _Program:
        """Return filter instructions that run `then` for the system calls in `names`, or for all of `calls`."""
        numbers = (calls[name][column] for name in (names.split() if names else calls))
        return [line for n in numbers if n is not None for line in ((_IF_EQUAL, 0, len(then), n), *then)]

    def give(action: int) -> tuple[int, int, int, int]:
        return (_RETURN, 0, 0, action)

    def argument(index: int) -> tuple[int, int, int, int]:
        return (_LOAD, 0, 0, 16 + 8 * index)

    program: _Program = [
        *((_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), give(denied)),
        *((_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, 0x40000000), give(denied)),  # the x32 numbers
        *on(_DENIED, None, give(denied)),
        *on(_REGROUPING, None, give(_ERRNO)),
        *on(_USED, "clone3", give(_ERRNO | errno.ENOSYS)),  # libc falls back to clone, whose flags can be read
        *on(_USED, "fork vfork", give(_ASK)),
        *on(
            _USED,
            "clone",
            *(argument(0), (_IF_ANY_BIT, 0, 1, _CLONE_NEWUSER), give(denied)),
            *((_IF_ANY_BIT, 0, 1, _CLONE_THREAD), give(_ALLOW), give(_ASK)),
        ),
    ]
    if shares_namespaces:
        program += [
            *on(_USED, "socket", give(denied)),
            # asyncio needs a pair of streams; a pair for datagrams could send to any socket file.
            *on(_USED, "socketpair", argument(1), (_IF_ANY_BIT, 0, 1, 2), give(denied), give(_ALLOW)),
            *on(_USED, "prlimit64", argument(0), (_IF_EQUAL, 1, 0, 0), give(denied), give(_ALLOW)),
            *on(_METADATA, None, give(_ERRNO)),
            *on(_SIGNALS if _landlock_version() < 6 else {}, None, give(denied)),
        ]
    program.append(give(_ALLOW))

    _prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
    _syscall("capset", _USED["capset"][column], struct.pack("Ii", 0x20080522, 0), bytes(24))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    with_listener = 8
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return _syscall("seccomp", _USED["seccomp"][column], 1, with_listener, header)


def admit(gate: int) -> None:
    """Let the fork that is waiting on the seccomp listener `gate` continue."""
    notice = bytearray(80)
    with suppress(FileNotFoundError, InterruptedError):  # the caller was killed or interrupted meanwhile
        fcntl.ioctl(gate, 0xC0502100, notice)  # SECCOMP_IOCTL_NOTIF_RECV
        fcntl.ioctl(gate, 0xC0182101, struct.pack("8sqiI", bytes(notice[:8]), 0, 0, 1))  # ..._SEND, to continue


def memory_of_group(group: int) -> list[int]:
    """Return the resident bytes of each process in the process group."""
    sizes = []
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:  # noqa: PTH123
            fields = file.read().rpartition(b")")[2].split()
            if int(fields[2]) == group:
                sizes.append(int(fields[21]) * os.sysconf("SC_PAGE_SIZE"))
    return sizes


def _landlock_version() -> int:
    try:
        return _syscall("Landlock", 444, 0, 0, 1)
    except OSError:
        return 0


def _prctl(option: int, value: int) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) < 0:
        raise OSError(f"prctl failed: {os.strerror(ctypes.get_errno())}")


def _syscall(name: str, *arguments: int | bytes | None) -> int:
    answer: int = _libc.syscall(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))
    if answer < 0:
        raise OSError(f"{name} failed: {os.strerror(ctypes.get_errno())}")
    return answer
