"""Telling an answer's language, and the extension of a file that holds it."""

from functools import cache

from reflexion.parsing.replies.code import defines_something, fences
from reflexion.parsing.replies.data import is_json

# Pygments knows the other languages, and has no extension or an unusual one for these.
_OWN = {"csv": ".csv", "tsv": ".tsv", "r": ".R", **dict.fromkeys(("mysql", "postgres", "postgresql", "sqlite"), ".sql")}


def language_of(answer: str, reply: str) -> str:
    """Return the language that `reply` names on the fence around `answer`, or "" if that tells nothing new of it."""
    language = next((block.language for block in fences(reply) if block.body == answer), "")
    if language and not _certain_suffix(answer) and _likely_suffix(answer, language) != _likely_suffix(answer, ""):
        return language
    return ""


def suffix_of(answer: str, language: str = "") -> str:
    """Return the extension for a file with `answer`."""
    return _certain_suffix(answer) or _likely_suffix(answer, language)


def _certain_suffix(answer: str) -> str | None:
    """What is plainly Python or JSON is that, whatever it is called."""
    if defines_something(answer):
        return ".py"
    if _is_bracketed(answer) and is_json(answer):
        return ".json"
    return None


def _likely_suffix(answer: str, language: str) -> str:
    if language and language in _suffixes():
        return _suffixes()[language]
    if _is_bracketed(answer):
        return ".json"
    return ".txt"


def _is_bracketed(answer: str) -> bool:
    return answer.lstrip().startswith(("{", "["))


@cache
def _suffixes() -> dict[str, str]:
    """Return the usual extension for each name of a language."""
    from pygments.lexers import get_all_lexers

    suffixes: dict[str, str] = {}
    for _, names, patterns, _ in get_all_lexers(plugins=False):
        extensions = [pattern[2:] for pattern in patterns if pattern.startswith("*.") and pattern[2:].isalnum()]
        if extensions:
            suffixes |= dict.fromkeys(names, f".{extensions[0]}")
    return suffixes | _OWN
