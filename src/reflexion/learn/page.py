"""The report of learning as one HTML page."""

from collections.abc import Iterable
from html import escape
from string import Template

from reflexion.compare import plots
from reflexion.compare.page import framed, table
from reflexion.core.templates import read_prompt
from reflexion.core.text import plural
from reflexion.learn.report import LearnReport


def page(report: LearnReport) -> str:
    headings, *rows = [[escape(cell) for cell in row] for row in report.table()]
    main = Template(read_prompt(__file__, "page.html")).substitute(
        summary=escape(report.summary),
        table=table(headings, rows) if rows else "",
        saving=escape(report.saving),
        curve=_curve(report),
        confusions=_confusions(report),
        rules=f"<h2>Rules</h2><ul>{_items(report.rules)}</ul>" if report.rules else "",
        notes=_items(report.notes),
    )
    return framed(
        "What was learned",
        escape(report.method),
        main,
        f"Learning took {report.spent} in {plural(report.spent.calls, 'call')}.",
    )


def _curve(report: LearnReport) -> str:
    if not report.curves:
        return ""
    lines = {}
    styles = {}
    for number, (name, points) in enumerate(report.curves.items()):
        label = f"{name} ({plural(points[0].rows, 'row')})"
        lines[label] = [(point.examples, point.right / point.rows) for point in points]
        styles[label] = f"arm c{2 + number}"
    plot = plots.curves(lines, styles, "The learning curve: right answers", "examples to choose from", whole=False)
    legend = "".join(f"<div>{plots.key(look)}{escape(label)}</div>" for label, look in styles.items())
    return f'<div class="plots">{plot}</div>{legend}'


def _confusions(report: LearnReport) -> str:
    if not report.confusions:
        return ""
    rows = [[escape(one.right), escape(one.given), f"{one.times:,}"] for one in report.confusions]
    return f'<h2>The commonest confusions</h2><div class="texts">{table(["Right", "Given", "Times"], rows)}</div>'


def _items(texts: Iterable[str]) -> str:
    return "".join(f"<li>{escape(text)}</li>" for text in texts)
