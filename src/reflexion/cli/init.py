"""`reflexion init`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from reflexion.cli.terminal import err, styled
from reflexion.core.errors import InputError
from reflexion.jobs import Job
from reflexion.jobs.template import template_of


def init(file: Annotated[Path, Argument(help="Where to write it.")] = Path("reflexion.toml")) -> None:
    """Write a job file that explains every setting."""
    if file.is_dir():
        file = file / "reflexion.toml"
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(template_of(Job))
    except FileExistsError:
        raise InputError(f"{file} exists already; name another file") from None
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}") from None
    err.print(styled(f'Wrote {file}. Give it a check, then: reflexion run --job {file} "your task"'))
