"""Arguments that may be a text, or the file that holds it."""

import os
import re
from pathlib import Path


def names_a_file(argument: str) -> bool:
    """Whether `argument` is meant as a path. A name such as `task.txt` is, even if no such file exists."""
    if re.fullmatch(r"\S+\.(?:txt|md|markdown|rst|prompt|eml)", argument, re.IGNORECASE):
        return True
    # Unlike pathlib, os.path answers False for a text that is too long to be a path.
    return os.path.exists(argument) and ("/" in argument or not Path(argument).is_dir())  # noqa: PTH110
