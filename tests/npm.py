"""Packages from npm, for the tests."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock
from support import needs


def install(package, version):
    """The folder whose node_modules has the package. It is filled once, and runs none of the package's scripts."""
    needs("npm")
    folder = Path(tempfile.gettempdir(), f"reflexion-npm-{package.rpartition('/')[2]}-{version}-{os.geteuid()}")
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists() or folder.stat().st_uid != os.geteuid():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--omit=optional", "--silent"]
            subprocess.run(["npm", "install", *options, f"{package}@{version}"], check=True)
            (folder / "installed").touch()
    return folder
