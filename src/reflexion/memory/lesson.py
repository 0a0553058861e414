"""A stored lesson, and the records that belong to it."""

import json
import re
import secrets
import time
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from reflexion.core.values import Lesson
from reflexion.memory.kinds import CHECK, INSTRUCTIONS
from reflexion.memory.usefulness import Usefulness

Status = Literal["active", "pending", "retired"]
Source = Literal["finding", "writer", "check", "reflection", "worker", ""]
_WORDING = {
    "finding": "the check's finding",
    "writer": "the writer's",
    "check": "the check's own",
    "reflection": "a reflection's",
}
QUOTED = re.compile(r"\"[^\"\n]{1,200}\"|`[^`\n]{1,200}`|(?<!\w)'[^'\n]{1,200}'(?!\w)")


@dataclass(frozen=True)
class SampleFix:
    """A fix that ends the text of some lessons of format 6: `right`, not `wrong`, each as in the answer."""

    wrong: str
    right: str


@dataclass(frozen=True)
class Origin:
    """The run that taught a lesson: the attempt that failed, its verdict, and the attempt that mended it.

    `source` says whose words the lesson has: those of a `finding`, the `writer`, the `check`'s plain lines, a
    `reflection`, or ours on the choice of a `worker`.
    """

    run_id: str
    failed_attempt: int
    feedback: str
    fixed_attempt: int
    prompt: str
    models: Mapping[str, str]
    source: Source = ""

    @property
    def wording(self) -> str:
        return _WORDING.get(self.source, "")


@dataclass(frozen=True, kw_only=True)
class StoredLesson(Lesson):
    """A lesson with all that is known of it. `text` is the rule with its example; times are seconds since 1970.

    It applies to runs of the kinds of work in its `facets`, which also hold what filters look at, and to tasks like
    `tasks`. `topic` stands for the complaint that it answers. One without a `project` belongs to all in its store.
    A retired one that `may_return` becomes active when it is learned again: it was not retired on its merits.
    """

    id: str = field(default_factory=lambda: secrets.token_hex(6))
    attempt: int | None = field(default=None, compare=False, repr=False, metadata={"recorded": False})
    user: str | None = None
    project: str = ""
    status: Status = "active"
    reason: str = ""
    may_return: bool = False
    example: SampleFix | None = None
    topic: str = ""
    tasks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    facets: tuple[str, ...] = ()
    origin: Origin | None = field(default=None, hash=False)
    version: int = 1
    count: int = 1
    votes: int = 0
    recalls: int = 0
    usefulness: Usefulness = field(default_factory=Usefulness)
    created_at: float = field(default_factory=lambda: time.time())
    used_at: float = field(default_factory=lambda: time.time())
    expires_at: float | None = None

    @property
    def rule(self) -> str:
        """The text without its example."""
        return self.text.removesuffix(aside(self.example))

    @property
    def kinds(self) -> list[str]:
        """In words, the kinds of work in which every run gets it."""
        held = [kind for kind in (CHECK, INSTRUCTIONS) if any(facet.startswith(kind) for facet in self.facets)]
        return [f"every run under the same {kind.strip()}" for kind in held]


@dataclass(frozen=True)
class Change:
    """An entry in a lesson's history. `text` is the lesson's text after it, and `attempt` the one that confirmed it."""

    at: float
    author: str
    action: str
    text: str
    detail: str = ""
    attempt: int = 0


@dataclass(frozen=True)
class Outcome:
    """A run that recalled a lesson, first for `attempt`, and was `shown` it or not.

    `outcome` says how that attempt went: `passed`, `failed`, `needed` (it went without the lesson, and broke its
    rule), or None if it never got a verdict. `chance` was that of being withheld.
    """

    run_id: str
    at: float
    attempt: int
    shown: bool
    outcome: str | None = None
    stop_reason: str | None = None
    user: str | None = None
    chance: float = 0.0


def aside(example: SampleFix | None) -> str:
    if not example:
        return ""
    return f" For {example.wrong}, write {example.right}."


def facets_of(tags: Iterable[str], metadata: Mapping[str, Any]) -> tuple[str, ...]:
    return (
        *(f"tag {tag}" for tag in tags),
        *(json.dumps([key, value], sort_keys=True) for key, value in metadata.items()),
    )


def normalised(rule: str) -> str:
    """What must be equal for two lessons to be one. Case counts within quotes, where it may be the very point."""
    rule = " ".join(unicodedata.normalize("NFKC", rule).split()).rstrip(".! ")
    quoted = [match[0][1:-1] for match in QUOTED.finditer(rule)]
    return json.dumps([QUOTED.sub("''", rule).casefold(), quoted])
