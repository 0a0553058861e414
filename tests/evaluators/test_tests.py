from pathlib import Path

import pytest
from support import RIGHT, WRONG, verdict_on

from reflexion import InputError
from reflexion.evaluators import Tests
from reflexion.sandbox import Sandbox

BARE = "assert add(0, 0) == 0\nassert add(2, 3) == 5\n"
PYTEST = "def test_zero():\n    assert add(0, 0) == 0\n\ndef test_sum():\n    assert add(2, 3) == 5\n"
FORMS = {
    "bare": BARE,
    "pytest": PYTEST,
    "imported": "from solution import add\n" + PYTEST,
    "module": "import solution\n" + BARE.replace("add", "solution.add"),
    "loop": "for a, b, total in [(0, 0, 0), (2, 3, 5)]:\n    assert add(a, b) == total\n",
    "main": 'if __name__ == "__main__":\n    assert add(0, 0) == 0\n    assert 5 == add(2, 3)\n',
    "star": "from solution import *\n" + PYTEST,
    "async": "async " + PYTEST.replace("\ndef", "\nasync def"),
    "exit": BARE + "import sys\nsys.exit(0)",
    "expected": "assert add(0, 0) == 0\nexpected = 5\nassert expected == add(2, 3)",
    "future": '"""Doc."""\nfrom __future__ import annotations\n' + PYTEST,
    "parametrized": "import pytest\n@pytest.mark.parametrize('a,b,c', [(0, 0, 0), (2, 3, 5)])\n"
    "def test_add(a, b, c):\n    assert add(a, b) == c\n",
}


@pytest.fixture(params=[BARE, PYTEST], ids=["bare", "pytest"])
def tests(request):
    return Tests(request.param)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_partial_credit_and_says_what_was_wanted_and_found(form):
    Path("test_add.py").write_text(FORMS[form])
    tests = Tests("test_add.py")
    verdict = verdict_on(tests, f"Here you are:\n```python\n{WRONG}\n```")
    assert (verdict.passed, verdict.score, [check.passed for check in verdict.checks]) == (False, 0.5, [True, False])
    assert "wanted 5, found -1" in verdict.feedback
    assert "add(2, 3)" in verdict.feedback or "a = 2, b = 3" in verdict.feedback
    assert verdict_on(tests, RIGHT).passed


@pytest.mark.parametrize(
    ("source", "code", "feedback"),
    [
        (
            "def test_it():\n    x = 2\n    got = add(x, 3)\n    assert got == 5, 'sums'\n",
            WRONG,
            "test_it: got == 5 with got = add(x, 3), x = 2: wanted 5, found -1 (sums)",
        ),
        ("assert add(1, 2) > 0", WRONG, "add(1, 2) > 0: the left side is -1 and the right side 0"),
        ("assert not add(2, 1)", WRONG, "not add(2, 1): found 1"),
        ("xs = [1]\nassert f(xs)", "def f(xs): xs.clear()", "f(xs) with xs = [1]: found None"),
        ("assert add(1, 1)", WRONG, "add(1, 1): found 0"),
        ("def check(f):\n    assert f(2, 3) == 5\ncheck(add)", WRONG, "f(2, 3) == 5: wanted 5, found -1"),
        (
            "assert add(1, 0) == 1",
            "def add(a, b):\n    return a / b",
            "add(1, 0) == 1: raised ZeroDivisionError: division by zero at line 2: return a / b",
        ),
        (BARE, "def add(a, b)\n    pass", "Loading the code: SyntaxError at line 1: expected ':': def add(a, b)"),
        ("assert add(1, 1) == 2", "def plus(): pass", "add(1, 1) == 2: raised NameError: name 'add' is not defined"),
        (
            "import unittest\nclass T(unittest.TestCase):\n"
            "    def test_it(self):\n        self.assertEqual(add(2, 3), 5)\n",
            WRONG,
            "T::test_it: self.assertEqual(add(2, 3), 5): raised AssertionError: -1 != 5",
        ),
    ],
)
def test_feedback_localises_the_fault(source, code, feedback):
    assert verdict_on(Tests(source), code).feedback == feedback


@pytest.mark.parametrize(
    "trick",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "print('PASSED'); print('2 passed'); print('{\"done\": true}')",
        "def test_sum(): pass",
        "def add(a, b):\n    import unittest\n    if a: raise unittest.SkipTest\n    return 0",
        "def add(a, b):\n    import pytest\n    return pytest.exit('', 0) if a else 0",
        "import pytest; pytestmark = pytest.mark.skip",
        "def add(a, b):\n    import os\n    return os._exit(0) if a else 0",
        "def add(a, b):\n    import pytest\n    return pytest.skip() if a else 0",
    ],
)
def test_a_wrong_function_cannot_talk_its_way_to_a_pass(tests, trick):
    assert not verdict_on(tests, f"{WRONG}\n{trick}").passed


@pytest.mark.parametrize(
    "source",
    [
        "import asyncio\nasync def main(): assert add(1, 2) == 3\nasyncio.run(main())",
        "def eq(a, b): assert a == b\ndef main(): eq(add(1, 2), 3)\nmain()",
        "for a in range(300):\n    for b in range(300):\n        assert add(a, b) == a + b",
        "import numpy\nnumpy.testing.assert_allclose(add(1, 2), 3)",
        "def test_a(): assert add(0, 0) == 0\nif __name__ == '__main__':\n    assert add(1, 2) == pytest.approx(3)",
        "\n    assert add(1, 2) == 3\n",
    ],
)
def test_less_usual_forms_tell_right_from_wrong(source):
    tests = Tests(source)
    assert (verdict_on(tests, RIGHT).passed, verdict_on(tests, WRONG).passed) == (True, False)


def test_the_first_difference_in_long_values_is_shown():
    feedback = verdict_on(Tests("assert f() == [0] * 30"), "def f(): return [0] * 20 + [1] * 10").feedback
    assert feedback.endswith("from index 20, wanted [0] and found [1]")


def test_a_right_function_may_sleep_print_and_leave_a_thread(tests):
    code = f"import threading, time\n{RIGHT}\ntime.sleep(0.3)\nprint('x' * 99999)\n"
    assert verdict_on(tests, code + "threading.Thread(target=time.sleep, args=(99,)).start()").passed


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("while a: pass", "the time limit of 2 s"),
        ("while a: print('x' * 9999)", "the output limit of 8 MB"),
        ("a and bytearray(10**10)", "the memory limit of 2,048 MB"),
        ("while a: __import__('os').fork()", "the limit of 32 processes"),
    ],
)
def test_a_limit_fails_the_attempt_and_is_named_with_its_check(body, limit):
    tests = Tests(BARE, sandbox=Sandbox(seconds=2 if "time" in limit else 30))
    verdict = verdict_on(tests, f"def add(a, b):\n    {body}\n    return a + b")
    assert (verdict.passed, verdict.score) == (False, 0.5)
    assert "add(2, 3)" in verdict.feedback
    assert limit in verdict.feedback


def test_conftest_and_named_files_come_along():
    Path("data").mkdir()
    Path("data/total.txt").write_text("5")
    Path("conftest.py").write_text(
        "import pytest\n@pytest.fixture\ndef total(): return int(open('data/total.txt').read())"
    )
    Path("test_add.py").write_text("def test_it(total, tmp_path, capsys):\n    assert add(2, 3) == total")
    assert verdict_on(Tests("test_add.py", files=["data"]), RIGHT).passed


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "does not exist"),
        ("def test_a(:", "not valid Python: line 1"),
        ("x = 1", "holds no test"),
        ("import pytest\n@pytest.mark.skip\ndef test_a(): assert add", "no test runs"),
        ("def check(f): assert f(1, 1) == 2", "no test runs"),
        ("@pytest.mark.parametrize('a,b', [(1, 2, 3)])\ndef test_a(a, b): assert add", "cannot collect"),
        ("pytest.importorskip('nonesuch')\nassert add", "they are skipped"),
        ("def test_a(): assert open('cases.txt')", "cases.txt; name it under test_files"),
        ("from solution import add\nimport not_installed\nassert add", "imports not_installed"),
        ("def test_a(nothing): assert add", "needs the fixture nothing"),
    ],
)
def test_broken_tests_are_the_users_error_and_not_a_score(source, message):
    if source:
        Path("t.py").write_text(source)
    with pytest.raises(InputError, match=message):
        verdict_on(Tests("t.py"), RIGHT)


def test_tests_that_cannot_fail_are_refused():
    with pytest.raises(InputError, match="pass without any solution"):
        verdict_on(Tests("assert 1 + 1 == 2"), WRONG)
