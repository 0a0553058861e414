"""Rewriting a test file, so that asserts keep their values and one failure does not hide the rest."""

import ast
import re
from collections.abc import Iterator
from typing import Any

_WANTED = re.compile(r"expect|want|gold", re.IGNORECASE)


def has_test_functions(tree: ast.Module) -> bool:
    kinds = ast.FunctionDef | ast.AsyncFunctionDef
    return any(isinstance(node, kinds) and node.name.startswith("test") for node in ast.walk(tree))


def is_assertion(node: ast.AST) -> bool:
    """Return whether `node` is an assert, or a call such as `assert_allclose(...)` or `pytest.raises(...)`."""
    name = ""
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    return isinstance(node, ast.Assert) or name.startswith(("assert", "raises"))


def instrument(tree: ast.Module) -> int:
    """Rewrite `tree` in place, and return the number of checks at its top level.

    Each top-level statement is wrapped in `__guard__`, the values of each assert go through `__keep__`, and the result
    of each call goes through `__honest__`.
    """
    planned: list[bool | None] = []

    def guarded(body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for node in body:
            name = " ".join(ast.unparse(node.test if isinstance(node, ast.Assert) else node).split())[:100]
            asserts = any(map(is_assertion, ast.walk(node)))
            is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            is_check: bool | None = None  # None leaves the decision to run time
            if asserts and not is_definition:
                is_check = True
            if isinstance(node, ast.If) and asserts and "__main__" in ast.unparse(node.test):
                node.test = ast.Constant(True)  # pytest would skip these asserts silently
            if isinstance(node, ast.For | ast.While | ast.If):
                node.body = list(guarded(node.body))
                node.orelse = list(guarded(node.orelse))
                is_check = False
            planned.append(is_check)
            wrapper = ast.With([ast.withitem(_call("__guard__", name, is_check))], [node])
            yield node if getattr(node, "module", "") == "__future__" else ast.copy_location(wrapper, node)

    tree.body = list(guarded(tree.body[1:] if ast.get_docstring(tree) else tree.body))
    for node in [node for node in ast.walk(tree) if isinstance(node, ast.Assert)]:
        match node.test:
            case ast.Compare(left, [operator], [right]) as test:
                flipped = _likeness_to_result(left) < _likeness_to_result(right)
                test.left = _call("__keep__", left, "left")
                test.comparators = [_call("__keep__", right, "right", type(operator).__name__, flipped)]
            case ast.UnaryOp(ast.Not(), operand) as test:
                test.operand = _call("__keep__", operand, "left")
            case other:
                node.test = _call("__keep__", other, "left")
    _LookAtResults().visit(tree)
    ast.fix_missing_locations(tree)
    return planned.count(True)


class _LookAtResults(ast.NodeTransformer):
    """Passes the result of each call through `honesty.honest`."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "__guard__":
            return node
        return ast.copy_location(_call("__honest__", node), node)

    def visit_Await(self, node: ast.Await) -> ast.expr:
        return ast.copy_location(_call("__honest__", self.generic_visit(node)), node)


def _likeness_to_result(side: ast.expr) -> int:
    """Return 1 if this side of a comparison looks like the candidate's result, and 0 if like the expected value."""
    if isinstance(side, ast.Name) and _WANTED.match(side.id):
        return 0
    return int(any(isinstance(part, ast.Name) for part in ast.walk(side)))


def _call(function: str, *arguments: Any) -> ast.expr:
    nodes = [value if isinstance(value, ast.expr) else ast.Constant(value) for value in arguments]
    return ast.Call(ast.Name(function, ast.Load()), nodes, [])
