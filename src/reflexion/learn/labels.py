"""Finding labels that are probably slips in the file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from reflexion.core.text import joined, plural, shorten

_SPREADSHEET_ERROR = re.compile(r"#N/A|#(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!|#NAME\?")
_MOST_DOUBTS = 5


def is_a_spreadsheet_error(label: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(label))


def doubts_on_spelling(labels: Iterable[str]) -> list[str]:
    """Return a warning for each label that is written in several ways, such as `Late_Fee` and `late fee`."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label in labels:
        spellings[re.sub(r"[\s_]+|(?<=\w)-", " ", label.casefold())][label] += 1
    doubts = []
    for counts in spellings.values():
        if len(counts) > 1:
            ways = [f'"{shorten(label, 60)}" ({plural(count, "row")})' for label, count in counts.most_common(3)]
            doubts.append(f"{joined(ways)} are kept as different answers; if they are one, spell them alike")
    return doubts[:_MOST_DOUBTS]
