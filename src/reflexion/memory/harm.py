"""The test of whether a lesson does harm, which stays valid however often it is looked at.

Whether a run is shown a lesson is drawn by a known chance. So one can bet on each outcome that the attempt fails with
the lesson and passes without. If the lesson does nothing, the bets are fair, even where tasks get harder or easier over
time, and by Ville's inequality a stake grows a hundredfold at most once in a hundred times. If it helps, they lose.
"""

from collections.abc import Sequence

from reflexion.memory.lesson import Outcome

ROUND = 100  # outcomes; then the bets start afresh, so that a long good record cannot hide later harm
# Pass rates without the lesson and with it, and the share of the stake that is put on each pair.
_BETS = ((0.85, 0.02, 0.25), (0.5, 0.01, 0.25), (0.8, 0.2, 0.3), (0.9, 0.55, 0.1), (0.55, 0.2, 0.1))
_RISK_AT_FIRST = 0.007
_RISK_LATER = 0.003  # over all later rounds together


def is_shown_by(outcomes: Sequence[Outcome], round_number: int) -> bool:
    """Whether the outcomes of one round, the first being round 0, show harm."""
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
    """How much likelier the outcome is on its side of the draw than on either."""
    if not 0 < outcome.chance < 1:
        return 1.0
    if outcome.outcome != "passed":
        without = 1 - without
        with_it = 1 - with_it
    on_either_side = outcome.chance * without + (1 - outcome.chance) * with_it
    return (with_it if outcome.shown else without) / on_either_side
