"""A game that is lost at first, and played again. Usage: python examples/text_game.py [MODEL]"""

import sys

from reflexion import Reflexion, actors, evaluators, reflectors


class Cellar:
    def reset(self):
        self.lit = False
        return "Stairs lead down to the treasure. You can: go down, light lamp."

    def step(self, action):
        if "lamp" in action.lower():
            self.lit = True
            return "The lamp is lit. You can: go down.", 0, False
        if "down" not in action.lower():
            return "Nothing happens. You can: go down, light lamp.", 0, False
        if self.lit:
            return "You find the treasure.", 1, True
        return "You fall on the dark stairs, because you did not light the lamp first.", 0, True


def main(model="local"):
    player = actors.Player(model, lambda task: Cellar(), steps=6)
    result = Reflexion(player, evaluators.Reward(), reflectors.Critic(model)).run_sync("Find the treasure.")
    for trial in result.trials:
        print(*trial.attempt.steps, trial.reflection or "", sep="\n")
    print(result.summary)
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
