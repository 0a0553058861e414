"""`reflexion learn`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reflexion.cli import options
from reflexion.cli.job_options import MANY, takes_a_job
from reflexion.cli.outputs import require_apart
from reflexion.cli.stored import confirm_replacing
from reflexion.cli.terminal import complain, err, out, print_json, print_prose, print_table, styled
from reflexion.core.budget import Usage
from reflexion.core.errors import InputError
from reflexion.core.text import plain, plural
from reflexion.parsing import commands
from reflexion.parsing.files import require_writable, write_file

if TYPE_CHECKING:
    from reflexion.jobs import Job
    from reflexion.learn.report import LearnReport

_CONFUSIONS = 5


@takes_a_job(
    also=(*MANY, "column", "playbook", "answer_from_memory"),
    without=("human", "images", "user", "no_memory", "project"),
    playbook="The folder to write.",
    model="The model to measure with. Without one, labels become examples and nothing is called.",
    expect='"{target}", as in batch. Without a check, answers are compared with their labels anyway.',
    answer_from_memory="Report on this precision, and keep the examples that it needs.",
    store="Not used: learning leaves your runs and lessons alone.",
    budget_tokens="Stop after this many tokens.",
    budget_money="Stop after this much money.",
    budget_seconds="Stop after this long.",
    budget_calls="Stop after this many model calls.",
)
def learn(
    job: Job,
    file: Annotated[str, Argument(help="Labelled tasks, chats as JSON Lines, or a log with grades or corrections.")],
    holdout: Annotated[float, Option(metavar="0..1", help="The share of rows to measure on; at most 300.")] = 0.2,
    estimate: options.Estimate = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="The report. [default: DIR-report.html]")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Replace a playbook that has been edited.")] = False,
    as_json: options.Json = False,
) -> None:
    """Turn labelled rows or corrected logs into a playbook, and measure what it is worth."""
    from reflexion.cli.progress import progress
    from reflexion.learn.page import page
    from reflexion.learn.rows import read_rows
    from reflexion.learn.study import Study
    from reflexion.memory.playbook.reading import EXAMPLES, RULES

    folder = job.playbook
    if not folder:
        raise InputError("no folder is given for the playbook; add --playbook DIR")
    html = html or Path(f"{folder.resolve() if folder.name in ('', '..') else folder}-report.html")
    written = {f"the playbook's {name}": folder / name for name in (RULES, EXAMPLES)}
    require_apart({**written, "--html": html}, [], file)
    study = Study(job, read_rows(file, job.batch.columns), folder, holdout)
    if estimate:
        if as_json:
            print_json(plain(study.estimate()))
        else:
            out.print(_estimate(study.estimate()))
        return
    confirm_replacing(folder, yes)
    if html.parent != folder.parent or html.parent.exists():  # or else its folder is made with the playbook
        require_writable(html)
    err.print(styled(_estimate(study.estimate()), "dim"))
    for doubt in study.doubts():
        complain("warning", doubt)
    try:
        with progress() as show:
            report = study.run(lambda step, done, total: show(done, total, f"{step}; {study.spent}"))
    except KeyboardInterrupt:
        err.print(styled(f"Stopped after {study.spent}. Run the same command to go on."))
        raise
    try:
        write_file(html, page(report))
    finally:
        if as_json:
            print_json(report.to_dict())
        else:
            _print(report)
    bill = f"Learning took {report.spent} in {plural(report.spent.calls, 'call')}"
    if report.resumed:
        bill += f", of which {report.resumed:,} were paid for earlier"
    err.print(styled(f"{bill}.", "dim"))
    use = f"reflexion run TASK --playbook {commands.quote(str(folder))} --no-check"
    err.print(styled(f"The report is in {html}. To use the playbook, add your model and instructions to: {use}", "dim"))


def _estimate(usage: Usage) -> str:
    if not usage.calls:
        return "Estimate: no model calls."
    price = ""
    if usage.cost:
        price = f", about ${usage.cost:.2g}"
    return (
        f"Estimate: at most {plural(usage.calls, 'call')} and about {round(usage.tokens, -2):,} tokens{price}."
        " A cap such as --total-tokens ends it sooner."
    )


def _print(report: LearnReport) -> None:
    print_prose(report.method, "dim")
    headings, *rows = report.table()
    if rows:
        out.print()
        print_table(headings, rows, cut=False)
    for name, points in report.curves.items():
        shares = ", ".join(f"{point.right / point.rows:.0%} with {point.examples:,}" for point in points)
        out.print()
        print_prose(f"Learning curve of {name}: {shares}.")
    if report.confusions:
        out.print()
        rows = [[str(one.times), one.right, one.given] for one in report.confusions[:_CONFUSIONS]]
        print_table(["Times", "The right answer", "was confused with"], rows)
    out.print()
    for rule in report.rules:
        print_prose(f"Rule: {rule}", "magenta")
    for note in report.notes:
        print_prose(note, "dim")
    print_prose(report.saving)
    print_prose(report.summary, "bold")
