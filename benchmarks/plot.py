"""The README's plot, as SVG that reads on a light or a dark page."""

from itertools import accumulate

LEFT, RIGHT, TOP, BOTTOM = 56, 640, 16, 276
TASKS, TOKENS = 25, 10_000  # from one tick to the next
LOOKS = {
    "auto+lessons": ("auto, with lessons", 'stroke="#2f81f7" stroke-width="3"'),
    "told": ("told the rules from the start", 'stroke="#848d97" stroke-width="2" stroke-dasharray="5 4"'),
    "critic": ("a critic", 'stroke="#d9772b" stroke-width="2"'),
    "retry": ("plain retry", 'stroke="#848d97" stroke-width="2"'),
}


def solved_by_tokens(arms: dict[str, list[dict]]) -> str:
    """Each arm's running count of solved tasks, against its running count of tokens."""

    def running(rows, key):
        return accumulate((row[key] for row in rows), initial=0)

    lines = {
        arm: list(zip(running(rows, "tokens"), running(rows, "solved"), strict=True)) for arm, rows in arms.items()
    }
    most_tokens = max(line[-1][0] for line in lines.values())
    most_tasks = TASKS * (max(line[-1][1] for line in lines.values()) // TASKS + 1)

    def x(tokens):
        return round(LEFT + tokens / most_tokens * (RIGHT - LEFT), 1)

    def y(tasks):
        return round(BOTTOM - tasks / most_tasks * (BOTTOM - TOP), 1)

    parts = [
        f'<text x="{(LEFT + RIGHT) / 2}" y="{BOTTOM + 38}" text-anchor="middle">tokens spent, in thousands</text>',
        f'<text transform="translate(14 {(TOP + BOTTOM) / 2}) rotate(-90)" text-anchor="middle">tasks solved</text>',
    ]
    for tick in range(0, most_tasks + 1, TASKS):
        parts.append(f'<path d="M{LEFT - 4} {y(tick)}H{RIGHT if tick == 0 else LEFT}" stroke="#848d97" opacity="0.4"/>')
        parts.append(f'<text x="{LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{tick}</text>')
    for tick in range(0, most_tokens + 1, TOKENS):
        parts.append(f'<text x="{x(tick)}" y="{BOTTOM + 18}" text-anchor="middle">{tick // 1000}</text>')
    for row, (arm, line) in enumerate(lines.items()):
        label, style = LOOKS.get(arm, (arm, LOOKS["retry"][1]))
        points, height = " ".join(f"{x(one)},{y(other)}" for one, other in line), TOP + 14 + 19 * row
        parts.append(f'<polyline points="{points}" fill="none" {style}/>')
        parts.append(f'<path d="M{LEFT + 10} {height}h26" {style}/>')
        parts.append(f'<text x="{LEFT + 44}" y="{height + 4}">{label}: {line[-1][1]} of {len(line) - 1}</text>')
    size = f'viewBox="0 0 {RIGHT + 16} {BOTTOM + 46}" width="{RIGHT + 16}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#768390">'
    return "\n".join([head, *parts, "</svg>\n"])
