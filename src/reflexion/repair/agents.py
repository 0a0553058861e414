"""Who edits the copy, and the actor that turns their edits into a patch."""

import json
import re
from dataclasses import dataclass, replace

from reflexion.actors.dialogue import Dialogue, ToolUser
from reflexion.actors.tools import from_function
from reflexion.adapters import Shell
from reflexion.core.ambient import record
from reflexion.core.contracts import prepare
from reflexion.core.errors import AttemptFailed
from reflexion.core.templates import Draft, read_prompt
from reflexion.core.text import clip
from reflexion.core.threads import call
from reflexion.core.values import Brief, Step, Task
from reflexion.models import ToolCall
from reflexion.parsing.replies import defines_something
from reflexion.parsing.replies.code import fences
from reflexion.repair.check import undone_note
from reflexion.repair.definitions import definitions
from reflexion.repair.editing import Editing
from reflexion.repair.guard import Guard
from reflexion.repair.patch import Patch
from reflexion.repair.workspace import Workspace


@dataclass(frozen=True)
class Editor(ToolUser):
    """The built-in agent. A small model only writes the mended function; a strong one reads, searches and edits."""

    async def edit(self, brief: Brief, draft: Draft, files: Editing) -> None:
        def rewriting(reply: str) -> ToolCall | None:
            blocks = [block.body for block in fences(reply)]
            if not blocks and defines_something(reply):
                blocks = [reply]
            code = "\n\n".join(block for block in blocks if definitions(block))
            if code and not files.edited:
                return ToolCall("rewrite", json.dumps({"code": code}))
            return None

        def only_explains(reply: str) -> bool:
            """Whether a changed function has been written, and a sentence after it leads to no other."""
            after = re.search(r"\n```\n+[^`\n]+\.\s\Z", reply)
            return bool(after and any(files.is_new(block.body) for block in fences(reply)))

        tools = [from_function(tool) for tool in (files.read, files.search, files.edit)]
        tools.append(replace(from_function(files.rewrite), final=True))
        draft = replace(draft, parts={**draft.parts, "code": files.overview()})
        settings = replace(self._settings(brief, read_prompt(__file__, "editor.txt")), enough=only_explains)
        await self._converse(Dialogue(draft, settings, tools, read_prompt(__file__, "editor_protocol.txt"), rewriting))


@dataclass
class Repairer:
    """An attempt goes on from the last one's patch when it revises, unless `clean`; otherwise from the project."""

    agent: Editor | Shell
    workspace: Workspace
    guard: Guard
    clean: bool
    _last: Patch | None = None

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.agent)

    async def __call__(self, brief: Brief) -> Patch:
        start = self._last.changes if self._last and brief.last_output and not self.clean else {}
        await call(self.workspace.reset, start)
        failure = None
        try:
            await self._edit(brief, list(start))
        except AttemptFailed as error:  # an agent that ran out of turns may have mended the bug all the same
            failure = error
        edits = await call(self.workspace.changes)
        undone = [name for name, change in edits.items() if self.guard.forbids(name, change)]
        kept = {name: change for name, change in edits.items() if name not in undone}
        self._last = patch = await call(Patch.of, self.workspace.root, kept, undone)
        if not patch:
            raise AttemptFailed(f"{failure or ''}\n{undone_note(patch) or 'No file was changed.'}".strip())
        for note in filter(None, (str(failure or ""), undone_note(patch))):
            record(Step("note", note))
        return patch

    async def _edit(self, brief: Brief, in_place: list[str]) -> None:
        draft = brief.draft(read_prompt(__file__, "brief.txt"))
        last = {"kept": "", "dropped": ""} | {"kept" if in_place else "dropped": draft.parts["last_output"]}
        draft = replace(draft, parts={**draft.parts, **last, "code": ""})
        if isinstance(self.agent, Editor):
            log = f"{brief.feedback or ''}\n{brief.task.prompt}"
            await self.agent.edit(brief, draft, await call(Editing, self.workspace, self.guard, in_place, log))
        else:
            rules = Draft(read_prompt(__file__, "agent.txt"), {"check": self.guard.check}).render()
            prompt = "\n\n".join(filter(None, (self.agent.instructions, rules, draft.render())))
            said = (await self.agent.answer(prompt)).strip()
            if said:
                record(Step("agent", clip(self.workspace.relative(said), 4000)))
