"""`Sandbox`, the public interface for running untrusted code."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from reflexion.core import ambient
from reflexion.core.errors import InputError, SandboxError, did_you_mean
from reflexion.core.text import encodable, shorten
from reflexion.sandbox import backends, process, protocol
from reflexion.sandbox.outcome import Outcome

_PROBE = "import os, sys; print(os.access(sys.argv[1], os.F_OK) and open(sys.argv[1]).read())"
_working_backends: set[str] = set()


@dataclass(frozen=True)
class Sandbox:
    """Runs a command in a fresh folder, with no network, no secrets and no writes elsewhere.

    `backend` is `auto`, `bubblewrap`, `landlock`, `seatbelt` or `none`. `none` protects nothing, and only applies the
    limits that it can. `seconds`, `memory_mb` and `processes` cap the command and its children together.
    """

    backend: str = "auto"
    _: KW_ONLY
    seconds: float = 10
    memory_mb: int = 2048
    processes: int = 32

    def __post_init__(self) -> None:
        names = ("auto", *backends.BACKENDS)
        if self.backend not in names:
            hint = did_you_mean(self.backend, names) or f"; choose from {', '.join(names)}"
            raise InputError(f'no sandbox "{self.backend}"{hint}')
        if min(self.seconds, self.memory_mb, self.processes) <= 0:
            raise InputError("a sandbox's seconds, memory_mb and processes must be above 0")

    async def choose(self) -> str:
        """Return the name of the back end to use. Each is tested once, since an installed one may fail to confine."""
        if sys.platform == "win32":
            raise SandboxError("running model-written code, as --tests does, needs WSL 2, since Windows has no sandbox")
        if self.backend == "none":
            return "none"
        if self.backend == "auto":
            candidates = backends.for_this_system()
        else:
            candidates = [self.backend]
        reasons = []
        for name in candidates:
            try:
                if name not in _working_backends:
                    await _probe(name)
            except SandboxError as error:
                reasons.append(str(error))
            else:
                _working_backends.add(name)
                return name
        raise SandboxError(
            f"no sandbox for model-written code ({'; '.join(reasons)}); install bubblewrap and allow it user"
            ' namespaces, or run the code unprotected with --sandbox none, in Python Sandbox("none")'
        )

    async def run(self, argv: Sequence[str], files: Mapping[str, str | bytes] | None = None) -> Outcome:
        """Run `argv` in a folder that holds `files` and is removed afterwards."""
        with _folder_of(files or {}) as folder:
            return await self.run_in(folder, argv)

    async def run_in(
        self, folder: Path, argv: Sequence[str], *, readable: Iterable[Path] = (), env: Mapping[str, str] | None = None
    ) -> Outcome:
        """Run `argv` in `folder`, which it may change. It may also read `readable`, and gets `env` as well."""
        backend = await self.choose()
        if backend == "none":
            ambient.warn("the sandbox is off: model-written code runs with your rights")
        elif sys.platform == "darwin":
            ambient.warn("macOS cannot cap the memory of model-written code")
        return await self._run(backend, folder, argv, backends.readable(*readable), env or {})

    async def _run(
        self, backend: str, folder: Path, argv: Sequence[str], readable: list[str], env: Mapping[str, str]
    ) -> Outcome:
        plan = protocol.Plan(
            argv=list(argv), backend=backend, readable=readable, memory=self.memory_mb << 20, processes=self.processes
        )
        command = [*backends.BACKENDS[backend](folder, readable), *backends.SUPERVISOR, json.dumps(plan)]
        try:
            outcome = await process.run(
                command, seconds=self.seconds, cwd=folder, env={**backends.environment(folder), **env}
            )
        except OSError as error:
            raise SandboxError(f"{backend}: {command[0]} cannot be started: {error.strerror}") from error
        if not outcome.stderr.startswith(protocol.READY) and not outcome.limit:
            raise SandboxError(f"{backend}: {shorten(outcome.stderr, 200) or 'it ended without a word'}")
        limits = {
            protocol.TOO_MANY: f"the limit of {self.processes} processes",
            protocol.TOO_LARGE: self.memory_limit,
        }
        stderr = outcome.stderr.removeprefix(protocol.READY)
        return replace(outcome, stderr=stderr, limit=outcome.limit or limits.get(outcome.status))

    @property
    def memory_limit(self) -> str:
        """The memory limit as a phrase for messages."""
        return f"the memory limit of {self.memory_mb:,} MB"


@contextmanager
def _folder_of(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    """Yield a temporary folder that holds `files`."""
    with tempfile.TemporaryDirectory(prefix="reflexion-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        for path, content in files.items():
            if isinstance(content, str):
                content = encodable(content).encode()
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        yield folder


async def _probe(backend: str) -> None:
    """Raise `SandboxError` unless Python starts under `backend` and cannot read a file outside the sandbox."""
    with tempfile.NamedTemporaryFile("w") as outside, _folder_of({}) as folder:
        print("leak", file=outside, flush=True)
        argv = [sys.executable, "-c", _PROBE, outside.name]
        outcome = await Sandbox(seconds=30)._run(backend, folder, argv, backends.readable(), {})
    if "leak" in outcome.stdout:
        raise SandboxError(f"{backend}: it does not hide the files outside")
    if outcome.status and "PermissionError" not in outcome.stderr:
        raise SandboxError(f"{backend}: Python does not start in it: {shorten(outcome.stderr, 200)}")
