"""Kinds of work and projects, as the facets by which lessons are found."""

import zlib

from reflexion.core.result import Result
from reflexion.core.setting import Setting
from reflexion.core.text import shorten
from reflexion.parsing import english
from reflexion.parsing.terms import terms

CHECK = "check "
INSTRUCTIONS = "instructions "
# What any assistant is told says nothing of its work.
_BLAND = terms(english.SAID_TO_ANY_ASSISTANT)


def kinds_of(run: Result | Setting) -> tuple[str, ...]:
    """Return the run's kinds of work: a facet for its check and one for its instructions, where it has them."""
    kinds = []
    if run.check:
        kinds.append(CHECK + run.check)
    words = sorted(terms(run.instructions) - _BLAND)
    if words:
        kinds.append(f"{INSTRUCTIONS}{zlib.crc32(' '.join(words).encode()):08x}")
    return tuple(kinds)


def work_of(run: Result) -> str:
    """Return the one kind of work that the run's examples belong to.

    The instructions win over the check, because under one check they may ask for quite different answers.
    """
    kinds = kinds_of(run)
    return kinds[-1] if kinds else ""


def title_of(instructions: str) -> str:
    """A name for a kind of work that people can read."""
    return shorten(instructions.strip().partition("\n")[0], 80)


def is_kind(facet: str) -> bool:
    return facet.startswith((CHECK, INSTRUCTIONS))


def project_facet(project: str) -> str:
    return f"project {project}"
