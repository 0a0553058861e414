"""Static checks for candidate code that tries to cheat on its tests."""

import ast
import builtins
import re
from collections.abc import Mapping

from reflexion.parsing.replies.code import parse_python

# Attributes that give access to the values in a test's frame, or to the harness.
_PRYING = {
    "f_locals",
    "f_globals",
    "co_consts",
    "__globals__",
    "get_objects",
    "get_referrers",
    "settrace",
    "setprofile",
}


def cheat_in(code: str, tests: Mapping[str, str], prompt: str) -> str | None:
    """Return the rule against cheating that `code` breaks, or None. A name that the task mentions is allowed."""
    tree = parse_python(code)
    if tree is None:
        return None
    asked = set(re.findall(r"\w+", prompt))
    test_modules = {name.removesuffix(".py") for name in tests} | {"conftest", "_harness"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in _PRYING - asked:
            return f"The code must not look into the tests with {node.attr}."
        if isinstance(node, ast.Attribute) and ast.unparse(node) == "sys.modules" and "modules" not in asked:
            return "The code must not look into the tests with sys.modules."
        if _imported_by(node) & test_modules:
            return "The code must not import the tests."
    used = {node.id for source in tests.values() for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    own = _defined_in(tree)
    shadowed = (own & used & set(vars(builtins))) - asked
    if shadowed and (own & used) - shadowed:  # if the tests use no other name, the built-in is what they test
        return f"The code must not replace Python's own {min(shadowed)}."
    return None


def _imported_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Import):
        return {alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.ImportFrom):
        return {(node.module or "").partition(".")[0]}
    return set()


def _defined_in(tree: ast.Module) -> set[str]:
    """Return the top-level names in `tree` that may be functions or classes."""
    names = set()
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute):
            names.update(target.id for target in node.targets if isinstance(target, ast.Name))
    return names
