"""How large one record may be."""

from reflexion.core.errors import InputError

LONGEST = 10_000_000  # characters


def too_long(line: int) -> InputError:
    return InputError(f"line {line}: the record is over the limit of {LONGEST:,} characters; make it smaller")
