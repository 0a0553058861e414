"""The tests of a small library of list helpers. Besides being right, each gives None for an empty list."""

import json
import os
from pathlib import Path

import solution

TASK = json.loads(Path(os.environ["REFLEXION_TASK"]).read_text())
function = getattr(solution, TASK["id"])


def test_example():
    assert function([4, -2, 9, 4, 1]) == TASK["target"]


def test_empty_list_gives_none():
    assert function([]) is None
