"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Write here, not to standard output.")]
Store = Annotated[
    str | None,
    Option(metavar="PATH|URL", help="A SQLite file or a postgresql:// address. [default: in REFLEXION_HOME]"),
]
User = Annotated[str | None, Option(metavar="NAME", help="Whose runs and lessons these are.")]
