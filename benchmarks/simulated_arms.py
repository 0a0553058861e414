"""Arms whose true rates are known, to hold the comparison's intervals against."""

import random
from dataclasses import dataclass
from itertools import accumulate

from reflexion import Usage
from reflexion.compare.advice import advise
from reflexion.compare.arm_runs import ArmRun
from reflexion.compare.difference import Difference, at_equal_spend

ATTEMPTS, LONGEST = 3, 30
# A task's chance of passing at a fresh attempt, and its tokens for one. Hard tasks are long ones.
KINDS = [(0.05, 300), (0.3, 200), (0.5, 150), (0.9, 100)]


@dataclass(frozen=True)
class Arm:
    """A retry's chance is a fresh attempt's plus `lift`, and it takes `dearer` times the tokens."""

    lift: float
    dearer: float


def truth(arm: Arm) -> float:
    """The difference at equal spend over all tasks, from the expected curves."""

    def curve(arm: Arm, attempts: int) -> list[tuple[float, float]]:
        points, left = [(0.0, 0.0)], [1 / len(KINDS)] * len(KINDS)
        for attempt in range(attempts):
            lift, dearer = (arm.lift, arm.dearer) if attempt else (0, 1)
            spend = points[-1][0] + sum(share * size * dearer for share, (_, size) in zip(left, KINDS, strict=True))
            left = [share * (1 - min(max(chance + lift, 0), 1)) for share, (chance, _) in zip(left, KINDS, strict=True)]
            points.append((spend, 1 - sum(left)))
        return points

    def solved(points: list[tuple[float, float]], spend: float) -> float:
        (x0, y0), (x1, y1) = next(pair for pair in zip(points, points[1:], strict=False) if pair[1][0] >= spend)  # noqa: RUF007
        return y0 + (y1 - y0) * (spend - x0) / (x1 - x0)

    ours = curve(arm, ATTEMPTS)
    return ours[-1][1] - solved(curve(Arm(0, 1), LONGEST), ours[-1][0])


def trial(arms: list[Arm], tasks: int, rng: random.Random) -> list[Difference]:
    """As in a real comparison, first attempts are shared, and plain retry goes on until it has spent the most."""
    firsts = [(kind := rng.choice(KINDS), _attempt(kind, Arm(0, 1), rng)) for _ in range(tasks)]
    rivals = [[_run(kind, first, arm, ATTEMPTS, rng) for kind, first in firsts] for arm in arms]
    retries = [_run(kind, first, Arm(0, 1), LONGEST, rng) for kind, first in firsts]
    dearest = max(sum(course.spent[-1].tokens for course in courses) for courses in rivals)
    enough = (at for at in range(ATTEMPTS, LONGEST) if sum(one.spent_by(at).tokens for one in retries) >= dearest)
    cut = next(enough, LONGEST)
    retries = [ArmRun(one.solved[:cut], one.spent[:cut]) for one in retries]
    return [at_equal_spend(courses, retries, "tokens") for courses in rivals]


def covered(arm: Arm, tasks: int, trials: int, seed: int) -> int:
    rng, true = random.Random(seed), truth(arm)
    intervals = (trial([arm], tasks, rng)[0].interval() for _ in range(trials))
    return sum(low <= true <= high for low, high in intervals)


def told_apart(rivals: int, tasks: int, trials: int, seed: int) -> int:
    """How often the closing sentence names an arm, although each is plain retry under another name."""
    rng = random.Random(seed)
    found = (dict(zip("abcdefgh", trial([Arm(0, 1)] * rivals, tasks, rng), strict=False)) for _ in range(trials))
    return sum(advise(differences, tasks, True)[0] is not None for differences in found)


def _attempt(kind: tuple[float, int], arm: Arm, rng: random.Random) -> tuple[bool, Usage]:
    return rng.random() < kind[0] + arm.lift, Usage(round(kind[1] * arm.dearer * rng.uniform(0.5, 1.5)))


def _run(kind: tuple[float, int], first: tuple[bool, Usage], arm: Arm, attempts: int, rng: random.Random) -> ArmRun:
    made = [first]
    while not made[-1][0] and len(made) < attempts:
        made.append(_attempt(kind, arm, rng))
    return ArmRun(tuple(passed for passed, _ in made), tuple(accumulate(usage for _, usage in made)))


if __name__ == "__main__":
    from reflexion.figures.intervals import rate

    SIZES, TRIALS = (20, 50, 200), 1000
    print(f"| Case | {' | '.join(f'{size} tasks' for size in SIZES)} |\n|---|---|---|---|")
    for arm in (Arm(0, 1), Arm(0.3, 3), Arm(0, 3), Arm(0.3, 0.7)):
        cells = (f"{covered(arm, size, TRIALS, seed=1) / TRIALS:.1%}" for size in SIZES)
        print(f"| Covered: {arm}, truth {truth(arm):+.1%} | {' | '.join(cells)} |", flush=True)
    for count in (1, 4):
        cells = (rate(told_apart(count, size, TRIALS, seed=2), TRIALS) for size in SIZES)
        print(f"| Called different: {count} identical | {' | '.join(cells)} |", flush=True)
