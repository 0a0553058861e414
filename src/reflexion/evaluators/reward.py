"""An environment's reward as the check."""

from dataclasses import dataclass

from reflexion.core.errors import InputError
from reflexion.core.text import clip, plural
from reflexion.core.values import Attempt, Check, Episode, Task, Verdict


@dataclass(frozen=True)
class Reward:
    """Passes when the rewards of a `Player`'s episode add up to `at_least`. The score is the share that was reached."""

    at_least: float = 1

    def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        episode = attempt.output
        if not isinstance(episode, Episode):
            raise InputError(f"Reward judges the Episode of a Player, not {type(episode).__name__}")
        if round(episode.reward, 9) >= self.at_least:
            return Verdict(True)
        if episode.done:
            ending = "ended"
        else:
            ending = "was stopped, unfinished,"
        feedback = (
            f"The play {ending} after {plural(len(episode.actions), 'action')} with a reward of {episode.reward:g},"
            f" short of {self.at_least:g}. The last observation: {clip(episode.observation, 1000)}"
        )
        if self.at_least > 0:
            score = max(episode.reward / self.at_least, 0)
        else:
            score = 0
        return Verdict(False, score, checks=[Check("reward", False, feedback, found=f"{episode.reward:g}")])
