"""Options that several commands share."""

from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Store = Annotated[str | None, Option(metavar="PATH", help="Where runs are kept. [default: in REFLEXION_HOME]")]
User = Annotated[str | None, Option(metavar="NAME", help="Whose runs these are.")]
