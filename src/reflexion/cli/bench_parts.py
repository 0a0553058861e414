"""`reflexion bench reflections` and `reflexion bench judge`"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from reflexion.cli import options
from reflexion.cli.job_options import CHECKS, MANY, takes_a_job
from reflexion.cli.terminal import err, out, print_json, print_prose, print_table, styled
from reflexion.core.text import plural, shorten
from reflexion.core.threads import wait_for
from reflexion.figures.intervals import rate

if TYPE_CHECKING:
    from reflexion.bench.parts.calibration import Calibration
    from reflexion.bench.parts.reflections import Reflections
    from reflexion.jobs import Job

_UNUSED = (
    *("images", "extract", "user", "store", "project", "no_memory", "attempts"),
    *("budget_tokens", "budget_money", "budget_seconds", "budget_calls"),
)
_MARKS = {"cause": "Names cause", "specific": "Specific", "actionable": "Actionable", "no_echo": "No echo"}


@takes_a_job(
    also=MANY,
    without=(*CHECKS, *_UNUSED, "judge_model"),
    model="The model that retries, and by default the critic.",
    reflect="What to score: critic (the default), panel or rules.",
)
def reflections(
    job: "Job",
    data: Annotated[str | None, Option(metavar="FILE", help="Your own pairs. [default: the shipped ones]")] = None,
    prompt: Annotated[Path | None, Option(metavar="FILE", help="The critic's prompt, instead of its own.")] = None,
    n: options.Sample = None,
    no_retry: Annotated[bool, Option("--no-retry", help="Only mark the reflections.")] = False,
    as_json: options.Json = False,
) -> None:
    """Score a critic on failed attempts whose cause is known, and see whether a retry with its advice passes."""
    from reflexion.bench.experiment import sample
    from reflexion.bench.parts.examples import read_pairs
    from reflexion.bench.parts.reflections import Reflections

    prompts = job.prompts.model_copy(update={"critic": prompt or job.prompts.critic})
    job = job.model_copy(update={"prompts": prompts, "reflect": "critic" if job.reflect == "auto" else job.reflect})
    pairs = sample(read_pairs(data), n, job.seed)
    if data is None:
        err.print("The shipped pairs have planted bugs, and their wording is model-labelled.", style="dim")
    _run(Reflections(job, pairs, retry=not no_retry), len(pairs), print_json if as_json else _print_reflections)


@takes_a_job(
    also=MANY,
    without=(
        *("tests", "check", "schema", "expect", "human", "agent", "reflect", "critic", "instructions"),
        *("chain_of_thought", "max_tokens", "check_timeout", "suffix", "pass_env", "sandbox", *_UNUSED),
    ),
    model="The judge.",
    judge="The criteria; by default, that the output does the task correctly.",
    judge_threshold="The threshold to assess; 0.85 by default.",
)
def judge(
    job: "Job",
    data: Annotated[
        str | None, Option(metavar="FILE", help="Rows of task, output and passed. [default: the shipped ones]")
    ] = None,
    n: options.Sample = None,
    as_json: options.Json = False,
) -> None:
    """Calibrate a judge on outputs with known verdicts: agreement, false passes, and a threshold."""
    from reflexion.bench.experiment import sample
    from reflexion.bench.parts.calibration import Calibration
    from reflexion.bench.parts.examples import read_labelled

    outputs = sample(read_labelled(data), n, job.seed)
    _run(Calibration(job, outputs), len(outputs), print_json if as_json else _print_calibration)


def _run(bench: "Reflections | Calibration", total: int, report: Callable[[Mapping[str, Any]], None]) -> None:
    from reflexion.cli.progress import progress

    finished = 0

    def follow(count: int, spent: object) -> None:
        nonlocal finished
        finished = count
        show(finished, total, str(spent))

    try:
        with progress() as show:
            wait_for(bench.run(follow))
    finally:
        if finished:
            err.print(styled(f"Paid for {bench.scheduler.pool.spent}.", "dim"))
            report(bench.to_dict())
    if bench.scheduler.fatal:
        raise bench.scheduler.fatal
    if finished < total:
        err.print(styled(f"Only {finished:,} of {total:,} were finished: {bench.scheduler.stopped}."))
        raise Exit(1)


def _print_reflections(report: Mapping[str, Any]) -> None:
    rows = [
        [
            name,
            "-" if one["score"] is None else f"{one['score']:.2f}",
            *("-" if one[mark] is None else one[mark] for mark in _MARKS),
            rate(one["fixed"], one["retried"]) if one["retried"] else "-",
        ]
        for name, one in report["sources"].items()
    ]
    print_table([plural(report["pairs"], "pair"), "Score", *_MARKS.values(), "Retry passed"], rows, cut=False)
    out.print()
    errors = [one["error"] for row in report["by_pair"].values() for one in row.values() if one["error"]]
    if errors:
        print_prose(f"{plural(len(errors), 'run')} had an error, the first: {shorten(errors[0], 200)}", "yellow")
    if any(one["retried"] for one in report["sources"].values()):
        for name, order in report["prediction"].items():
            if name == "all":
                among = "all sources"
            else:
                among = f"the {name}'s reflections"
            print_prose(f"Among {among}, the score {_how_well_it_predicts(order, 'whether a retry passes')}.")


def _print_calibration(report: Mapping[str, Any]) -> None:
    rows = [
        [
            f"{one['threshold']:g}{remark}",
            rate(one["agreed"], report["outputs"]),
            rate(one["false_passes"], one["wrong"]),
            rate(one["false_fails"], one["right"]),
        ]
        for one, remark in ((report, ""), (report["suggested"], " (suggested)"))
        if one
    ]
    print_table(["Threshold", "Agreement", "Wrong outputs passed", "Right outputs failed"], rows, cut=False)
    out.print()
    errors = [one["reason"] for one in report["by_output"] if one["score"] is None]
    if errors:
        print_prose(f"{plural(len(errors), 'output')} got no score, the first: {shorten(errors[0], 200)}", "yellow")
    print_prose(f"The judge's score {_how_well_it_predicts(report['ranking'], 'whether an output is right')}.")
    suggested = report["suggested"]
    if suggested:
        print_prose("In the suggested row, each output is judged at the threshold that the others suggest.", "dim")
        print_prose(f"Use --judge-threshold {suggested['threshold']:g}.", "bold")
    else:
        print_prose("No threshold is suggested: try a stronger judge, sharper criteria or more examples.", "bold")


def _how_well_it_predicts(order: Mapping[str, float] | None, what: str) -> str:
    if not order:
        return f"cannot be held against {what}: that takes three successes and three failures"
    if order["low"] > 0.5:
        how = "predicts"
    else:
        how = "is not shown to predict"
    return f"{how} {what}: AUC {order['auc']:.2f} ({order['low']:.2f} to {order['high']:.2f}), where guessing gives 0.5"
