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
Source = Literal["finding", "writer", "check", "reflection", "worker", "comment", ""]
_WORDING = {
    "finding": "the check's finding",
    "writer": "the writer's",
    "check": "the check's own",
    "reflection": "a reflection's",
    "comment": "the writer's, from a person's comment",
}
QUOTED = re.compile(r"\"[^\"\n]{1,200}\"|`[^`\n]{1,200}`|(?<!\w)'[^'\n]{1,200}'(?!\w)")


@dataclass(frozen=True)
class SampleFix:
    """A wrong value and its correction, as they stood in the answers. Some lessons of format 6 end with one."""

    wrong: str
    right: str


@dataclass(frozen=True)
class Origin:
    """Where a lesson came from: the run, the attempt that failed, its feedback, and the attempt that fixed it.

    `source` says where the wording came from: a check's `finding`, the `writer` model, the `check`'s plain lines, a
    `reflection`, or the built-in sentence on which `worker` to use. A lesson from a `comment` has that as its
    `feedback`, and no attempt that fixed it.
    """

    run_id: str
    failed_attempt: int
    feedback: str
    fixed_attempt: int
    prompt: str
    models: Mapping[str, str]
    source: Source = ""

    @property
    def story(self) -> str:
        """A phrase for people that says what happened in the run."""
        if self.source == "comment":
            return f"a person commented on attempt {self.failed_attempt}"
        return f"attempt {self.fixed_attempt} mended attempt {self.failed_attempt}"

    @property
    def speaker(self) -> str:
        """Who gave the `feedback`."""
        return "person" if self.source == "comment" else "check"

    @property
    def wording(self) -> str:
        """A phrase for people that says where the wording came from."""
        return _WORDING.get(self.source, "")


@dataclass(frozen=True, kw_only=True)
class StoredLesson(Lesson):
    """A lesson with everything that the store knows about it.

    `text` is the rule with its example. Times are seconds since 1970. The lesson applies to runs of the kinds of work
    in `facets`, and to tasks similar to `tasks`. `facets` also holds the tags and metadata that filters match. `topic`
    identifies the complaint that it answers. A lesson without a `project` belongs to every project in its store.

    A retired lesson with `may_return` becomes active if it is learned again. It was retired for a reason such as its
    age, and not for being bad.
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
    def is_retired_for_good(self) -> bool:
        """Whether it is retired, and stays so if it is learned again."""
        return self.status == "retired" and not self.may_return

    @property
    def kinds(self) -> list[str]:
        """Phrases for people that name the kinds of work in which every run gets this lesson."""
        held = [kind for kind in (CHECK, INSTRUCTIONS) if any(facet.startswith(kind) for facet in self.facets)]
        return [f"every run under the same {kind.strip()}" for kind in held]


@dataclass(frozen=True)
class Change:
    """An entry in a lesson's history.

    `text` is the lesson after the change, and `attempt` the one that confirmed it.
    """

    at: float
    author: str
    action: str
    text: str
    detail: str = ""
    attempt: int = 0


@dataclass(frozen=True)
class Outcome:
    """The record of one run that recalled a lesson: for which `attempt` first, and whether it was `shown` or withheld.

    `outcome` says how that attempt went: `passed`, `failed`, `needed` (the lesson was withheld, and the attempt broke
    its rule), or None if it got no verdict. `chance` is the probability with which the lesson was withheld.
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
    """Return the sentence that follows a rule to give its example, or "" if there is no example."""
    if not example:
        return ""
    return f" For {example.wrong}, write {example.right}."


def facets_of(tags: Iterable[str], metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """Return tags and metadata as facets, the strings that filters match."""
    return (
        *(f"tag {tag}" for tag in tags),
        *(json.dumps([key, value], sort_keys=True) for key, value in metadata.items()),
    )


def normalised(rule: str) -> str:
    """Return the form of a rule by which duplicates are found. Case is kept within quotes, where it may matter."""
    rule = " ".join(unicodedata.normalize("NFKC", rule).split()).rstrip(".! ")
    quoted = [match[0][1:-1] for match in QUOTED.finditer(rule)]
    return json.dumps([QUOTED.sub("''", rule).casefold(), quoted])
