"""A question that takes two lookups, answered with citations. Usage: python examples/cited_answers.py [MODEL]"""

import sys

from reflexion import Reflexion, actors, evaluators, reflectors

PAGES = {
    "Tern Bridge": "The Tern Bridge was designed by Ilse Marrow.",
    "Ilse Marrow": "Ilse Marrow was born in Oakhaven.",
    "Heron Tower": "The Heron Tower was designed by Paul Sedge.",
}
INSTRUCTIONS = "Look up each fact. Answer in the pages' own sentences, and end each with its page in square brackets."


def look_up(title: str) -> str:
    """Read the page about one person or building."""
    found = [f"[{name}] {text}" for name, text in PAGES.items() if name.lower() in title.lower()]
    if not found:
        raise LookupError(f"no such page; there are {', '.join(PAGES)}")
    return "\n".join(found)


def main(model="local"):
    check = evaluators.All(evaluators.Heuristics(min_actions=2), evaluators.Grounded())
    loop = Reflexion(actors.ReAct(model, [look_up], instructions=INSTRUCTIONS, turns=5), check, reflectors.Feedback())
    result = loop.run_sync("Where was the designer of the Tern Bridge born?")
    for trial in result.trials:
        print(*trial.attempt.steps, f"answer: {trial.attempt.text}", trial.verdict.feedback, sep="\n")
    print(result.summary)
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
