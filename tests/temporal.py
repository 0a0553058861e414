"""A real Temporal server on loopback, and real workers."""

import shutil
import subprocess
from contextlib import contextmanager

from conda_forge import install
from forking import Command
from support import eventually, free_port


def program():
    return shutil.which("temporal") or ((folder := install("temporal", "temporalio-cli")) and folder / "temporal")


@contextmanager
def server(program, *settings, port=0):
    """Yields its address. `settings` are of its dynamic configuration, as in `limit.historyCount.error=200`."""
    port = port or free_port()
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += [word for setting in settings for word in ("--dynamic-config-value", setting)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert any("Server:" in line for line in process.stdout), "Temporal did not start"
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


class Worker(Command):
    def __init__(self, *options, **settings):
        super().__init__("worker", *options, **settings)

    def ready(self):
        eventually(lambda: "Working on" in self.stderr or self.poll() is not None)
        assert self.poll() is None, self.stderr
        return self
