"""A real PgBouncer in transaction mode, on loopback, in front of the tests' PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from postgres import NOBODY
from support import eventually, free_port, lacking

# Clients take turns on two sessions, so one that relies on its session soon gets the other.
SETTINGS = """
[databases]
* = host={server} user=test
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
query_wait_timeout = 20
"""


@contextmanager
def in_front_of(server):
    """Run for the length of a `with` block. Yield a function that makes a database, and returns its pooled address."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        lacking("install pgbouncer")
    port = free_port()

    def new_database():
        name = server.new_database().partition("?")[0].rpartition("/")[2]
        return f"postgresql://test@127.0.0.1:{port}/{name}"

    def is_listening():
        assert process.poll() is None, Path(folder, "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory(prefix="pgbouncer") as folder, Path(folder, "log").open("w") as log:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(SETTINGS.format(server=server.folder, port=port))
        identity = {}
        if os.geteuid() == 0:  # it refuses to run as root
            identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            os.chown(folder, NOBODY, NOBODY)
            os.chown(settings, NOBODY, NOBODY)
        with subprocess.Popen([program, settings], cwd=folder, stderr=log, **identity) as process:
            try:
                eventually(is_listening)
                yield new_database
            finally:
                process.kill()
