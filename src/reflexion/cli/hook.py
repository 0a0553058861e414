"""`reflexion hook`. The hooks themselves, `reflexion hook run`, start in `__main__.py`."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from reflexion.cli import options
from reflexion.cli.terminal import complain, out, styled
from reflexion.core.errors import InputError
from reflexion.hooks import installing
from reflexion.hooks.agents import AGENTS
from reflexion.hooks.options import HookOptions
from reflexion.hooks.trees import repository_around

app = Typer(no_args_is_help=True, help="Have a coding agent learn from this repository's check.", rich_markup_mode=None)

Agent = Annotated[Literal["claude", "codex", "gemini"], Argument(help="Claude Code, Codex or Gemini CLI.")]


@app.command()
def install(
    agent: Agent,
    check: Annotated[str, Option(metavar="CMD", help="The check. It runs at the top of the repository.")],
    attempts: Annotated[int, Option(min=1, max=8, metavar="N", help="The most attempts in one turn.")] = 3,
    check_timeout: Annotated[int, Option(min=1, metavar="S", help="The seconds that the check may take.")] = 300,
    playbook: Annotated[Path | None, Option(metavar="DIR", help="A playbook in the repository, to show too.")] = None,
    project: options.Project = None,
) -> None:
    """Add reflexion's hooks to the agent's settings for this repository."""
    root = repository_around(Path.cwd())
    _require_portable(check, root)
    chosen = HookOptions(agent, check.strip(), attempts, check_timeout, _playbook_within(root, playbook), project)
    changes = installing.install(root, chosen)
    out.print(styled(f"{root / AGENTS[agent].settings}:"))
    for event, change in changes.items():
        out.print(styled(f"  {event} hook {change}"))
    out.print(styled(f"{AGENTS[agent].to_do}\nCommit the file, and teammates who have reflexion get the hooks too."))
    _warn_if_it_cannot_start(chosen.check, root)
    if not shutil.which("reflexion"):
        complain("warning", "reflexion is not on the PATH, so the hooks do nothing; put it on the agent's PATH")


@app.command()
def uninstall(agent: Agent) -> None:
    """Take reflexion's hooks out of the agent's settings. The lessons stay."""
    root = repository_around(Path.cwd())
    removed = installing.uninstall(root, AGENTS[agent])
    path = root / AGENTS[agent].settings
    if removed:
        out.print(styled(f"Removed the hooks for {', '.join(removed)} from {path}."))
    else:
        out.print(styled(f"{path} has no hook of reflexion's."))


def _require_portable(check: str, root: Path) -> None:
    if not check.strip():
        raise InputError('the check is empty; give one, as in --check "ruff check && pytest -q"')
    for folder in (root, Path.home()):
        if folder.name and (f"{folder}/" in f"{check.replace(' ', '/')}/" or f"{folder}\\" in check):
            raise InputError(
                f"the check names {folder}, which other machines lack; it runs at the top of the repository, so write"
                " its paths from there"
            )


def _warn_if_it_cannot_start(check: str, root: Path) -> None:
    """This is no error, since the agent may have another PATH than this terminal."""
    from reflexion.core.threads import wait_for
    from reflexion.parsing.commands import later_programs
    from reflexion.sandbox.shell import ShellCommand

    try:
        for line in (check, *later_programs(check)):
            wait_for(ShellCommand(line, "the check", seconds=10, cwd=root).require_startable())
    except InputError as error:
        complain("warning", str(error))


def _playbook_within(root: Path, playbook: Path | None) -> str | None:
    """Return the playbook's path from the top of the repository. By default it is `playbook`, if that is one."""
    from reflexion.memory.playbook import reading

    if not playbook and not (root / "playbook" / reading.RULES).is_file():
        return None
    folder = (playbook or root / "playbook").resolve()
    if not folder.is_relative_to(root):
        raise InputError(f"the playbook {playbook} is outside the repository, so others would lack it; move it in")
    reading.read(folder)
    return folder.relative_to(root).as_posix()
