"""The coding agents that have hooks, and where they differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodingAgent:
    """`on_prompt` and `on_stop` name its events, and `last_words` the field with its last message.

    Its settings give a timeout in units of which `ticks` make a second. `to_do` is what its user must still do.
    """

    title: str
    settings: str
    on_prompt: str
    on_stop: str
    last_words: str
    ticks: int
    to_do: str


ON_START = "SessionStart"
AGENTS = {
    "claude": CodingAgent(
        "Claude Code",
        ".claude/settings.json",
        "UserPromptSubmit",
        "Stop",
        "last_assistant_message",
        ticks=1,
        to_do="Start a new session of Claude Code in this repository. /hooks lists the hooks.",
    ),
    "codex": CodingAgent(
        "Codex",
        ".codex/hooks.json",
        "UserPromptSubmit",
        "Stop",
        "last_assistant_message",
        ticks=1,
        to_do="Start Codex in this repository, and trust the hooks under /hooks. Until then it skips them silently.",
    ),
    "gemini": CodingAgent(
        "Gemini CLI",
        ".gemini/settings.json",
        "BeforeAgent",
        "AfterAgent",
        "prompt_response",
        ticks=1000,
        to_do="Start a new session of Gemini CLI in this repository, and trust the folder if it asks.",
    ),
}
