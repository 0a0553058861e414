"""`reflexion runs`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from reflexion.cli import options
from reflexion.cli.outputs import require_apart
from reflexion.cli.stored import confirm_erasing, existing_store, tell, write_records
from reflexion.cli.story import Story, print_ending
from reflexion.cli.terminal import date, err, out, print_json, print_table, styled
from reflexion.core.errors import InputError
from reflexion.core.result import result_of
from reflexion.core.text import plain, plural

if TYPE_CHECKING:
    from reflexion.journal import Journal
    from reflexion.journal.listing import RunSummary

app = Typer(no_args_is_help=True, help="Read the journal of past runs.", rich_markup_mode=None)


@app.command("list")
def list_runs(
    limit: Annotated[int, Option(min=1, metavar="N", help="How many.")] = 20,
    user: options.User = None,
    store: options.Store = None,
    job: options.StoresJob = None,
    as_json: options.Json = False,
) -> None:
    """List the latest runs."""
    from reflexion.journal.kinds import projects_of

    journal = _journal(store, job)
    runs = journal.runs(user=user, limit=limit)
    projects = projects_of(journal.store, [run.run_id for run in runs])
    if as_json:
        print_json([plain(run) | {"project": projects[run.run_id]} for run in runs])
    elif not runs:
        err.print("No runs yet.")
    else:
        _print_runs(runs, projects)


@app.command()
def show(
    run_id: Annotated[str | None, Argument(help="A run's id, or its start. [default: the latest run]")] = None,
    prompts: Annotated[bool, Option("--prompts", help="Show each model call's prompt and reply too.")] = False,
    store: options.Store = None,
    job: options.StoresJob = None,
    as_json: options.Json = False,
) -> None:
    """Tell one run: its attempts, verdicts and reflections."""
    journal = _journal(store, job)
    run_id = run_id or next((run.run_id for run in journal.runs(limit=1)), None)
    if not run_id:
        raise InputError("there are no runs yet; start one with reflexion run")
    history = journal.events(run_id)
    if as_json:
        from reflexion.journal.exports import whole

        print_json(whole(history))
        return
    result = result_of(history)
    story = Story(out, whole=True, prompts=prompts)
    out.print(styled(f"Task, {date(history[0].at)}", "bold"), styled(result.task.prompt + "\n"), sep="\n")
    for event in history:
        story(event)
    print_ending(out, result, escalate=False)
    if result.parent_id:
        out.print(styled(f"Within run {result.parent_id}", "dim"))
    for inner in reversed(journal.runs(parent_id=result.run_id, limit=None)):
        out.print(styled(f"Inner run {inner.run_id}: {inner.stop_reason}, {plural(inner.attempts, 'attempt')}", "dim"))


@app.command()
def export(
    run_ids: Annotated[list[str] | None, Argument(help="The runs' ids. [default: all runs]")] = None,
    form: Annotated[
        Literal["events", "csv", "chat", "triples", "pairs", "openai-pairs"] | None,
        Option("--format", help="events is each run whole, and the default; the last four are for training."),
    ] = None,
    file: options.Out = None,
    user: options.User = None,
    store: options.Store = None,
    job: options.StoresJob = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON list, not a line for each record.")] = False,
) -> None:
    """Write runs, oldest first and redacted: whole, as a table, or as examples to train on."""
    from reflexion.journal import exports

    require_apart({"--out": file}, [store, job])
    journal = _journal(store, job)
    form = form or ("csv" if options.is_csv(file) else "events")
    ids = [journal.result(run_id).run_id for run_id in run_ids or ()]
    ids = ids or [run.run_id for run in reversed(journal.runs(user=user, limit=None))]
    if form in ("events", "csv"):
        noun = "run"
    else:
        noun = "example"
    write_records(exports.export(journal, ids, form), file, noun, as_list=as_json, as_csv=form == "csv")


@app.command()
def prune(
    keep_days: Annotated[float, Option(metavar="DAYS", help="Erase the runs that started longer ago.")],
    yes: options.Yes = False,
    store: options.Store = None,
    job: options.StoresJob = None,
    as_json: options.Json = False,
) -> None:
    """Erase old runs for good. Lessons and statistics stay."""
    journal = _journal(store, job)
    confirm_erasing(f"all runs older than {keep_days:g} days", yes)
    erased = journal.prune(keep_days)
    tell(f"Erased {plural(erased, 'run')}.", as_json, runs=erased)


def _print_runs(runs: list[RunSummary], projects: dict[str, str]) -> None:
    """Print a table. It has a column for the project if any run is from another than the current one."""
    from reflexion.memory.project import current_project

    columns: dict[str, list[object]] = {
        "run": [run.run_id for run in runs],
        "started": [date(run.started_at) for run in runs],
        "ended": [run.stop_reason for run in runs],
        "score": [f"{run.score:.2f}" for run in runs],
        "tries": [run.attempts for run in runs],
        "tokens": [run.tokens for run in runs],
    }
    if set(projects.values()) - {"", current_project()}:
        names = _short_names(set(projects.values()))
        columns["project"] = [names[projects[run.run_id]] for run in runs]
    columns["task"] = [run.task for run in runs]
    print_table(list(columns), list(zip(*columns.values(), strict=True)))


def _short_names(projects: set[str]) -> dict[str, str]:
    """Name each repository by its folder, unless two would then have the same name."""
    names = {project: Path(project).name for project in projects}
    if len(set(names.values())) < len(projects):
        return {project: project for project in projects}
    return names


def _journal(store: str | None, job: Path | None) -> Journal:
    from reflexion.journal import Journal

    return Journal(existing_store(store, job))
