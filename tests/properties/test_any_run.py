"""What holds of a run, whatever its actor, check and reflector do, and of its record."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion import AttemptFailed, Budget, Halt, Reflexion, Task, Usage, Verdict, charge, events, record
from reflexion.core.result import result_of
from reflexion.core.stop import DEFAULT_STOP
from reflexion.core.threads import wait_for
from reflexion.journal import Journal
from reflexion.redact import Redactor

FAULTS = (AttemptFailed, Halt, RuntimeError)
TEXT = st.text(max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@dataclass(frozen=True)
class Turn:
    """What the parts give in one attempt. `fault` is the role that raises instead, with what it raises."""

    output: object
    verdict: Verdict
    advice: str | None
    tokens: int
    fault: tuple[str, type] | None


TURNS = st.builds(
    Turn,
    st.just("the same") | JSON,
    st.builds(Verdict, st.sampled_from([False] * 4 + [True]), st.sampled_from([0, 0.3, 0.7, 1]), TEXT),
    st.sampled_from([None, "Be brief.", "Be kind."]) | TEXT,
    st.integers(0, 50),
    st.sampled_from([None] * 18 + [(role, kind) for role in ("actor", "evaluator", "reflector") for kind in FAULTS]),
)
SCRIPTS = st.lists(TURNS, min_size=1, max_size=5)
OPTIONS = st.fixed_dictionaries(
    {
        "window": st.integers(0, 3),
        "stop": st.sampled_from([(), DEFAULT_STOP]),
        "budget": st.none() | st.builds(Budget, tokens=st.integers(1, 120)),
    }
)


def play(script, options, *sinks, first=1, history=()):
    """The result, the events, and the error if the run ended in one. `first` is the first attempt to be judged."""
    heard, now = [], [first]

    def turn(role):
        this = script[now[0] - 1]
        if this.fault and this.fault[0] == role:
            raise this.fault[1]("it broke")
        return this

    def actor(brief):
        now[0] = brief.attempt
        record(f"step {brief.attempt}")
        charge(Usage(script[brief.attempt - 1].tokens, cost=0.1))
        return turn("actor").output

    parts = (actor, lambda task, attempt: turn("evaluator").verdict, lambda trials: turn("reflector").advice)
    loop = Reflexion(*parts, attempts=len(script), sinks=[heard.append, *sinks], **options)
    try:
        return wait_for(loop.resume(Task("a task", target="the hidden answer"), history)), heard, None
    except RuntimeError as error:
        return error.result, heard, error


def of_kind(kind, heard):
    return [event for event in heard if isinstance(event, kind)]


@given(SCRIPTS, OPTIONS)
def test_the_loop_keeps_its_promises_under_any_verdicts_and_errors(script, options):
    result, heard, error = play(script, options)
    briefs = [event.brief for event in of_kind(events.Briefed, heard)]
    begun, verdicts = script[: len(briefs)], [trial.verdict for trial in result.trials]

    assert (of_kind(events.Started, heard), of_kind(events.Ended, heard)) == ([heard[0]], [heard[-1]])
    assert [brief.attempt for brief in briefs] == [*range(1, len(begun) + 1)] != []
    assert {brief.task.target for brief in briefs} == {None}
    for brief in briefs:
        trials = result.trials[: brief.attempt - 1]
        earlier = [(trial.reflection and trial.reflection.text) or trial.verdict.feedback for trial in trials]
        assert len(brief.reflections) <= options["window"]
        assert set(brief.reflections) <= set(earlier)

    # A fault of the actor or the check is a failed attempt, or else is never scored and ends the run.
    faults = [turn.fault[1] if turn.fault and turn.fault[0] != "reflector" else None for turn in begun]
    assert not {Halt, RuntimeError} & set(faults[:-1])
    assert verdicts == [
        Verdict(False, feedback="it broke") if fault else turn.verdict
        for turn, fault in zip(begun, faults, strict=True)
        if fault in (None, AttemptFailed)
    ]
    assert (error is not None) == (faults[-1] is RuntimeError) == (result.stop_reason == "error")
    assert (faults[-1] is Halt) == (result.stop_reason == "guardrail")

    # The first pass ends the run. Without one, the best attempt comes back.
    assert not any(verdict.passed for verdict in verdicts[:-1])
    assert result.passed == (result.stop_reason == "passed") == any(verdict.passed for verdict in verdicts)
    assert result.score == (verdicts[-1].score if result.passed else max((one.score for one in verdicts), default=0))

    # No attempt starts beyond the budget, and no run ends without its reason.
    cap = options["budget"].tokens if options["budget"] else float("inf")
    assert sum(turn.tokens for turn in begun[:-1]) < cap
    assert result.spent.tokens == sum(turn.tokens for turn in begun)
    assert {
        "attempts": len(verdicts) == len(script),
        "budget": result.spent.tokens >= cap,
        "gave_up": begun[-1].fault == ("reflector", Halt),
        "stalled": bool(options["stop"]) and len(verdicts) >= 3,
        **dict.fromkeys(("passed", "error", "guardrail"), True),
    }[result.stop_reason]


@given(SCRIPTS, OPTIONS, st.data())
@settings(max_examples=50)
def test_a_run_that_goes_on_from_any_of_its_verdicts_ends_the_same(script, options, data):
    def gist(result):
        trials = [(trial.brief, trial.attempt, trial.verdict, trial.reflection) for trial in result.trials]
        return result.run_id, result.stop_reason, result.usage, result.warnings, trials

    whole, heard, _ = play(script, options)
    saved = heard[: heard.index(data.draw(st.sampled_from(of_kind(events.Started | events.Judged, heard)))) + 1]
    assert gist(play(script, options, first=len(result_of(saved).trials), history=saved)[0]) == gist(whole)


def test_the_journal_rebuilds_any_result(shared_location):
    journal = Journal(shared_location, redact=Redactor({}))

    @given(SCRIPTS, OPTIONS)
    @settings(max_examples=25)
    def rebuilds(script, options):
        result, heard, _ = play(script, options, journal)
        assert (journal.result(result.run_id), journal.events(result.run_id)) == (result, heard)
        [line] = journal.runs(limit=1)
        assert (line.run_id, line.stop_reason, line.passed) == (result.run_id, result.stop_reason, result.passed)
        assert (line.attempts, line.score, line.tokens) == (len(result.trials), result.score, result.spent.tokens)

    rebuilds()
