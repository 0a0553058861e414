"""`reflexion lessons`"""

from __future__ import annotations

from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from reflexion import jobs
from reflexion.cli import options
from reflexion.cli.lesson_view import (
    confirm_retiring,
    print_change,
    print_example,
    print_examples,
    print_lessons,
    print_story,
    print_totals,
)
from reflexion.cli.outputs import require_apart
from reflexion.cli.stored import (
    confirm_erasing,
    confirm_replacing,
    confirm_sharing,
    existing_store,
    tell,
    write_records,
)
from reflexion.cli.terminal import err, print_json, styled
from reflexion.core.errors import InputError, NotFound
from reflexion.core.text import plain, plural, shorten

if TYPE_CHECKING:
    from reflexion.memory import Lessons, StoredExample, StoredLesson

app = Typer(no_args_is_help=True, help="See and manage what has been learned.", rich_markup_mode=None)

Id = Annotated[str, Argument(metavar="ID", help="A lesson's id, or its start.")]
Job = Annotated[Path | None, Option(metavar="FILE", help="Take the store and the lessons' settings from this job.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="A tag; may be repeated.")]
Whose = Annotated[str | None, Option("--user", metavar="NAME", help="Only this user's. [default: all users]")]
Own = Annotated[str | None, Option("--user", metavar="NAME", help='The user, or "*" for shared. [default: no user]')]

Effect = Annotated[
    Literal["helpful", "harmful", "no-effect", "unused"] | None,
    Option(help="Only lessons that were measured so. unused is never recalled, or not for 30 days."),
]
Words = Annotated[str, Option(metavar="TEXT", help="Only lessons that have all these words.")]


def _open(
    store: str | None, job: Path | None, project: str | None = None, *, create: bool = False, **settings: object
) -> Lessons:
    given = {name: value for name, value in settings.items() if value is not None}
    places = {name: value for name, value in (("store", store), ("project", project)) if value is not None}
    plan = jobs.load(job, {"lessons": given, **places})
    return jobs.Runtime(plan, None if create else existing_store(plan.store)).lessons()


def _pick(lessons: Lessons, lesson_id: str, user: str | None) -> StoredLesson:
    lesson = lessons.get(lesson_id)
    if user is not None and (lesson.user or "") not in (user.strip(), "*"):
        raise InputError(f'lesson {lesson.id} is not one of the user "{user}"; check the id')
    return lesson


def _example(lessons: Lessons, given_id: str, user: str | None) -> StoredExample | None:
    """Return the example with that id, or None if there is none or a lesson has the id."""
    with suppress(NotFound):
        lessons.get(given_id)
        return None
    with suppress(NotFound):
        example = lessons.examples.get(given_id)
        if user is not None and (example.user or "") not in (user.strip(), "*"):
            raise InputError(f'example {example.id} is not one of the user "{user}"; check the id')
        return example
    return None


@app.command("list")
def list_lessons(
    status: Annotated[
        Literal["current", "active", "pending", "retired", "all"], Option(help="current is active and pending.")
    ] = "current",
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first so many.")] = None,
    effect: Effect = None,
    words: Words = "",
    sort: Annotated[
        Literal["newest", "oldest", "worst", "best", "least-used", "most-used"], Option(help="Which come first.")
    ] = "newest",
    examples: Annotated[bool, Option("--examples", help="List the examples instead.")] = False,
    user: Whose = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """List the project's lessons, newest first. A user's list has the shared ones too."""
    from reflexion.memory.sifting import Sieve

    sieve = Sieve(words, effect, sort)
    wanted = {"current": ("active", "pending"), "all": ("active", "pending", "retired")}.get(status, (status,))
    lessons = _open(store, job, project)
    if examples:
        if sieve != Sieve():
            raise InputError("--effect, --words and --sort are for lessons; leave them out with --examples")
        kept = lessons.examples.list(user, everyone=user is None)
        print_examples([example for example in kept if example.status in wanted][:limit], as_json)
        return
    listed = [lesson for lesson in lessons.list(user, everyone=user is None) if lesson.status in wanted]
    shown = sieve.pick(listed)[:limit]
    print_lessons(shown, as_json)
    if listed and not as_json:
        print_totals(len(shown), listed)
    _name_other_projects(lessons)


@app.command()
def search(
    query: str,
    limit: Annotated[int, Option("--limit", "-k", min=1, metavar="N", help="How many.")] = 5,
    tags: Tags = None,
    user: Own = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Find the lessons related to a task or to some words."""
    print_lessons(_open(store, job, project).search(query, user, limit, tags=tags or ()), as_json)


@app.command()
def add(
    text: str,
    task: Annotated[str | None, Option(metavar="TEXT", help="A task of the kind that it applies to.")] = None,
    tags: Tags = None,
    ttl_days: Annotated[float | None, Option(metavar="DAYS", help="Retire it after this long.")] = None,
    user: Own = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Add a lesson of your own."""
    lesson = _open(store, job, project, create=True).add(text, task, user, tags=tags or (), ttl_days=ttl_days)
    print_change("Added" if lesson.count == 1 else "Known already as", lesson, as_json)


@app.command()
def show(
    lesson_id: Annotated[str | None, Argument(metavar="ID", help="[default: the lesson used last]")] = None,
    user: Whose = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Tell where a lesson came from and what it has done, or show an example."""
    lessons = _open(store, job, project)
    if lesson_id:
        example = _example(lessons, lesson_id, user)
        if example:
            print_example(example, as_json)
            return
        lesson = _pick(lessons, lesson_id, user)
    else:
        found = lessons.list(user, everyone=user is None)
        if not found:
            raise InputError("there are no lessons yet; a run that fails and then recovers leaves some")
        lesson = max(found, key=lambda lesson: lesson.used_at)
    if as_json:
        print_json(
            plain(lesson) | plain({"history": lessons.history(lesson.id), "outcomes": lessons.outcomes(lesson.id)})
        )
    else:
        print_story(lessons, lesson)


@app.command()
def edit(
    lesson_id: Id,
    text: str,
    user: Whose = None,
    store: options.Store = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Give a lesson a new text. The old one stays in its history."""
    lessons = _open(store, job)
    print_change("Edited", lessons.edit(_pick(lessons, lesson_id, user).id, text, by=user), as_json)


@app.command()
def vote(
    lesson_id: Id,
    direction: Annotated[Literal["up", "down"], Argument(metavar="up|down")],
    user: Whose = None,
    store: options.Store = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Raise or lower a lesson in the ranking."""
    lessons = _open(store, job)
    print_change(f"Voted {direction}", lessons.vote(_pick(lessons, lesson_id, user).id, direction, by=user), as_json)


@app.command()
def approve(
    lesson_id: Id, user: Whose = None, store: options.Store = None, job: Job = None, as_json: options.Json = False
) -> None:
    """Make a pending or retired lesson or example active."""
    lessons = _open(store, job)
    example = _example(lessons, lesson_id, user)
    if example:
        print_example(lessons.examples.approve(example.id), as_json)
        return
    print_change("Approved", lessons.approve(_pick(lessons, lesson_id, user).id, by=user), as_json)


@app.command()
def retire(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Lessons' ids, or their starts.")] = None,
    effect: Effect = None,
    words: Words = "",
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the history.")] = "",
    yes: options.Yes = False,
    user: Whose = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Stop recalling an example, some lessons or all lessons that match, and do not learn them again."""
    from reflexion.memory.sifting import Sieve, retire_all

    if bool(ids) == bool(effect or words.strip()):
        raise InputError("say what to retire: either give ids, or choose lessons with --effect or --words")
    lessons = _open(store, job, project)
    if ids and len(ids) == 1:
        _retire_one(lessons, ids[0], reason, user, as_json)
        return
    if ids:
        chosen = [_pick(lessons, lesson_id, user) for lesson_id in ids]
    else:
        current = [lesson for lesson in lessons.list(user, everyone=user is None) if lesson.status != "retired"]
        chosen = Sieve(words, effect).pick(current)
        if chosen and not yes:
            confirm_retiring(chosen)
    retired = retire_all(lessons.storage, [lesson.id for lesson in chosen], reason or effect or "", user)
    if as_json:
        print_json(plain(retired))
    else:
        err.print(f"Retired {plural(len(retired), 'lesson')}. To bring one back: reflexion lessons approve ID")


def _retire_one(lessons: Lessons, given_id: str, reason: str, user: str | None, as_json: bool) -> None:
    example = _example(lessons, given_id, user)
    if example:
        print_example(lessons.examples.retire(example.id), as_json)
    else:
        print_change("Retired", lessons.retire(_pick(lessons, given_id, user).id, reason, by=user), as_json)


@app.command()
def prune(
    stale_days: Annotated[
        float | None, Option(metavar="DAYS", help="Unused for this long is stale; 180 by default.")
    ] = None,
    cap: Annotated[int | None, Option(metavar="N", help="Keep at most this many for each user.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", hidden=True)] = False,  # nothing is erased, but scripts may pass it
    user: Whose = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Retire the lessons that are expired, stale or over the cap, and list them. Nothing is erased."""
    print_lessons(
        _open(store, job, project, stale_days=stale_days, cap=cap).prune(user, everyone=user is None), as_json
    )


@app.command()
def forget(
    user: Annotated[str, Option(metavar="NAME", help='The user; "" for runs without one, "*" for shared lessons.')],
    yes: options.Yes = False,
    store: options.Store = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Erase a user's lessons, examples and runs for good."""
    lessons = _open(store, job)
    confirm_erasing(f'all lessons, examples and runs of the user "{user}"', yes)
    erased, runs = lessons.forget(user)
    tell(f"Erased {plural(erased, 'lesson')} and {plural(runs, 'run')}.", as_json, lessons=erased, runs=runs)


@app.command("import")
def import_lessons(
    file: Annotated[Path, Argument(help="JSON Lines, JSON, CSV or TSV with a text column, or a lesson on each line.")],
    user: Annotated[str | None, Option(metavar="NAME", help="Give them all to this user.")] = None,
    yes: options.Yes = False,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Add the lessons in a file: all of them, or none."""
    lessons = _open(store, job, project, create=True)
    before = len(lessons.within("").examples.list(everyone=True))
    count = lessons.import_(file, user, before_sharing=None if yes else confirm_sharing)
    examples = len(lessons.within("").examples.list(everyone=True)) - before
    message = f"Imported {plural(count - examples, 'new lesson')}"
    if examples:
        message += f" and {plural(examples, 'new example')}"
    message += "."
    if lessons.needs_approval:
        message += " Under approval they wait: reflexion lessons list --status pending"
    tell(message, as_json, lessons=count - examples)


@app.command()
def export(
    file: options.Out = None,
    playbook: Annotated[Path | None, Option(metavar="DIR", help="Write what is active as a playbook.")] = None,
    agents_md: Annotated[
        Path | None, Option(metavar="FILE", help="Keep a marked list of the lessons in this file up to date.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Replace a playbook that has been edited.")] = False,
    user: Whose = None,
    store: options.Store = None,
    project: options.Project = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Write lessons, with their past, and examples as JSON Lines; lessons alone to a .csv file; or a playbook."""
    if sum(map(bool, (file, playbook, agents_md))) > 1:
        raise InputError("--out, --playbook and --agents-md do not go together; give one")
    require_apart({"--out": file, "--agents-md": agents_md}, [store, job])
    lessons = _open(store, job, project, create=bool(agents_md))
    records = lessons.export(user, everyone=user is None)
    if agents_md:
        _export_to_agents_md(lessons, agents_md, user)
    elif playbook:
        _export_playbook(lessons, playbook, user, yes)
    elif options.is_csv(file):
        write_records(map(_row, records), file, "lesson", as_list=as_json, as_csv=True)
    else:
        examples = list(lessons.examples.export(user, everyone=user is None))
        write_records(chain(records, examples), file, "record" if examples else "lesson", as_list=as_json)
    _name_other_projects(lessons)


@app.command()
def reindex(
    embedder: Annotated[str | None, Option(metavar="NAME", help="auto, minilm, none or provider:name.")] = None,
    store: options.Store = None,
    job: Job = None,
    as_json: options.Json = False,
) -> None:
    """Make the lessons' vectors anew, after a change of embedder."""
    count = _open(store, job, embedder=embedder).reindex()
    tell(f"Embedded {plural(count, 'lesson')}.", as_json, lessons=count)


def _export_to_agents_md(lessons: Lessons, file: Path, user: str | None) -> None:
    from reflexion.memory import agents_md

    count, has_changed = agents_md.export(lessons.storage, file, user)
    if has_changed:
        err.print(styled(f"{file} now lists {plural(count, 'lesson')}. Commit it, and your team has them too."))
    else:
        err.print(styled(f"{file} is up to date, with {plural(count, 'lesson')}."))


def _export_playbook(lessons: Lessons, folder: Path, user: str | None, yes: bool) -> None:
    """Write the active lessons and examples as a playbook.

    A playbook is shown to every user's runs, so a user's own lessons are included only if that user is named.
    """
    from reflexion.memory.playbook import freezing, writing
    from reflexion.memory.playbook.contents import counted

    writing.require_folder(folder)
    confirm_replacing(folder, yes)
    sections = freezing.sections_of(lessons, user)
    writing.write(folder, sections)
    err.print(styled(f"Wrote {counted(sections)} to {folder}."))
    owners = [lesson.user for lesson in lessons.list(everyone=True, status="active")]
    owners += [example.user for example in lessons.examples.list(everyone=True, status="active")]
    others = sum(owner not in (None, "*") for owner in owners)
    if others and user is None:
        err.print(styled(f"Left out {others:,} that belong to single users. For one user's, add --user NAME.", "dim"))


def _name_other_projects(lessons: Lessons) -> None:
    """Name the store's other projects, so that a list or an export is not taken for the whole store."""
    others = [project for project in lessons.projects() if project != lessons.project]
    if lessons.project and others:
        names = shorten(", ".join(others), 300)
        err.print(styled(f"This is the project {lessons.project}. With --project, name another: {names}", "dim"))


def _row(lesson: dict[str, Any]) -> dict[str, Any]:
    row = {name: lesson[name] for name in ("id", "user", "status", "text", "version", "votes", "recalls")}
    row |= {"task": next(iter(lesson["tasks"]), ""), "tags": ", ".join(lesson["tags"])}
    return row | {name: lesson["usefulness"][name] for name in ("shown", "shown_passed", "withheld", "withheld_passed")}
