"""Choosing the move after a failure.

Without a history, the moves follow a fixed order of escalation, the ladder. With one, the move that has solved the most
tasks per token wins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from reflexion.core.stop import times_seen
from reflexion.core.values import Trial
from reflexion.figures.intervals import wilson
from reflexion.reflectors.auto.history import MoveOutcome, Tally
from reflexion.reflectors.auto.situation import FIRST, PROGRESS

RETRY = "retry"
FEEDBACK = "feedback"
CRITIC = "critic"
PANEL = "panel"
GIVE_UP = "give up"
MOVES = (RETRY, FEEDBACK, CRITIC, PANEL, GIVE_UP)
_WARM_UP = 6  # tries of the ladder's move before the history is used; a good move often fails three in a row
_COPIES = 2  # unchanged revisions needed to conclude that an actor copies
_HOPELESS = 40  # moves in a row without a pass before giving up is considered
_FAIR_TRIES = 2  # tries that each move gets before giving up
_PROBE_AFTER = 4  # runs given up in a row before a move is tried again


@dataclass(frozen=True)
class ChosenMove:
    move: str
    why: str

    def __str__(self) -> str:
        return f"{self.move}: {self.why}"


def choose(
    trials: Sequence[Trial], stage: str, costs: Mapping[str, float], outcomes: Sequence[MoveOutcome]
) -> ChosenMove:
    """Choose the next move. `costs` maps each available move to its estimated tokens. `outcomes` are newest first."""
    tallies = {move: Tally.of(move, outcomes) for move in costs}
    made = [outcome for outcome in outcomes if outcome.move != GIVE_UP][:_HOPELESS]
    if len(made) == _HOPELESS and not any(outcome.passed for outcome in made):
        return _last_resort(tallies, outcomes)
    usual = _by_ladder(trials, stage, costs)
    if tallies[usual.move].tries < _WARM_UP:
        return usual
    best = max(costs, key=lambda move: _optimistic_yield(tallies[move], costs[move]))
    if best == usual.move:
        return ChosenMove(best, f"{usual.why}, and here it {tallies[best]}")
    return ChosenMove(best, f"here it {tallies[best]}, and {usual.move} {tallies[usual.move]}")


def copies_when_revising(outcomes: Sequence[MoveOutcome]) -> bool:
    """Return whether the actor mostly repeats its last output when it is asked to revise it.

    Small models tend to, whatever they are told. They do better, and cost less, if they are not shown that output.
    """
    revisions = [outcome.copied for outcome in outcomes if outcome.copied is not None]
    return sum(revisions) >= _COPIES and 2 * sum(revisions) > len(revisions)


def _by_ladder(trials: Sequence[Trial], stage: str, moves: Mapping[str, float]) -> ChosenMove:
    """Start with the first move on the ladder, repeat a move that made progress, and otherwise go one rung up."""
    if FEEDBACK in moves:
        order = [FEEDBACK, CRITIC, PANEL, RETRY]
        why = "the check says what is wrong"
    else:
        order = [RETRY, CRITIC, PANEL]
        why = "the check gives no reason"
    rungs = [move for move in order if move in moves]
    if stage == FIRST:
        return ChosenMove(rungs[0], why)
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


def _optimistic_yield(tally: Tally, cost: float) -> float:
    """Return the upper confidence bound of tasks solved per token, so that a move with few tries gets its turn."""
    tries = tally.tries + 1
    upper_bound = wilson(tally.solved, tries, z=1)[1]
    return upper_bound * tries / (tally.tokens + cost)


def _last_resort(tallies: Mapping[str, Tally], outcomes: Sequence[MoveOutcome]) -> ChosenMove:
    """Choose a move when none has worked for a long time. That is usually to give up.

    Giving up teaches nothing, so every move is tried first, and one is tried again now and then.
    """
    why = f"here the last {_HOPELESS} moves solved nothing"
    untried = [move for move, tally in tallies.items() if tally.tries < _FAIR_TRIES]
    if untried:
        return ChosenMove(untried[0], f"{why}, and it has hardly been tried")
    if len(list(takewhile(lambda outcome: outcome.move == GIVE_UP, outcomes))) < _PROBE_AFTER:
        return ChosenMove(GIVE_UP, why)
    return ChosenMove(min(tallies, key=lambda move: tallies[move].tokens), f"{why}, but that may have changed")
