"""The built-in agent of `fix` loses no code."""

from pathlib import Path

import pytest

from reflexion import recipes
from reflexion.repair.placeholders import leaves_code_out
from reflexion.testing import ScriptedModel

TOTAL = """def total(prices, coupon=0):
    if any(price < 0 for price in prices):
        raise ValueError("negative")
    prices = [price - coupon for price in prices]
    return sum(prices) + 1"""
MENDED = TOTAL.replace(" + 1", "")
LABEL = "def label(x):\n    return f'#{x}'"


def after(source, reply, check="! grep -q '+ 1' shop.py || { echo 'shop.py:5: wrong'; false; }", encoding="utf-8"):
    """The file once the reply is applied, or None if it was refused."""
    Path("project").mkdir()
    Path("project/shop.py").write_bytes(source.encode(encoding))
    model = ScriptedModel(lambda request: f"```python\n{reply}\n```")
    result = recipes.fix(check, model=model, folder="project", attempts=1)
    return result.output.changes["shop.py"].after.data.decode(encoding) if result.output else None


@pytest.mark.parametrize(
    "placeholder",
    ["# ... existing code unchanged ...", "# Prüfungen wie bisher", "# 省略", "...", '"""As before."""', "pass"],
)
def test_a_placeholder_is_refused_however_it_is_worded(placeholder):
    assert after(TOTAL, f"def total(prices, coupon=0):\n    {placeholder}\n    return sum(prices)") is None


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        (TOTAL, MENDED.replace("    return", "    # No fee is added.\n    return"), False),
        (TOTAL, "def total(prices, coupon=0):\n    return sum(prices)", False),
        (TOTAL, "def total(prices, coupon=0):\n    return sum(prices)  # the rest stays", True),
        ("function f(a) {\n  check(a);\n  return a;\n}", "function f(a) {\n  /* same */\n  return a;\n}", True),
        ("function f(a) {\n  return g(a);\n}", "function f(a) {\n  return g(...a);\n}", False),
        ("def f(a: tuple):\n    return a[0]", "def f(a: tuple[int, ...]):\n    return a[..., 0]", False),
        ("RATES = {'a': 1, 'b': 2}", "RATES = {...}", True),
        ("x = 1\ny = a // b", "x = 1\ny = (a) // c", False),
    ],
)
def test_removing_code_differs_from_leaving_it_out(old, new, refused):
    assert leaves_code_out(old, new) == refused


def test_a_function_without_a_body_stays_as_it_was():
    assert after(f"{TOTAL}\n\n\n{LABEL}\n", f"{MENDED}\n\ndef label(x): ...  # unchanged") == f"{MENDED}\n\n\n{LABEL}\n"


def test_an_edit_lands_on_the_setter_and_not_on_the_getter():
    source = (
        "class A:\n    @property\n    def size(self):\n        return self.n\n\n"
        "    @size.setter\n    def size(self, n):\n        self.n = n + 1\n"
    )
    assert after(source, "def size(self, n):\n    self.n = n") == source.replace(" + 1", "")


def test_a_method_of_another_class_replaces_nothing():
    source = "class A:\n    def run(self):\n        return 0 + 1\n"
    assert after(source, "class B:\n    def run(self):\n        return 0") is None


def test_the_old_version_quoted_after_the_new_does_not_win():
    assert after(TOTAL, f"{MENDED}\n\n# It was:\n{TOTAL}") == MENDED


@pytest.mark.parametrize(
    ("encoding", "head", "comment"),
    [
        ("cp1252", "# coding: cp1252\n# café\n", "— 5 €"),
        ("cp1251", "# Считает общую сумму заказа\n", "без наценки"),
        ("cp932", "# 注文の合計を計算します\n", "手数料なし"),
        ("utf-8-sig", "# café\n", "— 5 €"),
    ],
)
def test_a_file_keeps_its_encoding(encoding, head, comment):
    assert after(head + TOTAL, f"{MENDED}  # {comment}", encoding=encoding) == f"{head}{MENDED}  # {comment}"
