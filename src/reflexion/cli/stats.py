"""`reflexion stats`"""

from itertools import groupby

from reflexion.cli import options
from reflexion.cli.stored import existing_store
from reflexion.cli.terminal import err, out, print_json, print_prose, print_table
from reflexion.core.intervals import rate


def stats(store: options.Store = None, as_json: options.Json = False) -> None:
    """Show what auto has learned: how often each move solved a task, and at what cost."""
    from reflexion.reflectors.auto.choosing import GIVE_UP, MOVES
    from reflexion.reflectors.auto.history import Tally
    from reflexion.reflectors.auto.situation import STAGES
    from reflexion.reflectors.auto.stored import Stored

    tallies = [
        (situation, move, tally)
        for situation, outcomes in Stored(existing_store(store)).everything()
        for move in MOVES
        if (tally := Tally.of(move, outcomes)).tries
    ]
    tallies.sort(key=lambda row: (row[0].model, row[0].kind, STAGES.index(row[0].stage)))
    if as_json:
        print_json({"moves": [vars(situation) | {"move": move} | vars(tally) for situation, move, tally in tallies]})
        return
    if not tallies:
        err.print("Nothing is learned yet. Auto learns from the attempts that follow a failure.")
    for (model, kind), group in groupby(tallies, key=lambda row: (row[0].model, row[0].kind)):
        print_prose(f"{model}: {kind}", "bold cyan")
        rows = [
            (
                situation.stage,
                move,
                f"0 of {tally.tries}" if move == GIVE_UP else rate(tally.solved, tally.tries),
                f"{tally.tokens:,}",
                f"{tally.tokens / tally.solved:,.0f}" if tally.solved else "",
            )
            for situation, move, tally in group
        ]
        print_table(("after", "move", "solved", "tokens", "per solved task"), rows)
        out.print()
