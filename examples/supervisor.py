"""A team that learns who handles what. Usage: python examples/supervisor.py [MODEL]

Anyone would send a refund to billing, but in this company only support can grant one.
"""

import sys

from reflexion import Reflexion, Verdict, actors, reflectors
from reflexion.memory import Lessons


def billing(brief):
    """Invoices, payments and money."""
    return "We cannot grant refunds."


def support(brief):
    """Logins and technical faults."""
    return "Your refund is on its way."


def is_settled(task, attempt):
    return Verdict("on its way" in attempt.text, feedback="That worker cannot settle this. Choose the other one.")


def main(model="local"):
    team = actors.Supervisor(model, {"billing": billing, "support": support}, hand_over=True)
    loop = Reflexion(team, is_settled, reflectors.Feedback(), memory=Lessons(":memory:"))
    tasks = ("My card was charged twice. I want a refund.", "I was charged the wrong amount and want a refund.")
    results = [loop.run_sync(task) for task in tasks]
    for result in results:
        print(result.task, *(f"  lesson: {lesson}" for lesson in result.trials[0].brief.lessons), sep="\n")
        print(*(f"  went to {step.name}" for trial in result.trials for step in trial.attempt.actions), sep="\n")
        print(f"  {result.summary}")
    return results


if __name__ == "__main__":
    main(*sys.argv[1:])
