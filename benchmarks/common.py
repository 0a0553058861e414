"""What the benchmarks share: resumable results."""

import json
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
