"""Adding our hooks to an agent's project settings, and taking them out. All else in the file stays."""

import copy
import json
import math
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.limits import parse_json
from reflexion.hooks.agents import AGENTS, ON_START, CodingAgent
from reflexion.hooks.options import COMMAND, HookOptions
from reflexion.parsing.files import read_file

_QUICK = 30  # seconds for a hook that runs no check


def install(root: Path, options: HookOptions) -> dict[str, str]:
    """Return for each event whether its hook was "added", "changed" or "unchanged"."""
    agent = AGENTS[options.agent]
    file = _SettingsFile(root / agent.settings)
    changes = {}
    for event, seconds in _timeouts(agent, options).items():
        wanted = {"type": "command", "command": options.command, "timeout": seconds * agent.ticks}
        ours = [hook for group in file.groups(event) for hook in group["hooks"] if _is_ours(hook)]
        if ours == [wanted]:
            changes[event] = "unchanged"
            continue
        changes[event] = "changed" if ours else "added"
        groups = [*_without_ours(file.groups(event)), {"hooks": [wanted]}]
        file.settings.setdefault("hooks", {})[event] = groups
    file.save()
    return changes


def uninstall(root: Path, agent: CodingAgent) -> list[str]:
    """Return the events from which a hook was removed."""
    file = _SettingsFile(root / agent.settings)
    removed = []
    for event in (ON_START, agent.on_prompt, agent.on_stop):
        others = _without_ours(file.groups(event))
        if others == file.groups(event):
            continue
        removed.append(event)
        file.settings["hooks"][event] = others
        if not others:
            del file.settings["hooks"][event]
    if removed and not file.settings["hooks"]:
        del file.settings["hooks"]
    file.save()
    return removed


def _timeouts(agent: CodingAgent, options: HookOptions) -> dict[str, int]:
    """The check may run twice, the second time on a copy of the project as it was before the turn."""
    return {ON_START: _QUICK, agent.on_prompt: _QUICK, agent.on_stop: 2 * math.ceil(options.check_timeout) + 4 * _QUICK}


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and str(hook.get("command")).startswith(f"{COMMAND} ")


def _without_ours(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for group in groups:
        others = [hook for hook in group["hooks"] if not _is_ours(hook)]
        if others or not group["hooks"]:
            kept.append(group | {"hooks": others})
    return kept


class _SettingsFile:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._text = ""
        if self._path.exists():
            self._text = read_file(self._path, "the settings file")
        try:
            self.settings = parse_json(self._text.strip() or "{}", f"the settings file {path}")
        except json.JSONDecodeError as error:
            raise self._refusal(f"line {error.lineno} is not plain JSON, perhaps for a comment or a comma") from None
        if not isinstance(self.settings, dict) or not isinstance(self.settings.get("hooks", {}), dict):
            raise self._refusal('it must be an object, and so must its "hooks"')
        self._before = copy.deepcopy(self.settings)

    def groups(self, event: str) -> list[dict[str, Any]]:
        groups = self.settings.get("hooks", {}).get(event, [])
        is_a_list = isinstance(groups, list) and all(isinstance(group, dict) for group in groups)
        if not is_a_list or not all(isinstance(group.get("hooks"), list) for group in groups):
            raise self._refusal(f'"{event}" must be a list of objects that each have a list "hooks"')
        return list(groups)

    def save(self) -> None:
        """Write the file with the indentation and line ends that it had. One with nothing left in it is deleted."""
        if self.settings == self._before:
            return
        if not self.settings:
            self._path.unlink()
            with suppress(OSError):
                self._path.parent.rmdir()
            return
        indent = re.search(r"\n([ \t]+)", self._text)
        text = json.dumps(self.settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        newline = "\r\n" if self._text and b"\r\n" in self._path.read_bytes() else "\n"
        draft = self._path.with_suffix(".new")
        try:
            self._path.parent.mkdir(exist_ok=True)
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline=newline)
            if self._path.exists():
                shutil.copymode(self._path, draft)
            draft.replace(self._path)
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror}") from None

    def _refusal(self, why: str) -> InputError:
        return InputError(f"{self._path} is left as it is, because {why}; mend that, and run this again")
