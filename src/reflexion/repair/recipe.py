"""`fix`: the loop, set up to repair a project."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reflexion import evaluators, reflectors
from reflexion.adapters import Shell
from reflexion.core import secrets
from reflexion.core.contracts import Evaluator, Memory, Reflector, prepare
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.templates import Draft, read_prompt
from reflexion.core.threads import call, wait_for
from reflexion.core.values import Example, Lesson, Task
from reflexion.evaluators.judge import Criteria, named
from reflexion.loop import Reflexion
from reflexion.models import Model
from reflexion.parsing.files import PathLike
from reflexion.repair.agents import Editor, Repairer
from reflexion.repair.check import ProjectCheck
from reflexion.repair.guard import Guard
from reflexion.repair.scripts import scripts_of
from reflexion.repair.workspace import Workspace
from reflexion.sandbox import Sandbox

REQUEST = "Mend the code so that its check passes."
_SCOPE = {
    "scope": "The answer is a diff. Each change in it is needed for the request: nothing unrelated is changed or"
    " removed, and the cause is mended, with no special case for the check."
}


def fix(
    check: str,
    request: str | Task = REQUEST,
    *,
    model: str | Model | None = None,
    agent: str | None = None,
    folder: PathLike = ".",
    reflector: Reflector | None = None,
    judge: str | Model | None = None,
    criteria: Criteria = (),
    allow: Sequence[str] = (),
    protect: Sequence[str] = (),
    clean: bool = False,
    timeout: float = 600,
    sandbox: Sandbox | None = None,
    pass_env: Sequence[str] = (),
    editor: Mapping[str, Any] | None = None,
    **loop: Any,
) -> Result | None:
    """Edit a copy of the project in `folder` until the command `check` passes. Return None if it passes already.

    Give either `model`, for the built-in agent, or `agent`, a command that edits. The result's output is a `Patch`, and
    none of your files changes until you `apply()` it. `judge` rejects changes that go beyond the `request`, and also
    applies `criteria`. `editor` holds the agent's options, such as `instructions`, and `loop` those of `Reflexion`.
    `pass_env` names the secret environment variables that the check and the agent may see.
    """
    if sys.platform == "win32":
        raise InputError("fix does not run on Windows itself; use WSL 2")
    if (model is None) == (agent is None):
        raise InputError("fix needs one editor: a model for the built-in agent, or an agent command")
    if criteria and not judge:
        raise InputError("criteria need a model as the judge")
    start = Path(folder).expanduser().resolve()
    if not start.is_dir():
        raise InputError(f"the folder {folder} does not exist; check the path")
    built_in = None
    if model:
        built_in = Editor(model, **editor or {})
    veto = []
    if judge:
        all_criteria = dict(_SCOPE)
        if criteria:
            all_criteria |= named(criteria)
        veto = [evaluators.Judge(judge, all_criteria)]
    reflector = reflector or reflectors.Auto(built_in.resolved if built_in else None)
    if isinstance(request, Task):
        task = request
    else:
        task = Task(request)
    with tempfile.TemporaryDirectory(prefix="reflexion-", ignore_cleanup_errors=True) as scratch:
        workspace = Workspace(start, Path(scratch).resolve())
        project_check = ProjectCheck(workspace, check, timeout, sandbox, secrets.names_in(pass_env))
        before = wait_for(project_check.before())
        if before.passed:
            return None
        within = start.relative_to(workspace.root).as_posix()
        guard = Guard(check, within, _list(allow), _list(protect), scripts_of(check, start))
        command = workspace.moved(agent or "")
        env = secrets.for_an_agent(workspace.environment(), project_check.pass_env)
        editing = built_in or Shell(command, cwd=workspace.cwd, env=env, **editor or {})
        evaluator: Evaluator = evaluators.All(project_check, *veto) if veto else project_check
        prompt = Draft(read_prompt(__file__, "task.txt"), {"request": task.prompt, "log": before.feedback}).render()
        memory = loop.get("memory")
        if memory is not None:
            if hasattr(memory, "without_examples"):
                memory = memory.without_examples()
            loop["memory"] = _LearningFromTheRequest(memory, task)
        repair = Reflexion(Repairer(editing, workspace, guard, clean), evaluator, reflector, **loop)
        return repair.run_sync(replace(task, prompt=prompt))


@dataclass(frozen=True)
class _LearningFromTheRequest:
    """Wraps a memory, so that it recalls by the whole prompt but learns from the request alone.

    The check's log in the prompt helps recall. In learning, it would make the check's words look specific to this task.
    """

    memory: Memory
    request: Task

    @property
    def project(self) -> str:
        return getattr(self.memory, "project", "")

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.memory)

    async def recall(self, so_far: Result) -> Sequence[Lesson | Example]:
        return await call(self.memory.recall, so_far)

    async def learn(self, result: Result) -> Sequence[Lesson] | None:
        task = replace(self.request, target=None)
        trials = tuple(replace(trial, brief=replace(trial.brief, task=task)) for trial in result.trials)
        return await call(self.memory.learn, replace(result, task=task, trials=trials))


def _list(patterns: Sequence[str]) -> Sequence[str]:
    if isinstance(patterns, str):
        return [patterns]
    return patterns
