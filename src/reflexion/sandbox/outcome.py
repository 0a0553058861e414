"""How a command ended, and the words for the limits that can end it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """How a command ended. `limit` names the limit that it ran into, such as "the time limit of 10 s".

    `ignored_the_text` is true if it was given a text, and neither read standard input nor named the text's file.
    """

    status: int
    stdout: str
    stderr: str
    limit: str | None = None
    ignored_the_text: bool = False


def output_limit(most_output: int) -> str:
    return f"the output limit of {most_output // 1_000_000} MB"


def time_limit(seconds: float) -> str:
    return f"the time limit of {seconds:g} s"
