"""What the commands that read a store share."""

from __future__ import annotations

import errno
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from typer import confirm

from reflexion import jobs
from reflexion.cli.terminal import err, out, print_json, styled
from reflexion.core.errors import InputError, StoreError
from reflexion.core.text import harmless, plural
from reflexion.folders import private_opener
from reflexion.parsing.records.writing import csv_lines, json_lines

if TYPE_CHECKING:
    from reflexion.store import Store


def no_room(error: BaseException, what: object) -> StoreError | None:
    """Return the error to report if `error` is caused by a full disk, or else None."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StoreError(f"{error.filename or what} cannot be written: {error.strerror}; make room, and run again")
    return None


def named_store(location: str | None, job: Path | None) -> str | None:
    """Return `location`, or else the store that the job file names."""
    if location or not job:
        return location

    return jobs.load(job).store


def existing_store(location: str | None, job: Path | None = None) -> Store:
    """Open a store that must exist already, so that a mistyped path does not create an empty one."""
    from reflexion.store import Store

    location = named_store(location, job)
    if location and "://" not in location and not Path(location).expanduser().exists():
        raise InputError(f"the store {location} does not exist; check the path")
    return Store(location)


def confirm_erasing(what: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError("this erases for good, and there is no terminal to ask at; add --yes")
    confirm(harmless(f"Erase {what} for good?"), abort=True, err=True)


def confirm_sharing(count: int) -> None:
    what = f"{plural(count, 'lesson')} in that file would be shown to all users"
    if not sys.stdin.isatty():
        raise InputError(f"{what}, and there is no terminal to ask at; add --yes, or give them to one with --user")
    confirm(f"{what}. Import them?", abort=True, err=True)


def confirm_replacing(playbook: Path, yes: bool) -> None:
    from reflexion.memory.playbook.writing import has_edits

    if yes or not has_edits(playbook):
        return
    what = f"the playbook {playbook} has been edited, or was written elsewhere"
    if not sys.stdin.isatty():
        raise InputError(f"{what}; add --yes to replace it, or name another folder")
    confirm(harmless(f"Note: {what}. Replace it?"), abort=True, err=True)


def write_records(
    records: Iterable[Any], file: Path | None, noun: str, *, as_list: bool = False, as_csv: bool = False
) -> None:
    """Write JSON Lines, one JSON list or CSV, to standard output or to a file that is private to its owner."""
    if as_list and as_csv:
        raise InputError("--json and CSV do not go together; leave out one")

    def write(stream: TextIO) -> int:
        if as_list:
            everything = list(records)
            print(json.dumps(everything), file=stream)
            return len(everything)
        if as_csv:
            return max(_write_lines(stream, csv_lines(records)) - 1, 0)  # the header is not a record
        return _write_lines(stream, json_lines(records))

    if file is None:
        write(sys.stdout)
        return
    try:
        with open(file, "w", encoding="utf-8", newline="", opener=private_opener) as stream:
            if file.is_file():
                file.chmod(0o600)  # it may have been there before
            count = write(stream)
    except OSError as error:
        raise no_room(error, file) or InputError(f"{file} cannot be written: {error.strerror}") from None
    err.print(styled(f"Wrote {plural(count, noun)} to {file}."))


def _write_lines(stream: TextIO, lines: Iterable[str]) -> int:
    count = 0
    for line in lines:
        stream.write(line)
        count += 1
    return count


def tell(sentence: str, as_json: bool, **counts: int) -> None:
    """Print `sentence`, or with `as_json` print `counts` as JSON."""
    if as_json:
        print_json(counts)
    else:
        out.print(styled(sentence))
