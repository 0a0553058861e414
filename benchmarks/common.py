"""What the benchmarks share: resumable results, and intervals."""

import json
import math
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


class Results:
    """Rows by key in a JSON Lines file, so that a benchmark that was stopped goes on where it was."""

    def __init__(self, name: str) -> None:
        RESULTS.mkdir(exist_ok=True)
        self.path = RESULTS / f"{name}.jsonl"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.rows = {row["key"]: row for row in map(json.loads, lines)}

    def add(self, key: str, **row: object) -> None:
        self.rows[key] = {"key": key, **row}
        with self.path.open("a") as file:
            print(json.dumps(self.rows[key]), file=file)


def rate(hits: int, total: int) -> str:
    """A count with its 95% Wilson interval."""
    if not total:
        return "0 of 0"
    share, z = hits / total, 1.96
    centre, spread = share + z * z / (2 * total), z * math.sqrt(share * (1 - share) / total + (z / (2 * total)) ** 2)
    low, high = (max(bound, 0) / (1 + z * z / total) for bound in (centre - spread, centre + spread))
    return f"{hits} of {total} ({low:.0%} to {high:.0%})"
