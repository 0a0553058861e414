"""Reading CSV and similar tables, as people and spreadsheets save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reflexion.core.errors import InputError
from reflexion.core.limits import RECORD_CHARACTERS, too_long
from reflexion.core.text import shorten

_SEPARATORS = ",;\t|"
_REREADS = 16  # how often the text may be read again after stray quotes; the bound keeps reading linear


class Row(dict[str, str]):
    """A table's cells by the names in its header."""


class NoHeader(InputError):
    """A table has no column of the name that is needed."""

    def __init__(self, column: str, lines: Sequence[str]) -> None:
        rows = [(number, _cells(line, one)) for number, line in enumerate(lines[:5], 1) for one in _SEPARATORS]
        widest = max(len([cell for cell in cells if cell.strip()]) for _, cells in rows)
        number, cells = next(row for row in rows if len([cell for cell in row[1] if cell.strip()]) == widest)
        super().__init__(f'line {number}: no column is headed "{column}", only {shorten(", ".join(cells), 100)}')


@dataclass(frozen=True)
class Header:
    """A table's header row. `padded` means that spaces line the columns up, and so are not part of any value."""

    line: int
    separator: str
    names: Sequence[str]
    padded: bool


def fold(name: str) -> str:
    """Normalise a column's name for matching, so that case and spacing do not count."""
    return " ".join(name.casefold().split())


def find_header(lines: Sequence[str], main: Sequence[str], others: Sequence[str], usual: str) -> Header | None:
    """Find the line that has one of the columns `main` and the most of `others`. `usual` is the likely separator."""
    best = None
    most = (0, 0)
    for number, line in enumerate(lines, 1):
        for separator in usual + _SEPARATORS:
            names = _cells(line, separator)
            known = [fold(name) for name in names if fold(name) in (*main, *others)]
            # Of two that fit, the wider wins: "Prompt" above the table is its title.
            if set(known) & set(main):
                rank = (len(known), min(sum(map(bool, names)), 2))
                if rank > most:
                    padded = bool(re.search(f" {re.escape(separator)}|{re.escape(separator)} ", line))
                    best = Header(number, separator, [name.strip() for name in names], padded)
                    most = rank
    if best:
        folded = [fold(name) for name in best.names]
        twice = next((name for name in (*main, *others) if folded.count(name) > 1), None)
        if twice:
            raise InputError(f'line {best.line}: two columns are headed "{twice}"; rename one')
    return best


def is_table(lines: Sequence[str]) -> bool:
    """Whether the first line is a row of short names, and the next has as many cells."""
    rows = [line for line in lines if line.strip()][:2]
    if len(rows) < 2:
        return False
    for separator in _SEPARATORS:
        names = _cells(rows[0], separator)
        if len(names) < 2 or len(names) != len(_cells(rows[1], separator)) or f"{separator} " in rows[0]:
            continue
        if all(re.fullmatch(r"[^\W\d]\w*(?: \w+)?", name[:100]) for name in names):
            return True
    return False


def read(lines: Iterator[str], header: Header) -> Iterator[tuple[str, Row]]:
    """Yield `(place, row)` for the `lines` after the header. Empty rows and repeats of the header are skipped."""
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS + 1))
    names = header.names
    rest = _RemainingLines(lines, header.line)
    heading = [fold(name) for name in names]
    while (cells := _next_cells(rest, header)) is not None:
        if header.padded:
            cells = [cell.strip() for cell in cells]
        if len(names) == 1:
            cells = [header.separator.join(cells)]  # with one column, a comma can only be part of the text
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f'line {rest.start}: more cells than the header has; put a text that has "{header.separator}" in quotes'
            )
        if all(re.fullmatch(r"\s*(?::?-{3,}:?)?\s*", cell[:200]) for cell in cells):
            continue  # an empty row, or the dashes under a Markdown header
        if len(names) > 1 and [fold(cell[:200]) for cell in cells] == heading:
            continue
        yield f"line {rest.start}", Row((name, cell) for name, cell in zip(names, cells, strict=False) if name)


class _RemainingLines:
    """The lines still to be read. The lines `taken` for the current row can be put back."""

    def __init__(self, lines: Iterator[str], before: int) -> None:
        self._lines = lines
        self._again = deque[str]()
        self.start = before + 1
        self.taken = list[str]()
        self._may_reread = 0

    def row(self) -> Iterator[str]:
        """Start a new row, and yield as many lines as the CSV reader asks for."""
        self.start += len(self.taken)
        self.taken = []
        size = 0
        while (line := self._next()) is not None:
            self.taken.append(line)
            size += len(line)
            if size > RECORD_CHARACTERS:
                raise too_long(self.start)
            yield line

    def keep_first(self) -> None:
        """Put back all lines of the current row but its first."""
        self._may_reread -= sum(map(len, self.taken[1:]))
        if self._may_reread < 0:
            raise self.stray_quote()
        self._again.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]

    def stray_quote(self) -> InputError:
        return InputError(f"line {self.start}: a quote is not closed, or not doubled within quotes")

    def _next(self) -> str | None:
        if self._again:
            return self._again.popleft()
        line = next(self._lines, None)
        self._may_reread += _REREADS * len(line or "")
        return line


def _next_cells(rest: _RemainingLines, header: Header) -> list[str] | None:
    """Return the next row's cells, or None at the end. A row with bad quoting is split plainly, if that is safe."""
    try:
        dialect = csv.reader((), delimiter=header.separator, skipinitialspace=header.padded, strict=True).dialect
        row = next(csv.reader(rest.row(), dialect), None)
        # Two stray quotes would join the rows between them.
        if not (len(rest.taken) > 1 and all(one.count("\t") == len(header.names) - 1 > 0 for one in rest.taken)):
            return row
    except csv.Error:
        pass
    line = rest.taken[0].rstrip("\n")
    # Programs write tab-separated files without quoting, and people type single columns so.
    plain = line.split(header.separator)
    quotes_pair_up = line.count('"') % 2 == 0
    is_unquoted_tsv = header.separator == "\t" and len(plain) == len(header.names)
    is_single_column = len(header.names) == 1 and quotes_pair_up
    if quotes_pair_up and header.padded and len(_cells(line, header.separator)) == len(header.names):
        plain = _cells(line, header.separator)  # the fault was only spaces after a closing quote
    elif not is_unquoted_tsv and not is_single_column:
        raise rest.stray_quote()
    rest.keep_first()
    return plain


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000].rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
