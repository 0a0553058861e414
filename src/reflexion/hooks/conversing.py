"""What happens at the start of a conversation, at each request, and when the agent wants to stop."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reflexion.core.result import Result
from reflexion.core.templates import Draft, read_prompt
from reflexion.core.text import clip, plural, shorten
from reflexion.core.values import Verdict, bullets
from reflexion.hooks import history, state
from reflexion.hooks.agents import AGENTS, ON_START
from reflexion.hooks.options import HookOptions
from reflexion.hooks.state import Conversation, Stop, Turn

# The most characters of each. Codex takes about 2,500 tokens from a hook, and Claude Code 10,000 characters.
_FINDINGS = 5000
_PROMPT = 10_000
_DIFF = 50_000
_MOST_REFUSALS = 3  # rules that were not learned, of which the user is told
_RULE = re.compile(r"(?mi)^[\s>*_-]*Rule[*_]*:[*_]*[ \t]*(\S.*)$")
_OUR_CONTEXT = re.compile(r"(?s)<hook_context>.*?</hook_context>")  # Gemini CLI puts it into the first prompt


@dataclass(frozen=True)
class Hook:
    """One call of a hook. Each method returns the JSON that the agent is given."""

    options: HookOptions
    root: Path
    conversation: Conversation
    event: Mapping[str, Any]

    def answer(self) -> dict[str, Any]:
        agent = AGENTS[self.options.agent]
        steps = {ON_START: self._start, agent.on_prompt: self._begin_a_turn, agent.on_stop: self._stop}
        step = steps.get(self.event.get("hook_event_name", ""))
        return step() if step else {}

    def _start(self) -> dict[str, Any]:
        from reflexion.hooks.keeping import Keeper

        state.erase_old_conversations()
        with Keeper(self.root, self.options) as keeper:
            self.conversation.drawn = keeper.lessons_for_a_conversation(str(self.event.get("session_id", "")))
        rules = bullets(one["text"] for one in self.conversation.drawn if one["shown"])
        if not rules:
            return {}
        context = Draft(read_prompt(__file__, "lessons.txt"), {"lessons": rules}).render()
        return {"hookSpecificOutput": {"hookEventName": ON_START, "additionalContext": context}}

    def _begin_a_turn(self) -> dict[str, Any]:
        prompt = _OUR_CONTEXT.sub("", str(self.event.get("prompt") or "")).strip()
        earlier = self.conversation.turn
        if earlier and earlier.sent_back and earlier.sent_back.partition("\n")[0] in prompt:
            return {}  # some agents take our sending them back for a new request
        self.conversation.turn = None
        self.conversation.turn = self._turn_after(earlier, prompt or "(no text)")
        if earlier and earlier.stops:
            self._record(earlier, "interrupted")
        return {}

    def _turn_after(self, interrupted: Turn | None, prompt: str) -> Turn:
        """The changes of an interrupted turn have not passed the check, so the next turn answers for them too.

        After a long pause it does not, since the user may have worked on the files meanwhile.
        """
        trees = self.conversation.trees(self.root)
        now = time.time()
        if interrupted and now - interrupted.tree_at < state.LONGEST_TURN and trees.snapshot() != interrupted.tree:
            both = clip(f"{interrupted.prompt}\n\n{prompt}", _PROMPT)
            return replace(interrupted, prompt=both, at=now, stops=[], sent_back="")
        trees.clear()
        return Turn(clip(prompt, _PROMPT), trees.snapshot(), now, now, self._size_of_the_transcript())

    def _stop(self) -> dict[str, Any]:
        turn = self.conversation.turn
        if not turn:
            return {}
        self.conversation.turn = None  # so after a fault of ours, the turn is over
        self.conversation.turn_ended_at = time.time()
        trees = self.conversation.trees(self.root)
        tree = trees.snapshot()
        changed = trees.changed(turn.tree, tree)
        own = self._own_among(changed, turn)
        if own:
            verdict = self._judge(turn, tree, own, is_alone=own == changed)
            diff = clip(trees.diff(turn.tree, tree, own), _DIFF)
            turn.stops.append(Stop(time.time(), tree, diff, verdict, self._stated_rules()))
            reason = history.reason_to_end(turn, self.options.attempts)
        else:
            reason = "gave_up"  # if it was sent back, it has undone all its changes
        if not reason:
            self.conversation.turn = turn
            turn.sent_back = self._findings(turn.stops[-1])
            return {"decision": "block", "reason": turn.sent_back}
        trees.clear()
        if not turn.stops:
            return {}
        return self._record(turn, reason)

    def _judge(self, turn: Turn, tree: str, own: list[str], *, is_alone: bool) -> Verdict:
        """Run the check. Only if it fails is it run on the files as they were, unless that result is known."""
        from reflexion.hooks import blame

        if turn.stops and turn.stops[-1].tree == tree:
            return turn.stops[-1].verdict
        conversation = self.conversation
        if conversation.checked == f"{turn.tree} {self.options.check}" and turn.old_faults is None:
            turn.old_faults = conversation.faults
        verdict = blame.run_check(self.options, self.root)
        conversation.checked = f"{tree} {self.options.check}"
        conversation.faults = blame.faults_in(verdict)
        if verdict.passed:
            return verdict
        old_faults = turn.old_faults
        if old_faults is None or not is_alone:
            before = blame.check_without(self.options, self.root, conversation.trees(self.root), turn.tree, own)
            old_faults = blame.faults_in(before)
        if is_alone:
            turn.old_faults = old_faults
        on_what_is_new = blame.without_old_faults(verdict, old_faults)
        turn.fails_from_before = on_what_is_new.passed
        return on_what_is_new

    def _own_among(self, changed: list[str], turn: Turn) -> list[str]:
        """Beside another agent, only the files that this one's transcript names in this turn are its own."""
        if not changed or not self.conversation.has_company(turn.tree_at) or not self._size_of_the_transcript():
            return changed
        with Path(self.event["transcript_path"]).open("rb") as transcript:
            if turn.transcript_at <= self._size_of_the_transcript():
                transcript.seek(turn.transcript_at)
            said = transcript.read().decode(errors="replace").replace("\\\\", "/")
        return [name for name in changed if name in said or json.dumps(name)[1:-1] in said]

    def _size_of_the_transcript(self) -> int:
        path = Path(self.event.get("transcript_path") or "")
        return path.stat().st_size if path.is_file() else 0

    def _stated_rules(self) -> str:
        last_words = str(self.event.get(AGENTS[self.options.agent].last_words) or "")
        return "\n".join(shorten(rule, 500) for rule in _RULE.findall(last_words[-5000:]))

    def _findings(self, stop: Stop) -> str:
        feedback = clip(stop.verdict.feedback, _FINDINGS)
        parts = {"check": shorten(self.options.check, 200), "feedback": feedback, "ask": ""}
        if stop.needs_a_rule:
            parts["ask"] = read_prompt(__file__, "ask_for_the_rule.txt")
        return Draft(read_prompt(__file__, "sent_back.txt"), parts).render()

    def _record(self, turn: Turn, reason: str) -> dict[str, Any]:
        from reflexion.hooks.keeping import Keeper

        warning = self._on_old_faults() if turn.fails_from_before else ""
        with Keeper(self.root, self.options) as keeper:
            run = keeper.record(turn, self.conversation.drawn, reason, warning)
        news = []
        if warning and warning not in self.conversation.said:
            self.conversation.said.append(warning)
            news.append(warning)
        if reason in ("attempts", "stalled"):
            news.append(f"The check still fails after {plural(len(turn.stops), 'attempt')}: {self.options.check}")
        news += _on_rules(run)
        if not news:
            return {}
        return {"systemMessage": "reflexion: " + "\n".join(news)}

    def _on_old_faults(self) -> str:
        warning = f"The check fails, but only for faults that are not from this turn: {self.options.check}"
        if "&&" in self.options.check:
            warning += "\nWhat follows the failing command's && does not run until you mend them."
        return warning


def _on_rules(run: Result) -> list[str]:
    """Tell which rules were learned, and which were proposed but refused or left to wait."""
    learned = [lesson.text for lesson in run.learned]
    refused = [refusal for refusal in run.not_learned if refusal.text and refusal.text not in learned]
    news = [f"Not learned, since {refusal.reason}: {refusal.text}" for refusal in refused[:_MOST_REFUSALS]]
    if learned:
        news.insert(0, f"Learned for this project:\n{bullets(learned)}")
    return news
