"""Detecting whether a check command reads the task file.

A check that does not read it is not given the task's target, because it may run the model's code.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from reflexion.parsing import commands

VARIABLE = "REFLEXION_TASK"
_MOST_FILES = 200
_MOST_WORDS = 300
_LARGEST_FILE = 500_000
_DEPTH = 2  # a script, and what that one runs or imports
# The files that these programs run without being told to.
_IMPLIED = {
    "make": ("Makefile", "makefile"),
    "npm": ("package.json",),
    "pytest": ("conftest.py", "test_*.py", "*_test.py", "test*/*.py"),
    "unittest": ("test*.py", "test*/*.py"),
}


def asks_for_the_task(line: str, folder: Path) -> bool:
    """Return whether the command `line`, or a script that it runs, mentions the variable REFLEXION_TASK."""
    if VARIABLE in line:
        return True
    files = list(_files_named_by(_words_of(line), folder))
    program = shutil.which(line.split()[0])
    if program:
        files.append(Path(program))
    for _ in range(_DEPTH):
        texts = {file: _text_of(file) for file in files[:_MOST_FILES]}
        if any(VARIABLE in text for text in texts.values()):
            return True
        files = []
        for file, text in texts.items():
            if "\0" not in text:
                for start in {folder, file.parent}:
                    files += _files_named_by(_words_of(text), start)
    return False


def _words_of(text: str) -> list[str]:
    words = re.findall(r"[\w./-]{2,200}", text)
    with suppress(ValueError):
        words += commands.split(text[:2000])  # a path may have spaces
    return list(islice(dict.fromkeys(words), _MOST_WORDS))


def _files_named_by(words: list[str], folder: Path) -> Iterator[Path]:
    """Yield the files in `folder` that `words` may refer to: as a path, a module, a test folder or a test runner."""
    for word in words:
        for pattern in _IMPLIED.get(word.rpartition("/")[2], ()):
            yield from folder.glob(pattern)
        module = word.replace(".", "/").lstrip("/")
        for path in (folder / word, folder / f"{module}.py", folder / module / "__main__.py"):
            with suppress(OSError, ValueError):
                if path.is_file():
                    yield path
                elif path.is_dir() and re.search("test|spec|check", path.name):
                    yield from filter(Path.is_file, path.iterdir())


def _text_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(_LARGEST_FILE).decode(errors="replace")
    return ""
