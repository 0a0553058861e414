"""The README's plot, as SVG that reads on a light or a dark page."""

from itertools import accumulate

LEFT, RIGHT, TOP, BOTTOM = 56, 500, 16, 256
TASKS, TOKENS = 25, 20_000  # from one tick to the next
LOOKS = {
    "auto+lessons": ("auto, with lessons", 'stroke="#2f81f7" stroke-width="3"'),
    "told": ("told the rules from the start", 'stroke="#848d97" stroke-width="2" stroke-dasharray="5 4"'),
    "critic": ("a critic", 'stroke="#d9772b" stroke-width="2"'),
    "retry": ("plain retry", 'stroke="#848d97" stroke-width="2"'),
}


def solved_by_tokens(arms: dict[str, list[dict]]) -> str:
    """Each arm's running count of solved tasks, against its running count of tokens."""
    lines = {
        arm: list(
            zip(*(accumulate((row[key] for row in rows), initial=0) for key in ("tokens", "solved")), strict=True)
        )
        for arm, rows in arms.items()
    }
    most_tokens = max(line[-1][0] for line in lines.values())
    most_tasks = max(map(len, arms.values()))

    def x(tokens):
        return round(LEFT + tokens / most_tokens * (RIGHT - LEFT), 1)

    def y(tasks):
        return round(BOTTOM - tasks / most_tasks * (BOTTOM - TOP), 1)

    parts = [
        f'<text x="{(LEFT + RIGHT) / 2}" y="{BOTTOM + 38}" text-anchor="middle">tokens spent, in thousands</text>',
        f'<text transform="translate(14 {(TOP + BOTTOM) / 2}) rotate(-90)" text-anchor="middle">tasks solved</text>',
    ]
    for tick in range(0, most_tasks + 1, TASKS):
        parts.append(f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="#848d97" opacity="0.25"/>')
        parts.append(f'<text x="{LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{tick}</text>')
    for tick in range(0, most_tokens + 1, TOKENS):
        parts.append(f'<text x="{x(tick)}" y="{BOTTOM + 18}" text-anchor="middle">{tick // 1000}</text>')
    for arm, line in lines.items():
        label, style = LOOKS.get(arm, (arm, LOOKS["retry"][1]))
        points, (tokens, solved) = " ".join(f"{x(one)},{y(other)}" for one, other in line), line[-1]
        parts.append(f'<polyline points="{points}" fill="none" {style}/>')
        parts.append(f'<text x="{x(tokens) + 8}" y="{y(solved) - 2}">{label}</text>')
    size = f'viewBox="0 0 {RIGHT + 140} {BOTTOM + 46}" width="{RIGHT + 140}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#768390">'
    return "\n".join([head, *parts, "</svg>\n"])
