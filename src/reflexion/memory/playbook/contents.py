"""What a playbook holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from reflexion.core.text import plural
from reflexion.core.values import Example

ALL_WORK = "All work"  # the title of a section that has no other


@dataclass
class Section:
    """The rules and examples of one kind of work. Without `kinds`, they are for every run.

    `unshown` examples are never put in a prompt, and serve only to answer from memory.
    """

    title: str = ""
    kinds: tuple[str, ...] = ()
    rules: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    unshown: list[Example] = field(default_factory=list)


def counted(sections: Iterable[Section]) -> str:
    """Describe the size of a playbook, as in "2 rules and 300 examples"."""
    rules = 0
    examples = 0
    for section in sections:
        rules += len(section.rules)
        examples += len(section.examples) + len(section.unshown)
    return f"{plural(rules, 'rule')} and {plural(examples, 'example')}"
