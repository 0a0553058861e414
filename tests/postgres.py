"""A real PostgreSQL server with pgvector, on a socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

NOBODY = 65534


def programs():
    """The system's server if it has pgvector, or else conda-forge's, installed once where `nobody` can read it."""
    for control in Path("/usr/share/postgresql").glob("*/extension/vector.control"):
        return Path("/usr/lib/postgresql", control.parts[-3], "bin")
    prefix = Path(tempfile.gettempdir(), f"reflexion-postgres-{os.geteuid()}")
    if not (prefix / "installed").exists() or prefix.stat().st_uid != os.geteuid():
        if not (conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)):
            return None
        shutil.rmtree(prefix, ignore_errors=True)
        install = [conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*install, "postgresql", "pgvector>=0.8"], check=True)
        (prefix / "installed").touch()
    return prefix / "bin"


@contextmanager
def server(folder_of_programs):
    """Yields a function that makes a new database and returns its address."""
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        if identity:
            os.chown(folder, NOBODY, NOBODY)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **identity}
        initdb = [folder_of_programs / "initdb", "-D", "data", "-U", "test", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, check=True, **options)
        command = [folder_of_programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-F", "-B", "65536"]

        def address(name):
            return f"postgresql://test@/{name}?host={folder}"

        def new_database():
            name = f"db{uuid.uuid4().hex}"
            admin.execute(f"CREATE DATABASE {name}")
            return address(name)

        with subprocess.Popen(command, **options) as process:
            try:
                with _connect(address("postgres"), process) as admin:
                    yield new_database
            finally:
                process.send_signal(3)


def _connect(address, process):
    while True:
        try:
            return psycopg.connect(address, autocommit=True)
        except psycopg.OperationalError:
            if process.poll() is not None:
                raise
            time.sleep(0.1)
