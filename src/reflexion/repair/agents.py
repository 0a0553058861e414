"""The built-in editing agent, and the actor that turns an agent's edits into a patch."""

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
    """The built-in agent. A strong model reads, searches and edits with tools; a small one just writes the function."""

    async def edit(self, brief: Brief, draft: Draft, files: Editing) -> None:
        def rewriting(reply: str) -> ToolCall | None:
            """Treat a reply that holds function definitions as a call of `rewrite`, unless a file is already edited."""
            blocks = [block.body for block in fences(reply)]
            if not blocks and defines_something(reply):
                blocks = [reply]
            code = "\n\n".join(block for block in blocks if definitions(block))
            if code and not files.edited:
                return ToolCall("rewrite", json.dumps({"code": code}))
            return None

        def only_explains(reply: str) -> bool:
            """Whether the reply can stop: it has a changed function, then a sentence that introduces no more code."""
            after = re.search(r"\n```\n+[^`\n]+\.\s\Z", reply)
            return bool(after and any(files.is_new(block.body) for block in fences(reply)))

        tools = [from_function(tool) for tool in (files.read, files.search, files.edit)]
        tools.append(replace(from_function(files.rewrite), final=True))
        draft = replace(draft, parts={**draft.parts, "code": files.overview()})
        settings = replace(self._settings(brief, read_prompt(__file__, "editor.txt")), enough=only_explains)
        await self._converse(Dialogue(draft, settings, tools, read_prompt(__file__, "editor_protocol.txt"), rewriting))


@dataclass
class Repairer:
    """The actor of `fix`. It lets `agent` edit the copy, drops forbidden edits, and returns the rest as a patch.

    An attempt that revises starts from the last patch, unless `clean` is set. Any other starts from the project.
    """

    agent: Editor | Shell
    workspace: Workspace
    guard: Guard
    clean: bool
    _last: Patch | None = None

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.agent)

    async def __call__(self, brief: Brief) -> Patch:
        start = {}
        if self._last and brief.last_output and not self.clean:
            start = dict(self._last.changes)
        await call(self.workspace.reset, start)
        failure = None
        try:
            await self._edit(brief, list(start))
        except AttemptFailed as error:  # an agent that ran out of turns may have mended the bug all the same
            failure = error
        edits = await call(self.workspace.changes)
        undone = [name for name, change in edits.items() if self.guard.forbids(name, change)]
        kept = {name: change for name, change in edits.items() if name not in undone}
        patch = await call(Patch.of, self.workspace.root, kept, undone)
        self._last = patch
        if not patch:
            raise AttemptFailed(f"{failure or ''}\n{undone_note(patch) or 'No file was changed.'}".strip())
        for note in filter(None, (str(failure or ""), undone_note(patch))):
            record(Step("note", note))
        return patch

    async def _edit(self, brief: Brief, in_place: list[str]) -> None:
        draft = brief.draft(read_prompt(__file__, "brief.txt"))
        parts = {**draft.parts, "kept": "", "dropped": "", "code": ""}
        if in_place:
            parts["kept"] = draft.parts["last_output"]
        else:
            parts["dropped"] = draft.parts["last_output"]
        draft = replace(draft, parts=parts)
        if isinstance(self.agent, Editor):
            log = f"{brief.feedback or ''}\n{brief.task.prompt}"
            files = await call(Editing, self.workspace, self.guard, in_place, log)
            await self.agent.edit(brief, draft, files)
        else:
            rules = Draft(read_prompt(__file__, "agent.txt"), {"check": self.guard.check}).render()
            prompt = "\n\n".join(filter(None, (self.agent.instructions, rules, draft.render())))
            said = (await self.agent.answer(prompt)).strip()
            if said:
                record(Step("agent", clip(self.workspace.relative(said), 4000)))
