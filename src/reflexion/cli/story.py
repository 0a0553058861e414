"""Printing a run event by event, either live or afterwards from the journal."""

from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from reflexion.cli.learned import Learned
from reflexion.cli.terminal import print_block, styled
from reflexion.core import events
from reflexion.core.budget import NOTHING
from reflexion.core.result import Result
from reflexion.core.text import as_text, clip, plural, shorten

_Block = tuple[str, str, str]  # a label, its style, and the text beside it


class Story:
    """A sink that prints a run. With `whole`, nothing is shortened; with `prompts`, each model call is shown too."""

    def __init__(self, console: Console, *, whole: bool = False, prompts: bool = False) -> None:
        self._console = console
        self._whole = whole
        self._prompts = prompts
        self._depths: dict[str | None, int] = {}

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Started):
            self._depths[event.run_id] = self._depths.get(event.parent_id, -1) + 1
        if isinstance(event, events.Briefed):
            title = ("inner " * self._depths[event.run_id] + "attempt").capitalize()
            course = ""
            if event.brief.last_output is not None:
                course = " (revising)"
            elif event.brief.attempt > 1:
                course = " (afresh)"
            self._console.print(Text.assemble((f"{title} {event.brief.attempt}", "bold"), (course, "dim")))
        for label, style, text in self._blocks(event):
            print_block(self._console, label, style, text if self._whole else clip(text, 1200))

    def _blocks(self, event: events.Event) -> Iterator[_Block]:
        match event:
            case events.Briefed(brief):
                yield from (("lesson", "magenta", lesson.text) for lesson in brief.lessons)
                for example in brief.examples:
                    yield "example", "magenta", f"{shorten(example.prompt, 70)} -> {shorten(example.answer, 70)}"
            case events.Stepped(step):
                text = step.text
                if step.kind == "action" and not self._whole:
                    text = shorten(text, 160)
                yield step.kind.replace("observation", "observed"), "dim", text
            case events.Charged(role, usage, call) if call and self._prompts:
                yield role, "blue", f"{call.model}, {usage}, {call.seconds:.1f} s"
                for name, text in (("system", call.system), ("prompt", call.prompt), ("reply", call.reply)):
                    if text:
                        yield name, "dim", text
            case events.Acted(output):
                yield "output", "dim", as_text(output)
            case events.Judged(verdict) if verdict.passed:
                text = f"score {verdict.score:.2f}"
                if verdict.self_checked:
                    text += " (self-checked)"
                yield "passed", "bold green", text
            case events.Judged(verdict):
                yield "failed", "bold red", f"score {verdict.score:.2f}\n{verdict.feedback}"
            case events.Reflected(reflection):
                if reflection.why:
                    yield "next", "cyan", reflection.why
                if reflection.source == "feedback" and reflection.move != "feedback":
                    yield "reflection", "cyan", "(the check's own words)"
                elif reflection.source != "feedback" and reflection.text:
                    yield "reflection", "cyan", reflection.text
            case events.Reopened(said, number) if said:
                yield "person", "bold", f"{'passed' if said.passed else 'failed'} attempt {number}\n{said.feedback}"
            case events.Learned(lesson) if self._whole:  # a live run prints these at its end
                yield "learned", "magenta", lesson.text
            case events.NotLearned(reason, text) if self._whole:
                yield "not learned", "dim", f"{text}\n{reason}".strip()
            case events.Warned(message) if self._whole:  # a live run's warnings come through logging
                yield "warning", "yellow", message


class Status:
    """A sink that keeps one line at the foot of a terminal: what is being done, and what has been spent."""

    def __init__(self, console: Console) -> None:
        self._spinner = Spinner("dots")
        self._live = Live(self._spinner, console=console, transient=True, refresh_per_second=4)
        self._spent = NOTHING
        self._doing = ""
        self._run_id = ""

    def __call__(self, event: events.Event) -> None:
        self._run_id = self._run_id or event.run_id
        if event.run_id != self._run_id:
            return  # the outer run reports a nested run's spending too
        doing = {events.Briefed: "acting", events.Acted: "checking", events.Judged: "reflecting"}
        self._doing = doing.get(type(event), self._doing)
        if isinstance(event, events.Charged):
            self._spent += event.usage
        self._spinner.update(text=Text(f"{self._doing}; {self._spent} so far", "dim"))
        if isinstance(event, events.Briefed) and self._live.console.is_terminal:
            self._live.start()
        elif isinstance(event, events.Ended) and self._live.is_started:
            self._live.stop()


def print_ending(console: Console, result: Result, *, escalate: bool, learns: bool = False) -> None:
    """Print how the run ended and what it cost.

    With `escalate`, a failed run is shown with what a person needs to take over. With `learns`, what it learned is
    shown.
    """
    headline, _, rest = ((escalate and result.escalation) or result.summary).partition("\n")
    console.print()
    console.print(styled(headline, "bold green" if result.passed or result.unchecked else "bold red"))
    if rest:
        console.print(styled(rest + "\n"))
    if learns and result.stop_reason not in ("error", "interrupted"):
        learned = Learned()
        learned.add(result)
        learned.print(console)
    roles = "; ".join(f"{role} {usage}" for role, usage in result.usage.items())
    cost = f"{result.spent} in {plural(result.spent.calls, 'call')}"
    if len(result.usage) > 1:
        cost += f" ({roles})"
    console.print(styled(f"{cost}, {result.seconds:.1f} s\nRun {result.run_id}", "dim"))
