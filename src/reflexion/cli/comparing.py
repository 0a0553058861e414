"""What `compare` and `bench` share: running a comparison, and showing its report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from reflexion.cli.terminal import err, out, print_block, print_json, print_prose, print_table, styled
from reflexion.core.text import plain, plural
from reflexion.core.values import Task
from reflexion.parsing.files import require_writable, write_file

if TYPE_CHECKING:
    from reflexion.batch import Compare, Report


def run_comparison(
    compare: Compare,
    tasks: Iterable[Task],
    about: Mapping[str, str],
    *,
    estimate: bool,
    html: Path | None,
    as_json: bool,
    bar: bool = True,
) -> None:
    from reflexion.cli.progress import progress

    guess = compare.estimate(tasks)
    if estimate:
        if as_json:
            print_json(plain(guess))
        else:
            out.print(f"Estimate for {guess}")
        return
    if html:
        require_writable(html)
    err.print(styled(f"Estimate for {guess}", "dim"))
    latest: Report | None = None

    def follow(report: Report) -> None:
        nonlocal latest
        latest = report
        stage = ""
        if report.tasks == report.planned:
            stage = "plain retry catches up, "
        show(report.tasks, report.planned, f"{stage}{report.paid}")

    try:
        with progress(bar=bar) as show:
            report = compare.run_sync(tasks, on_progress=follow)
    except BaseException:
        if latest and latest.tasks:
            _show(replace(latest, about=about), html, as_json)
        raise
    _show(replace(report, about=about), html, as_json)
    if report.all_errors:
        raise Exit(3)
    if report.stopped:
        raise Exit(1)
    raise Exit(0)


def _show(report: Report, html: Path | None, as_json: bool) -> None:
    err.print(styled(f"Paid for {report.paid} in {plural(report.paid.calls, 'call')}.", "dim"))
    try:
        if html:
            write_file(html, report.to_html())
            err.print(styled(f"Wrote {html}.", "dim"))
    finally:
        if as_json:
            print_json(report.to_dict())
        else:
            _print(report)


def _print(report: Report) -> None:
    for heading, text in report.about.items():
        print_block(out, heading, "dim", text)
    out.print()
    headings, *rows = report.table()
    print_table(headings, rows, cut=False)
    out.print()
    deepest = max(len(arm.curve) for arm in report.arms.values())
    shown = sorted({*range(1, min(report.attempts, deepest) + 1), deepest} - {0})
    curves = {name: {one.attempts: one for one in arm.curve} for name, arm in report.arms.items()}
    cells = [
        [name, *(f"{curve[at].solved:,} ({curve[at].tokens:,})" if at in curve else "" for at in shown)]
        for name, curve in curves.items()
    ]
    print_table(["Solved (tokens)", *(f"By attempt {at}" for at in shown)], cells, cut=False)
    out.print()
    for note in report.notes:
        print_prose(note, "dim")
    out.print()
    print_prose(report.summary, "bold")
