"""`reflexion serve`"""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from reflexion import jobs
from reflexion.cli import options
from reflexion.cli.terminal import complain, out, styled
from reflexion.core.errors import InputError, missing_extra
from reflexion.parsing import commands

if TYPE_CHECKING:
    from reflexion.jobs import Job

_NEEDED = ("fastapi", "jinja2", "prometheus_client", "python_multipart", "uvicorn")


def serve(
    job: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A job that clients may start by its file's name; repeatable.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Listen here.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8765,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name under which clients reach it; repeatable.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(metavar="FILE", help="Speak HTTPS, with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(metavar="FILE", help="Its key, unless that is in the same file.")] = None,
    webhook: Annotated[str | None, Option(metavar="URL", envvar="REFLEXION_WEBHOOK", help="Post alerts here.")] = None,
    keep_days: Annotated[float | None, Option(metavar="DAYS", help="Erase older runs. [default: keep all]")] = None,
    open_days: Annotated[float, Option(metavar="DAYS", help="How long a run can be resumed.")] = 7,
    concurrency: Annotated[int, Option(min=1, metavar="N", help="Queued runs under way at once, for each job.")] = 4,
    rate: Annotated[int, Option(min=1, metavar="N", help="The most requests a minute from one caller.")] = 1200,
    playbook: options.Playbook = None,
    store: options.Store = None,
    project: options.Project = None,
) -> None:
    """Serve the dashboard and the HTTP API, and work on the queue."""
    if not all(map(find_spec, _NEEDED)):
        raise missing_extra("reflexion serve", "server")
    from reflexion.monitoring.webhook import require_address
    from reflexion.server import tokens
    from reflexion.server.listening import Server
    from reflexion.server.service import Service, Settings
    from reflexion.store import Store

    for name, days in (("--keep-days", keep_days), ("--open-days", open_days)):
        if days is not None and not 0 < days < 1e6:
            raise InputError(f"{name} must be above 0, not {days:g}")
    if webhook:
        require_address(webhook)
    if tls_key and not tls_cert:
        raise InputError("--tls-key needs its certificate; add --tls-cert FILE")
    named = _load(job or [], playbook)
    settings = Settings(
        hosts=[*(allow_host or ()), *_host_names(host)],
        rate=rate,
        webhook=webhook,
        keep_days=keep_days,
        open_days=open_days,
        concurrency=concurrency,
        project=project,
        playbook=playbook,
    )
    location = store or _store_of_jobs(named)
    service = Service(Store(location), named, settings)
    server = Server(service, host, port, tls_cert, tls_key)
    headline = f"Serving {service.store.name} at {server.url}"
    if named:
        headline += f" (jobs: {', '.join(named)})"
    out.print(styled(headline))
    code = tokens.owners_link(service.store)
    if code:
        out.print(styled(f"Sign in as the owner, once: {server.url}/login?code={code}", "bold"))
    else:
        command = "reflexion token create --admin"
        if location:
            command += f" --store {commands.quote(service.store.name)}"
        out.print(styled(f"To sign in anew, make a token: {command}", "dim"))
    if not (tls_cert or host.startswith("127.") or host in ("localhost", "::1")):
        complain("warning", "other machines can reach this server, and it has no TLS; add --tls-cert, or use a proxy")
    with suppress(KeyboardInterrupt):
        server.listen()


def _host_names(address: str) -> list[str]:
    """Return the name under which clients reach a server that listens at `address`. A wildcard gives none."""
    if address in ("0.0.0.0", "::"):
        return []
    if ":" in address:
        return [f"[{address}]"]
    return [address]


def _load(files: list[Path], playbook: Path | None) -> dict[str, Job]:
    named = {file.stem: jobs.load(file, {"playbook": playbook} if playbook else None) for file in files}
    if len(named) < len(files):
        raise InputError("two jobs' files have the same name, by which clients choose one; rename one of them")
    return named


def _store_of_jobs(named: dict[str, Job]) -> str | None:
    stores = {job.store for job in named.values() if job.store}
    if len(stores) > 1:
        raise InputError("the jobs name different stores, and a server has one; choose it with --store")
    return next(iter(stores), None)
