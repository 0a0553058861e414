"""`reflexion doctor`"""

import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from reflexion import jobs
from reflexion.cli import options
from reflexion.cli.stored import named_store
from reflexion.cli.terminal import print_json, print_table
from reflexion.core.errors import InputError, ReflexionError, StoreError
from reflexion.core.threads import wait_for

# A check, and the exit status if it fails. 0 marks what one can do without.
_Check = tuple[Callable[[], str], int]
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "REFLEXION_API_KEY")


def doctor(
    job: Annotated[Path | None, Option(metavar="FILE", help="Check this job file too.")] = None,
    model: Annotated[str | None, Option(metavar="M", help="Try this model, with up to four tiny calls.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="The server of a model with a bare name.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Say what works on this machine, and how to mend what does not. Only --model calls a model."""
    checks: dict[str, _Check] = {
        "version": (lambda: f"reflexion {version('reflexion-loop')} on Python {platform.python_version()}", 0),
        "store": (partial(_store, store, job), 3),
        "sandbox": (_sandbox, 0 if sys.platform == "win32" else 3),
        "local model": (_local_model, 0),
        "lessons": (_embedder, 0),
        "keys": (lambda: ", ".join(name for name in _KEYS if os.environ.get(name)) or "none of the usual is set", 0),
    }
    if job:
        checks["job"] = (partial(_job, job), 2)
    if model or base_url:
        checks |= _model_checks(job, model, base_url)
    findings = []
    status = 0
    for name, (check, on_failure) in checks.items():
        try:
            findings.append({"name": name, "status": "ok", "detail": check()})
        except ReflexionError as error:
            findings.append({"name": name, "status": "failed" if on_failure else "absent", "detail": str(error)})
            status = max(status, on_failure)
    if as_json:
        print_json(findings)
    else:
        print_table(("part", "status", "detail"), [list(finding.values()) for finding in findings], cut=False)
    raise Exit(status)


def _model_checks(path: Path | None, name: str | None, base_url: str | None) -> dict[str, _Check]:
    from reflexion.cli.doctor_model import ModelTrial
    from reflexion.jobs.models import require_a_use_for_the_settings, uncached

    if not name:
        raise InputError("--base-url is the server of a model; add --model NAME")
    given = {"model": name, "retries": 0}
    if base_url:
        given["base_url"] = base_url
    job = jobs.load(path, given)
    if base_url:
        require_a_use_for_the_settings(job)
    trial = ModelTrial(uncached(job.model or name, job))
    return {
        "model's answers": (trial.answers, 3),
        "model's usage": (trial.usage, 0),
        "model's schemas": (trial.schemas, 0),
        "model's tools": (trial.tools, 0),
    }


def _store(location: str | None, job: Path | None) -> str:
    from reflexion.store import Store
    from reflexion.store.faults import Fault

    with suppress(InputError):  # the job has a line of its own
        location = named_store(location, job)
    store = Store(location)
    with store.reading() as connection:
        if not store.is_postgres and connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
            raise StoreError(f"the store {store.name} fails SQLite's integrity check; {Fault.DAMAGED.value}")
    with store.writing():
        return store.name


def _sandbox() -> str:
    from reflexion.sandbox import Sandbox

    return wait_for(Sandbox().choose())


def _local_model() -> str:
    from reflexion.models import Local, weights

    path = weights.cached_path(weights.DEFAULT)
    return f"{Local().name}, " + (f"in {path.parent}" if path.exists() else "to be downloaded at first use (3.4 GB)")


def _embedder() -> str:
    from reflexion.memory import embedders

    return "matched by keywords" + (" and MiniLM" if embedders.resolve("auto") else "; the semantic extra adds MiniLM")


def _job(path: Path) -> str:
    from reflexion.core.contracts import prepare
    from reflexion.core.values import Task

    wait_for(prepare(Task("any", target="any"), jobs.build(jobs.load(path)).evaluator))
    return f"{path} is ready to run"
