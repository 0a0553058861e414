"""Evaluators decide whether an output is good. Any function from a task and an attempt to a bool is one too."""

from reflexion.evaluators.all import All
from reflexion.evaluators.at_least import AtLeast
from reflexion.evaluators.command import Command
from reflexion.evaluators.exact import Exact
from reflexion.evaluators.grounded import Grounded
from reflexion.evaluators.heuristics import Heuristics
from reflexion.evaluators.human import Human
from reflexion.evaluators.judge import Judge
from reflexion.evaluators.reward import Reward
from reflexion.evaluators.schema import Schema
from reflexion.evaluators.self_tests import SelfTests
from reflexion.evaluators.sql import SQL
from reflexion.evaluators.tests import Tests
from reflexion.evaluators.unchecked import Unchecked

__all__ = [
    "SQL",
    "All",
    "AtLeast",
    "Command",
    "Exact",
    "Grounded",
    "Heuristics",
    "Human",
    "Judge",
    "Reward",
    "Schema",
    "SelfTests",
    "Tests",
    "Unchecked",
]
