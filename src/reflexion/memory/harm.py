"""A sequential test of whether a lesson does harm. It stays valid however often it is run.

A lesson is withheld from a run at random, with a known probability. So the test can bet on each outcome that the
attempt fails with the lesson and passes without it. If the lesson has no effect, the bets are fair, even where tasks
get harder or easier over time, and by Ville's inequality the stake grows a hundredfold with a probability of at most
1%. If the lesson helps, the bets lose.
"""

from collections.abc import Sequence

from reflexion.memory.lesson import Outcome

ROUND = 100  # outcomes in a round; the bets then restart, so that a long good record cannot hide later harm
# Each bet is a pass rate without the lesson, a pass rate with it, and the share of the stake that is put on them.
_BETS = ((0.85, 0.02, 0.25), (0.5, 0.01, 0.25), (0.8, 0.2, 0.3), (0.9, 0.55, 0.1), (0.55, 0.2, 0.1))
_RISK_AT_FIRST = 0.007  # the probability of a false alarm in the first round
_RISK_LATER = 0.003  # the same, over all later rounds together


def is_shown_by(outcomes: Sequence[Outcome], round_number: int) -> bool:
    """Whether the outcomes of one round show that the lesson does harm. Rounds are counted from 0."""
    if round_number:
        risk = _RISK_LATER / (round_number * (round_number + 1))
    else:
        risk = _RISK_AT_FIRST
    winnings = 0.0
    for without, with_it, stake in _BETS:
        for outcome in outcomes:
            stake *= _payout(outcome, without, with_it)
        winnings += stake
    return winnings >= 1 / risk


def _payout(outcome: Outcome, without: float, with_it: float) -> float:
    """Return the outcome's probability given that the lesson was shown or withheld, over its overall probability."""
    if not 0 < outcome.chance < 1:
        return 1.0
    if outcome.outcome != "passed":
        without = 1 - without
        with_it = 1 - with_it
    on_either_side = outcome.chance * without + (1 - outcome.chance) * with_it
    return (with_it if outcome.shown else without) / on_either_side
