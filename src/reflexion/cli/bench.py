"""`reflexion bench`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from reflexion.cli import bench_parts, options
from reflexion.cli.comparing import run_comparison
from reflexion.cli.job_options import CHECKS, MANY, takes_a_job
from reflexion.cli.terminal import out, print_json
from reflexion.core.text import plain, plural
from reflexion.core.threads import wait_for
from reflexion.figures.intervals import rate

if TYPE_CHECKING:
    from reflexion.jobs import Job

app = Typer(no_args_is_help=True, help="Run public sets on any model, or measure a critic or a judge.")

# What each set is, its signals and its actors. The suites themselves are slow to import.
_CODE = ("examples, self-tests or gold", "prompt")
SETS = {
    "humaneval": ("Python functions from their docstrings.", *_CODE),
    "mbpp": ("Short Python functions from a sentence and one assert.", *_CODE),
    "hotpotqa": ("Questions that take two Wikipedia pages.", "gold or judge", "cot or react"),
    "spider": ("SQL from a question and a schema.", "runs or gold", "prompt"),
    "alfworld": ("Household tasks as text games. Needs the alfworld extra.", "reward", "model or expert"),
    "banking77": ("One of 77 intents for a bank customer's message, with training rows.", "gold", "prompt"),
    "hotels": ("A hotel guest's message as JSON, with training rows.", "gold", "prompt"),
    "formula": ("Finance questions with their formulas, with training rows.", "gold", "prompt"),
}


def _choice(what: str, choices: str) -> object:
    return Option(metavar="NAME", help=f"{what}: {choices}. [default: the first]", hidden=" or " not in choices)


def _add(name: str, purpose: str, signals: str, actors: str) -> None:
    @takes_a_job(
        also=(*MANY, "playbook"),
        playbook="The arms with lessons use this folder's rules and examples.",
        without=(*CHECKS, "images", "reflect", "extract", "user", "store", "project", "no_memory"),
        seed="Picks the sample, and makes sampling repeatable.",
        judge_model="Another model for the judge or for self-written tests.",
    )
    def bench(
        job: "Job",
        data: Annotated[
            Path | None, Option(metavar="PATH", help="The set's folder. [default: from its official source]")
        ] = None,
        n: options.Sample = None,
        signal: Annotated[str | None, _choice("What drives retries", signals)] = None,
        actor: Annotated[str | None, _choice("Who acts", actors)] = None,
        split: Annotated[str | None, _choice("Which tasks", "test or train" if name == "mbpp" else "test")] = None,
        arms: options.Arms = None,
        score: Annotated[str | None, Option(metavar="FILE", help="Only grade these answers, made elsewhere.")] = None,
        estimate: options.Estimate = False,
        html: options.Html = None,
        as_json: options.Json = False,
    ) -> None:
        from reflexion.bench import experiment, scoring
        from reflexion.bench.suites import SUITES

        suite = SUITES[name](data, job)
        if score is None:
            plan = experiment.experiment(suite, n=n, signal=signal, actor=actor, split=split, arms=arms)
            run_comparison(plan.compare, plan.tasks, plan.about, estimate=estimate, html=html, as_json=as_json)
            return
        result = wait_for(scoring.score(suite, score, job.batch.concurrency or 2))
        if as_json:
            print_json(plain(result))
            return
        message = f"Passed {rate(result.passed, result.total)}: {result.passed / result.total:.1%}."
        if result.unanswered:
            message += f" The set has {plural(result.unanswered, 'other task')}."
        out.print(message)

    app.command(name, help=purpose)(bench)


for _name, _about in SETS.items():
    _add(_name, *_about)
app.command()(bench_parts.reflections)
app.command()(bench_parts.judge)
