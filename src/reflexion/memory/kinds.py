"""Kinds of work and projects, as the facets by which lessons are found."""

import zlib

from reflexion.core.result import Result
from reflexion.core.text import shorten
from reflexion.parsing.terms import COMMON, terms

CHECK = "check "
INSTRUCTIONS = "instructions "
# What any assistant is told says nothing of its work.
_BLAND = COMMON | terms(
    "You are a helpful, friendly, polite, honest, harmless, smart and knowledgeable AI assistant, an expert agent or"
    " chatbot. Help the user: think step by step, and answer or respond to questions and requests as best you can, in"
    " short, clear, concise, brief and accurate replies; briefly, clearly, concisely, accurately and carefully."
)


def kinds_of(run: Result) -> tuple[str, ...]:
    """A facet for the run's check and one for its instructions, where it has them. Stored lessons hold these."""
    kinds = []
    if run.check:
        kinds.append(CHECK + run.check)
    words = sorted(terms(run.instructions) - _BLAND)
    if words:
        kinds.append(f"{INSTRUCTIONS}{zlib.crc32(' '.join(words).encode()):08x}")
    return tuple(kinds)


def work_of(run: Result) -> str:
    """The one kind that its examples are for. Under one check, other instructions may ask for quite other answers."""
    kinds = kinds_of(run)
    return kinds[-1] if kinds else ""


def title_of(instructions: str) -> str:
    """A name for a kind of work that people can read."""
    return shorten(instructions.strip().partition("\n")[0], 80)


def is_kind(facet: str) -> bool:
    return facet.startswith((CHECK, INSTRUCTIONS))


def project_facet(project: str) -> str:
    return f"project {project}"
