"""A report as one HTML page."""

from collections.abc import Mapping, Sequence
from html import escape
from string import Template

from reflexion.compare import plots
from reflexion.compare.arms import LESSONS
from reflexion.compare.figures import Point
from reflexion.compare.report import Report
from reflexion.core.templates import read_prompt
from reflexion.core.text import plural

_COLOURS = 7
_LISTED = 500  # tasks


def page(report: Report) -> str:
    kinds = list(dict.fromkeys(["once", "retry", *(name.removesuffix(LESSONS) for name in report.arms)]))
    styles = {}
    for name in report.arms:
        colour = kinds.index(name.removesuffix(LESSONS)) % _COLOURS
        styles[name] = f"arm c{colour}"
        if name.endswith(LESSONS):
            styles[name] += " lessons"
    headings, *rows = [[escape(cell) for cell in row] for row in report.table()]
    for row, name in zip(rows, report.arms, strict=True):
        if name == report.recommended:
            row[0] = f"<strong>{row[0]}</strong>"
        row[0] = plots.key(styles[name]) + row[0]
    main = Template(read_prompt(__file__, "page.html")).substitute(
        summary=escape(report.summary),
        about="".join(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in report.about.items()),
        table=table(headings, rows),
        plots=_plots(report, styles) if report.tasks else "",
        notes="".join(f"<li>{escape(note)}</li>" for note in report.notes),
        by_task=_by_task(report),
    )
    return framed(
        "Does reflection pay?",
        f"{plural(report.tasks, 'task')}, up to {plural(report.attempts, 'attempt')} each",
        main,
        f"This comparison paid for {report.paid}.",
    )


def _plots(report: Report, styles: Mapping[str, str]) -> str:
    def plot(title: str, axis: str, field: str) -> str:
        def x(point: Point) -> float:
            return float(getattr(point, field) or 0) / (1 if field == "attempts" else report.tasks)

        lines = {name: [(x(one), one.solved / report.tasks) for one in arm.curve] for name, arm in report.arms.items()}
        return plots.curves(lines, styles, title, axis, whole=field == "attempts")

    drawn = [plot("Solved, by attempt", "attempts allowed", "attempts")]
    if report.unit != "attempts":
        drawn.append(plot("Solved, by tokens spent", "tokens per task, all roles", "tokens"))
    if report.unit == "money":
        drawn.append(plot("Solved, by money spent", "US dollars per task, all roles", "cost"))
    legend = "".join(f"<span>{plots.key(look)}{escape(name)}</span>" for name, look in styles.items())
    gains = {name: arm.gain for name, arm in report.arms.items() if arm.gain}
    title = f"Against plain retry, at equal {report.unit}"
    against = ""
    if gains:
        against = plots.intervals(gains, styles, title, "points of tasks solved, with 95% intervals")
    return f'<div class="plots">{"".join(drawn)}</div><p class="legend">{legend}</p><div class="wide">{against}</div>'


def _by_task(report: Report) -> str:
    def cell(ending: Mapping[str, object]) -> str:
        if ending["solved"]:
            return f"at attempt {ending['attempts']}"
        if ending["error"]:
            return "error"
        return "no"

    tasks = report.to_dict()["by_task"]
    rows = [[escape(task["id"]), *map(cell, task["arms"].values())] for task in tasks[:_LISTED]]
    html = table(["Task", *map(escape, report.arms)], rows)
    if len(tasks) > _LISTED:
        html += f"<p>The JSON report has the other {len(tasks) - _LISTED:,}.</p>"
    return html


def framed(title: str, scope: str, main: str, paid: str) -> str:
    """Return a whole report page around `main`. All the texts must already be escaped."""
    frame = Template(read_prompt(__file__, "frame.html"))
    return frame.substitute(title=title, style=read_prompt(__file__, "page.css"), scope=scope, main=main, paid=paid)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return an HTML table. The headings and cells must already be escaped."""
    head = "".join(f'<th scope="col">{cell}</th>' for cell in headings)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
