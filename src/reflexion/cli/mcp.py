"""`reflexion mcp`"""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from reflexion import jobs
from reflexion.cli.job_options import all_but, takes_a_job
from reflexion.core.errors import InputError, missing_extra

if TYPE_CHECKING:
    from reflexion.jobs import Job


@takes_a_job(
    also=("playbook",),
    without=all_but("job", "model", "base_url", "user", "store", "project", "playbook"),
    playbook="Give the agent this folder's rules too.",
    model="A model that writes reflections and lessons. Without one, the agent's own or the check's words are used.",
)
def mcp(job: "Job") -> None:
    """Give a coding agent the lessons, as an MCP server on standard input and output."""
    if not find_spec("mcp"):
        raise missing_extra("reflexion mcp", "mcp")
    from reflexion import mcp_server
    from reflexion.core.values import Task
    from reflexion.hooks.trees import repository_around
    from reflexion.jobs import parts
    from reflexion.memory.coding import CodingMemory

    user = Task("any", user=job.user).user
    runtime = jobs.Runtime(job)
    root = None
    with suppress(InputError):
        root = repository_around(Path.cwd())
    memory = CodingMemory(runtime.lessons(parts.writer(job)), root, job.playbook)
    mcp_server.create(runtime.outside(memory), user, job.tags).run()
