"""Mend a bug in a small project. Usage: python examples/code_repair.py [MODEL]"""

import sys
import tempfile
from pathlib import Path

from reflexion import recipes

CODE = '''def average(numbers):
    """The mean of the numbers."""
    return sum(numbers) / 2
'''
TEST = """from stats import average


def test_average():
    assert average([1, 2, 6]) == 3
"""


def main(model="local"):
    with tempfile.TemporaryDirectory() as project:
        Path(project, "stats.py").write_text(CODE)
        Path(project, "test_stats.py").write_text(TEST)
        result = recipes.fix(f"{sys.executable} -m pytest -q", model=model, folder=project)
    print(result.output or "", result.summary, sep="\n")  # result.output.apply() would change the project
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
