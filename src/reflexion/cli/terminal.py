"""Writing to a terminal. What users and models wrote stays text: no markup, and no control sequences."""

import json
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.text import Text

from reflexion.core.text import aligned, harmless

_INDENT = 13

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def styled(text: str, style: str = "") -> Text:
    """Return `text` ready for printing, with its control characters made harmless."""
    return Text(harmless(text), style)


def date(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}"


def complain(kind: str, message: str) -> None:
    err.print(Text.assemble((f"{kind}: ", "bold red" if kind == "error" else "yellow"), harmless(message)))


def print_result(text: str) -> None:
    """Print to standard output: verbatim into a file or a pipe, and harmless on a terminal."""
    print(harmless(text) if sys.stdout.isatty() else text)


def print_prose(text: str, style: str = "") -> None:
    out.print(styled(text, style), soft_wrap=not out.is_terminal)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], *, cut: bool = True) -> None:
    """Print aligned columns. With `cut`, each line is cut off at the edge of a terminal."""
    for number, row in enumerate(aligned((headings, *rows))):
        line = Text(row, "" if number else "bold")
        if cut and out.is_terminal:
            line.truncate(out.width, overflow="ellipsis")
        out.print(line)


def print_block(console: Console, label: str, style: str, text: str) -> None:
    """Print a label in the margin, and `text` beside it."""
    body = styled(text.rstrip())
    width = max(console.width - _INDENT, 20)
    if console.is_terminal:
        lines = body.wrap(console, width)
    else:
        lines = body.split(allow_blank=True)
    for number, line in enumerate(lines):
        line.rstrip()
        margin = f"  {harmless(label) if number == 0 else ''} ".ljust(_INDENT)
        console.print(Text.assemble((margin, style), line))
