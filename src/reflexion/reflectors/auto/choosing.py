"""The next move: by a ladder where there is no history, and else by what has solved most per token."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from reflexion.core.stop import times_seen
from reflexion.core.values import Trial
from reflexion.figures.intervals import wilson
from reflexion.reflectors.auto.history import MoveOutcome, Tally
from reflexion.reflectors.auto.situation import FIRST, PROGRESS

MOVES = RETRY, FEEDBACK, CRITIC, PANEL, GIVE_UP = "retry", "feedback", "critic", "panel", "give up"
_WARM_UP = 6  # tries of the ladder's move before the history has a say; a good move often fails three in a row
_COPIES = 2  # by which an actor is known to copy what it is asked to revise
_HOPELESS = 40
_FAIR_TRIES = 2
_PROBE_AFTER = 4


@dataclass(frozen=True)
class ChosenMove:
    move: str
    why: str

    def __str__(self) -> str:
        return f"{self.move}: {self.why}"


def choose(
    trials: Sequence[Trial], stage: str, costs: Mapping[str, float], outcomes: Sequence[MoveOutcome]
) -> ChosenMove:
    """`costs` has the moves that are open, each with a guess at its tokens. `outcomes` are newest first."""
    tallies = {move: Tally.of(move, outcomes) for move in costs}
    made = [outcome for outcome in outcomes if outcome.move != GIVE_UP][:_HOPELESS]
    if len(made) == _HOPELESS and not any(outcome.passed for outcome in made):
        return _last_resort(tallies, outcomes)
    usual = _by_ladder(trials, stage, costs)
    if tallies[usual.move].tries < _WARM_UP:
        return usual
    best = max(costs, key=lambda move: _promise(tallies[move], costs[move]))
    if best == usual.move:
        return ChosenMove(best, f"{usual.why}, and here it {tallies[best]}")
    return ChosenMove(best, f"here it {tallies[best]}, and {usual.move} {tallies[usual.move]}")


def copies_when_revising(outcomes: Sequence[MoveOutcome]) -> bool:
    """Small models mostly do, whatever they are told. Such an actor does better, for less, without its last output."""
    revisions = [outcome.copied for outcome in outcomes if outcome.copied is not None]
    return sum(revisions) >= _COPIES and 2 * sum(revisions) > len(revisions)


def _by_ladder(trials: Sequence[Trial], stage: str, moves: Mapping[str, float]) -> ChosenMove:
    order = (FEEDBACK, CRITIC, PANEL, RETRY) if FEEDBACK in moves else (RETRY, CRITIC, PANEL)
    rungs = [move for move in order if move in moves]
    if stage == FIRST:
        return ChosenMove(
            rungs[0], "the check says what is wrong" if FEEDBACK in moves else "the check gives no reason"
        )
    if trials[-2].reflection:
        before = trials[-2].reflection.move
    else:
        before = RETRY
    rung = rungs.index(before) if before in rungs else -1
    if stage == PROGRESS:
        return ChosenMove(rungs[max(rung, 0)], "the last attempt made progress")
    if times_seen(trials) > 1:
        why = "the output repeated"
    else:
        why = "the last attempt made no progress"
    return ChosenMove(rungs[(rung + 1) % len(rungs)], why)


def _promise(tally: Tally, cost: float) -> float:
    """Tasks solved per token, at the hopeful end of an interval, so that a move with few tries gets its turn."""
    return wilson(tally.solved, tally.tries + 1, z=1)[1] * (tally.tries + 1) / (tally.tokens + cost)


def _last_resort(tallies: Mapping[str, Tally], outcomes: Sequence[MoveOutcome]) -> ChosenMove:
    """Giving up teaches nothing, so every move is tried first, and one now and then afterwards."""
    why = f"here the last {_HOPELESS} moves solved nothing"
    untried = [move for move, tally in tallies.items() if tally.tries < _FAIR_TRIES]
    if untried:
        return ChosenMove(untried[0], f"{why}, and it has hardly been tried")
    if len(list(takewhile(lambda outcome: outcome.move == GIVE_UP, outcomes))) < _PROBE_AFTER:
        return ChosenMove(GIVE_UP, why)
    return ChosenMove(min(tallies, key=lambda move: tallies[move].tokens), f"{why}, but that may have changed")
