"""Runs the command in a process of its own, forked from one that has loaded the libraries, which takes seconds.

`reflexion.cli` is loaded after the fork. test_docs_commands.py starts the README's commands from cold.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

LIBRARIES = """
genai_prices.data jsonschema numpy openai.resources.chat openai.resources.responses psycopg pydantic_ai.direct
pydantic_ai.models.openai rich.progress sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite typer
"""
PACKAGES = "actors batch compare evaluators fleet jobs journal memory models monitoring reflectors store"
STREAMS = ("stdin", "stdout", "stderr")
_turn = threading.Lock()


class Command:
    """`reflexion`, which is killed at the end of a `with` block. Other keywords are variables of the environment."""

    def __init__(self, *arguments, stdin="", cwd=".", **env):
        self._temporary = tempfile.TemporaryDirectory()
        self._folder = Path(self._temporary.name)
        for name, text in zip(STREAMS, (stdin, "", ""), strict=True):
            (self._folder / name).write_text(text)
        order = [[*map(str, arguments)], os.environ | env, str(Path(cwd).absolute()), str(self._folder)]
        with _turn:
            print(json.dumps(order), file=_parent().stdin, flush=True)
            self.pid = int(_parent().stdout.readline())

    @property
    def stdout(self):
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()

    def poll(self):
        """The exit status, or None while it runs."""
        with suppress(FileNotFoundError, ValueError):
            return int((self._folder / "status").read_text())

    def wait(self, seconds=180):
        deadline = time.monotonic() + seconds
        while self.poll() is None:
            assert time.monotonic() < deadline, f"the command did not end: {self.stderr}"
            time.sleep(0.01)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._temporary.cleanup()


def run(*arguments, **options):
    """Like `subprocess.run`, with the keywords of `Command`."""
    with Command(*arguments, **options) as command:
        status = command.wait(120)
        return subprocess.CompletedProcess([*map(str, arguments)], status, command.stdout, command.stderr)


@cache
def _parent():
    start = [sys.executable, "-P", __file__]
    parent = subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(parent.communicate)
    return parent


def _load():
    gc.disable()
    for name in LIBRARIES.split():
        import_module(name)
    for name in PACKAGES.split():
        package = import_module(f"reflexion.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    gc.freeze()
    gc.enable()


def _next_order():
    """Returns only in the command's process. One in between reports its id and its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with os.fdopen(os.dup(0)) as orders:
        for line in orders:
            if os.fork():
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            order = json.loads(line)
            child = os.fork()
            if not child:
                return order
            os.write(1, b"%d\n" % child)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            Path(order[-1], "status").write_text(str(status))
            os._exit(0)
    sys.exit()


def _leave(statuses):
    """End the command's process without unloading the libraries, which takes half a second."""
    if statuses:
        gc.collect()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    statuses = []
    atexit.register(_leave, statuses)  # the first to be registered is the last to run
    _load()
    sys.argv[1:], environment, here, files = _next_order()
    for number, name in enumerate(STREAMS):
        os.dup2(os.open(Path(files, name), os.O_RDWR | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(here)
    try:
        runpy.run_module("reflexion", run_name="__main__")
    except SystemExit as ending:
        statuses.append(ending.code or 0)
