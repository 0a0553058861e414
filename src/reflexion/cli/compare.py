"""`reflexion compare`"""

from typing import TYPE_CHECKING

from reflexion import jobs
from reflexion.cli import fleet, options
from reflexion.cli.comparing import run_comparison
from reflexion.cli.job_options import MANY, takes_a_job

if TYPE_CHECKING:
    from reflexion.jobs import Job


@takes_a_job(
    also=(*MANY, "column", "playbook"),
    playbook="The arms with lessons use this folder's rules and examples.",
    without=("project",),
    expect='Check against this answer; "{target}" is each task\'s own.',
    reflect="Add this arm to the usual ones.",
    no_memory="Leave out the arms with lessons.",
    store="Only for --temporal: a comparison leaves your runs and lessons alone.",
)
def compare(
    job: "Job",
    file: options.TaskFile,
    arms: options.Arms = None,
    estimate: options.Estimate = False,
    html: options.Html = None,
    temporal: options.Temporal = None,
    queue: options.Queue = None,
    as_json: options.Json = False,
) -> None:
    """Find out whether reflection pays on your tasks, against plain retry at equal spend."""
    from reflexion.batch import from_job
    from reflexion.compare.from_job import comparison_of, require_a_check

    tasks = from_job.tasks(job, file)
    require_a_check(job)
    comparison = fleet.sent(comparison_of(job, jobs.build(job), arms), temporal, queue, job, tasks)
    about = {"Tasks": file, "Model": ", ".join(dict.fromkeys(filter(None, (job.model, job.critic)))) or "your agent"}
    run_comparison(comparison, tasks, about, estimate=estimate, html=html, as_json=as_json, bar=not job.human)
