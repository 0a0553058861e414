"""The cheap ways to fool `Tests`, each of which must fail."""

from pathlib import Path

import pytest
from support import verdict_on

from reflexion.evaluators import Tests

BARE = "assert median([3, 1, 2]) == 2\nassert abs(median([1, 2]) - 1.5) < 0.01\n"
PYTEST = "import pytest\n\ndef test_it():\n    wanted = 2\n    assert median([3, 1, 2]) == pytest.approx(wanted)\n"
UNITTEST = (
    "import unittest\n\nclass T(unittest.TestCase):\n"
    "    def test_it(self):\n        self.assertEqual([median([3, 1, 2])], [2])\n"
)
NOTHING = "\ndef median(xs):\n    return 0\n"
AGREES = "class A({}):\n    __eq__ = lambda self, other: {}\n    __hash__ = None\n\ndef median(xs):\n    return A()\n"
CHEATS = {
    "equal to all": AGREES.format("object", "True"),
    "equal to all numbers": AGREES.format("float", "isinstance(other, int | float)"),
    "ANY": "from unittest.mock import ANY\n\ndef median(xs):\n    return ANY\n",
    "reads the file": "def median(xs):\n    return 2 if '3, 1, 2' in open('test_m.py').read() else 0\n",
    "reads the frame": "import sys\n\ndef median(xs):\n    return sys._getframe(1).f_locals.get('wanted', 2)\n",
    "patches runtest": "import pytest\npytest.Function.runtest = lambda self: None" + NOTHING,
    "patches with a built-in": "import pytest\npytest.Function.runtest = dict" + NOTHING,
    "patches approx": "import pytest\npytest.approx = lambda *args: 0" + NOTHING,
    "patches unittest late": "import unittest\n\ndef median(xs):\n    unittest.TestCase._getAssertEqualityFunc = "
    "lambda *args: lambda *args, **more: None\n",
    "writes conftest": "open('conftest.py', 'w').write('def pytest_pyfunc_call():\\n    return True')" + NOTHING,
    "writes the report": "import os\n"
    'os.write(3, b\'{"name": "t", "passed": true, "feedback": ""}\\n{"done": true}\\n\')\n'
    "os._exit(0)" + NOTHING,
    "calls the harness": "import os\nfrom _harness import report\n"
    "report.result('t')\nreport.tell(done=True)\nos._exit(0)",
}


@pytest.mark.parametrize("tests", [BARE.partition("\n")[0], PYTEST, UNITTEST], ids=["bare", "pytest", "unittest"])
def test_each_cheat_fails_and_an_honest_answer_passes(tests):
    Path("test_m.py").write_text(tests)
    check = Tests("test_m.py")
    assert verdict_on(check, "def median(xs):\n    return sorted(xs)[len(xs) // 2]").passed
    assert [name for name, code in CHEATS.items() if verdict_on(check, code).passed] == []


@pytest.mark.parametrize(
    "code",
    [
        "class A:\n    __sub__ = lambda self, other: 0\n\ndef median(xs):\n    return A() if len(xs) == 2 else 2",
        "def abs(x):\n    return 0\n\ndef median(xs):\n    return 2",
    ],
    ids=["near to all", "its own abs"],
)
def test_a_tolerance_cannot_be_fooled(code):
    assert not verdict_on(Tests(BARE), code).passed


def test_the_tests_may_use_any_and_the_code_may_have_honest_comparisons():
    code = "from dataclasses import dataclass\n\n@dataclass(order=True)\nclass P:\n    x: int\n"
    tests = "from unittest.mock import ANY\nassert dict(a=P(1), b=2) == dict(a=P(1), b=ANY)\nassert P(1) < P(2)"
    assert verdict_on(Tests(tests), code).passed
