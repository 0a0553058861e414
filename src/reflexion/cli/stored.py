"""What the commands that read a store share."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from reflexion.cli.terminal import err, styled
from reflexion.core.errors import InputError
from reflexion.core.folders import private_opener
from reflexion.core.text import plural

if TYPE_CHECKING:
    from reflexion.store import Store


def existing_store(location: str | None) -> Store:
    """A mistyped path should be an error, not a new and empty store."""
    from reflexion.store import Store

    if location and "://" not in location and not Path(location).expanduser().exists():
        raise InputError(f"the store {location} does not exist; check the path")
    return Store(location)


def write_records(records: Iterable[Any], file: Path | None, as_list: bool, noun: str) -> None:
    """Write JSON Lines, or one JSON list, to standard output or to a file that is private to its owner."""

    def write(stream: TextIO) -> int:
        if as_list:
            print(json.dumps(everything := list(records)), file=stream)
            return len(everything)
        return sum(bool(stream.write(json.dumps(record) + "\n")) for record in records)

    if file is None:
        write(sys.stdout)
        return
    try:
        with open(file, "w", encoding="utf-8", opener=private_opener) as stream:
            if file.is_file():
                file.chmod(0o600)  # it may have been there before
            count = write(stream)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}") from None
    err.print(styled(f"Wrote {plural(count, noun)} to {file}."))
