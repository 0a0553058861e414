"""The `reflexion` command. Each subcommand has a file, and imports what it needs only when it runs."""

import gc
import logging
import os
import signal
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, TextIO

import typer

from reflexion.cli import (
    batch,
    bench,
    compare,
    doctor,
    fix,
    fleet,
    hook,
    init,
    learn,
    lessons,
    mcp,
    run,
    runs,
    serve,
    stats,
    token,
)
from reflexion.cli.stored import no_room
from reflexion.cli.terminal import complain
from reflexion.core.errors import InputError, describe

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run.run)
app.command()(fix.fix)
app.command()(batch.batch)
app.command()(compare.compare)
app.command()(learn.learn)
app.add_typer(bench.app, name="bench")
app.add_typer(lessons.app, name="lessons")
app.add_typer(runs.app, name="runs")
app.command()(stats.stats)
app.command()(serve.serve)
app.add_typer(token.app, name="token")
app.add_typer(hook.app, name="hook")
app.command()(mcp.mcp)
app.command()(fleet.worker)
app.command()(init.init)
app.command()(doctor.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"reflexion {version('reflexion-loop')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Make an LLM learn from its failures: act, check, reflect, try again.

    Exit status: 0 passed, 1 not passed, 2 wrong usage or input, 3 an error of a model, store or sandbox.
    """


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _warn_once(record.getMessage())


@lru_cache(maxsize=256)
def _warn_once(message: str) -> None:
    """Print a warning once, although each run of a batch may give it."""
    complain("warning", message)


def _show_python_warning(message: Warning | str, *where: object, **more: object) -> None:
    """Show a library's warning, such as that a model is being retired, as one line and without its source code."""
    _warn_once(" ".join(str(message).split()))


def _flush(stream: TextIO | None) -> None:
    """Flush `stream`, and drop what cannot be written.

    Otherwise Python would try again at exit, and end with a status of its own."""
    if stream and not stream.closed:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise


def main() -> None:
    """Run the command. Any fault is one line and an exit status; set REFLEXION_DEBUG=1 for its traceback."""
    # Fewer collections while the libraries load. The one at exit must stay: it closes SQLite.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("reflexion").addHandler(_Warnings())
    warnings.showwarning = _show_python_warning
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            if sys.platform == "win32":  # or a file or a pipe would get a code page, and a CSV doubled line ends
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            # On Windows, typer would otherwise expand *, ~ and variables in a task's text.
            app(prog_name="reflexion", windows_expand_args=False)
        finally:
            _flush(sys.stdout)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        sys.exit(1)
    except Exception as error:
        if os.environ.get("REFLEXION_DEBUG"):
            raise
        with suppress(OSError):  # standard error may be on the same full disk
            try:
                complain("error", describe(no_room(error, "the output") or error))
            finally:
                _flush(sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
