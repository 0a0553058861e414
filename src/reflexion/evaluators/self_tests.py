"""Tests that the model writes for itself."""

import ast
import builtins
import hashlib
import re
from collections import OrderedDict, defaultdict
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial

from reflexion.core import ambient
from reflexion.core.errors import ModelError, require_count
from reflexion.core.templates import Draft, read_prompt, replacement
from reflexion.core.values import Attempt, Check, Step, Task, Verdict
from reflexion.evaluators.tests import Tests
from reflexion.models import Request
from reflexion.models.asking import ask
from reflexion.models.names import UsesModel
from reflexion.parsing.replies import without_thinking
from reflexion.parsing.replies.code import parse_python, python_code
from reflexion.sandbox import Sandbox

_MODULES = ("math", "re", "collections", "itertools", "datetime", "pytest")
_KEPT = 10_000  # tasks whose tests are remembered
_LONGEST = 12  # lines of one assert


@dataclass(frozen=True)
class SelfTests(UsesModel):
    """Has `model` write `count` asserts once a task, and runs them in the sandbox. The verdict is `self_checked`.

    The model sees the task and the first answer's signatures, never its code. An assert is dropped if it does not
    parse, calls no part of the solution, uses an unknown name, holds whatever the solution does, or contradicts
    another.
    """

    _: KW_ONLY
    count: int = 5
    sandbox: Sandbox = field(default_factory=Sandbox)
    template: str | None = None
    temperature: float | None = None
    seed: int | None = None
    _written: OrderedDict[bytes, str] = field(default_factory=OrderedDict, init=False, repr=False, compare=False)
    kind = ""  # its tests are new for each task

    def __post_init__(self) -> None:
        require_count("count", self.count, least=1)
        replacement(self.template, read_prompt(__file__, "self_tests.txt"))
        super().__post_init__()

    async def prepare(self, task: Task) -> None:
        await self.sandbox.choose()
        await super().prepare(task)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        key = hashlib.sha256(repr((task.prompt, [image.data for image in task.images])).encode()).digest()
        tests = self._written.get(key)
        if not tests:
            signatures = _signatures(python_code(attempt.text))
            if not signatures:
                rule = "The answer must be valid Python that defines a function or a class."
                return Verdict(False, checks=[Check("code", False, rule, rule=rule)])
            tests = self._written.setdefault(key, await self._write(task, signatures))
            if len(self._written) > _KEPT:
                self._written.popitem(last=False)
        return replace(await Tests(tests, sandbox=self.sandbox)(task, attempt), self_checked=True)

    async def _write(self, task: Task, signatures: dict[str, str]) -> str:
        """Ask the model for asserts, and return them as a test file. It is asked again if none is valid."""
        # The task's own names come first, so that an answer which misnames its function fails.
        asked_for = set(re.findall(r"(\w+)\(", task.prompt)) - set(dir(builtins))
        shown = [line for name, line in signatures.items() if name in asked_for or not asked_for]
        parts = {"task": task.prompt, "signatures": "\n".join(shown), "count": str(self.count)}
        draft = Draft(self.template or read_prompt(__file__, "self_tests.txt"), parts)
        settings = Request("", images=task.images, temperature=self.temperature, seed=self.seed)
        valid = partial(valid_asserts, solution=asked_for | signatures.keys())

        def enough(reply: str) -> bool:
            if not reply.endswith("\n"):
                return False
            text = without_thinking(reply)
            return len(valid(text)) >= self.count or text.count("assert") > 3 * self.count

        for usable in (None, valid):
            reply = await ask(self.resolved, draft, replace(settings, enough=enough, usable=usable))
            asserts = valid(reply.text)[: self.count]
            if asserts:
                ambient.record(Step("self-tests", "\n".join(asserts)))
                used = [name for name in _MODULES if any(re.search(rf"\b{name}\.", line) for line in asserts)]
                return "\n".join([*(f"import {name}" for name in used), *asserts]) + "\n"
        raise ModelError(f"{self.resolved.name} twice wrote no valid test; use a stronger model, or tests of your own")


def _signatures(code: str) -> dict[str, str]:
    """Return the signature of each top-level function and class in `code`, by name."""
    tree = parse_python(code)
    if not tree:
        return {}
    signatures = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            signatures[node.name] = f"def {node.name}({ast.unparse(node.args)})"
        elif isinstance(node, ast.ClassDef):
            signatures[node.name] = f"class {node.name}"
    return signatures


def valid_asserts(reply: str, solution: set[str]) -> list[str]:
    """Return the distinct asserts in `reply` that can stand alone and test the names in `solution`.

    Asserts that expect different values from the same call are all dropped.
    """
    lines = [line.strip() for line in reply.splitlines()[:1000]]
    tests: dict[str, ast.expr] = {}
    for start in (number for number, line in enumerate(lines) if re.match(r"assert\b", line)):
        trees = (parse_python("\n".join(lines[start:end])) for end in range(start + 1, start + 1 + _LONGEST))
        statement = next((tree.body[0] for tree in trees if tree), None)
        if isinstance(statement, ast.Assert) and _tests_something(statement.test, solution):
            tests[f"assert {ast.unparse(statement.test)}"] = statement.test
    claims = {line: _claim(test) for line, test in tests.items()}
    expected = defaultdict(set)
    for call, value in filter(None, claims.values()):
        expected[call].add(value)
    return [line for line, claim in claims.items() if not claim or len(expected[claim[0]]) == 1]


def _tests_something(test: ast.expr, solution: set[str]) -> bool:
    """Return whether `test` calls the solution, uses only known names, and is able to fail."""
    nodes = list(ast.walk(test))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    called = {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    always_true = (
        isinstance(test, ast.Tuple)
        or (isinstance(test, ast.BoolOp) and any(isinstance(part, ast.Constant) for part in test.values))
        or (isinstance(test, ast.Compare) and ast.dump(test.left) == ast.dump(test.comparators[0]))
    )
    return bool(called & solution) and used <= {*solution, *bound, *_MODULES, *dir(builtins)} and not always_true


def _claim(test: ast.expr) -> tuple[str, str] | None:
    """Return the two sides of `call == value`, or None for any other kind of test."""
    if isinstance(test, ast.Compare) and [type(op) for op in test.ops] == [ast.Eq] and isinstance(test.left, ast.Call):
        return ast.unparse(test.left), ast.unparse(test.comparators[0]).removesuffix(".0")
    return None
