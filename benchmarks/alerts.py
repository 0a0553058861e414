"""How often simulated runs raise an alert, with and without a real change. Usage: python benchmarks/alerts.py"""

import random
from statistics import median

from reflexion.figures.intervals import rate
from reflexion.monitoring import shifts

TRIALS, STEADY, BEFORE, AFTER, EVERY = 100, 3000, 600, 300, 5


def passes(share):
    return lambda rng: rng.random() < share


def tokens(factor):
    return lambda rng: factor * rng.lognormvariate(6, 0.7)


def runs_until_alert(look, old, new, seed):
    rng = random.Random(seed)
    series = [old(rng) for _ in range(BEFORE if new else STEADY)] + [new(rng) for _ in range(AFTER if new else 0)]
    start = BEFORE if new else 0
    looks = range(start + EVERY, len(series) + 1, EVERY)
    return next((end - start for end in looks if look(series[max(end - shifts.LONGEST, 0) : end][::-1])), None)


CASES = {
    **{f"Success stays at {share:.0%}": (shifts.drop, passes(share), None) for share in (0.5, 0.8, 0.95)},
    "Tokens stay the same": (shifts.growth, tokens(1), None),
    **{
        f"Success falls from {old:.0%} to {new:.0%}": (shifts.drop, passes(old), passes(new))
        for old, new in ((0.8, 0.3), (0.8, 0.6), (0.95, 0.8), (0.8, 0.7))
    },
    "Tokens double": (shifts.growth, tokens(1), tokens(2)),
}
print("| Case | Trials with an alert | Median runs until then |\n|---|---|---|")
for name, case in CASES.items():
    delays = [delay for seed in range(1000, 1000 + TRIALS) if (delay := runs_until_alert(*case, seed))]
    print(
        f"| {name} | {rate(len(delays), TRIALS)} | {f'{median(delays):.0f}' if delays and case[2] else ''} |",
        flush=True,
    )
