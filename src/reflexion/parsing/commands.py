"""Splitting and quoting the words of a command, as this system's shell does."""

import re
import shlex
import sys
from itertools import pairwise


def split(line: str) -> list[str]:
    """Return the words of `line`. On Windows, a backslash is part of a path and only double quotes join words."""
    if sys.platform != "win32":
        return shlex.split(line)
    words = re.findall(r'(?:"[^"]*"|[^\s"])+', line)
    return [word.replace('"', "") for word in words]


def later_programs(line: str) -> list[str]:
    """Return the programs that `line` calls by name after its first, as `b` in `a && b`."""
    try:
        words = split(line)
    except ValueError:  # a quotation mark is not closed
        return []
    return [word for before, word in pairwise(words) if before in ("&&", "||", "|") and re.fullmatch(r"[\w-]+", word)]


def quote(path: str) -> str:
    """Return `path` as one word of a command."""
    if sys.platform != "win32":
        return shlex.quote(path)
    if re.fullmatch(r"[\w.:~\\/-]+", path):
        return path
    return f'"{path}"'
