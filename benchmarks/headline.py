"""Draw the README's plot from the table under "Learning from labels" in benchmarks/README.md.

Usage: python benchmarks/headline.py
"""

import re
from pathlib import Path

from reflexion.figures.svg import label, rule, scale

HERE = Path(__file__).parent
BARS = {
    "The model alone": "The model alone",
    "The model, with examples": "With a playbook",
    "The vote where it is sure at 0.95, and else the model": "Answering from memory too",
}
STYLE = "text{font:14px sans-serif;fill:#222} line{stroke:#222;stroke-width:1.5} .axis{stroke:#ddd;stroke-width:1}"

table = (HERE / "README.md").read_text()
x = scale([0, 100], 200, 560)
parts = [f"<style>{STYLE}</style>", '<rect width="720" height="190" fill="#fff"/>']
parts += [label(10, 22, "Banking77: right answers to 200 new messages, with 95% intervals", "start")]
parts += [label(710, 22, "Tokens a task", "end")]
for tick in range(0, 101, 25):
    parts += [rule("axis", x(tick), 36, x(tick), 160), label(x(tick), 178, f"{tick}%")]
for place, (row, name) in enumerate(BARS.items()):
    found = re.search(rf"\| {re.escape(row)} \| (\d+) of 200 \((\d+)% to (\d+)%\) \| (\d+) \|", table)
    right, low, high, tokens = map(int, found.groups())
    y = 58 + 40 * place
    colour = "#6aa6e8" if place else "#bbb"
    parts.append(f'<rect x="200" y="{y - 13}" width="{x(right / 2) - 200:.1f}" height="26" fill="{colour}"/>')
    parts += [rule("", x(low), y, x(high), y), label(190, y + 5, name, "end")]
    parts += [label(208, y + 5, f"{right / 2:g}%", "start"), label(710, y + 5, str(tokens), "end")]
svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 190" width="720">{"".join(parts)}</svg>\n'
(HERE.parent / "docs/images/banking77.svg").write_text(svg)
