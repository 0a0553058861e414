"""The dashboard's home page: whether the agent is getting better, and what that saves."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from reflexion.journal.kinds import Kind
from reflexion.monitoring import alerts
from reflexion.monitoring.answer import answer, trend
from reflexion.monitoring.progress import progress
from reflexion.monitoring.stats import stats
from reflexion.server.pages import overview_plots
from reflexion.server.replies import page
from reflexion.server.routing import Days, TheirRuns, TheService

router = APIRouter()
_Work = Annotated[str, Query(pattern="^([0-9a-f]+-[0-9a-f]*)?$", max_length=40)]


@router.get("/")
def overview(request: Request, service: TheService, runs: TheirRuns, days: Days = 30, work: _Work = "") -> Response:
    """`work` is the key of a kind of work, or its start for a whole project."""
    user = runs.caller.user
    figures = stats(service.store, user, days)
    made = progress(service.store, user, figures, work)
    first_tries = runs.first_tries(figures.total.since, work, made.keys_left_out)
    plots = [*overview_plots.run_by_run(first_tries), *overview_plots.endings(figures, made)]
    if not work:  # the roles are not summed for each kind of work
        plots += overview_plots.spending(figures)
    return page(
        request,
        "overview",
        days=days,
        work=work,
        choices=_choices(made.kinds, with_paths=runs.caller.admin),
        stats=figures,
        progress=made,
        answer=answer(made),
        trend=trend(made),
        main_plot=overview_plots.first_tries(figures, made),
        plots=plots,
        alerts=alerts.recorded(service.store, user),
    )


def _choices(kinds: Sequence[Kind], *, with_paths: bool) -> dict[str, dict[str, str]]:
    """Return, for each project's name, the values and labels of its options. Labels that are alike get numbers."""
    projects = {kind.project_key: kind.project for kind in kinds}
    folders = Counter(PurePath(project).name for project in projects.values())
    choices: dict[str, dict[str, str]] = {}
    for key, project in sorted(projects.items(), key=lambda item: item[1]):
        name = PurePath(project).name or "No project"
        if with_paths and folders[name] > 1:
            name = project
        name = _unlike(name, list(choices))
        options = choices[name] = {}
        if len(projects) > 1:
            options[f"{key}-"] = f"All work in {name}" if project else "All work without a project"
        for kind in kinds:
            if kind.project_key == key:
                options[kind.key] = _unlike(kind.title, list(options.values()))
    return choices


def _unlike(label: str, taken: Sequence[str]) -> str:
    numbered = (f"{label} ({number})" for number in range(2, len(taken) + 2))
    return next(one for one in (label, *numbered) if one not in taken)
