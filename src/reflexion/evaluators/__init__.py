"""Evaluators: what tells good output from bad. Any function from a task and an attempt to a bool is one too."""

from reflexion.evaluators.all import All
from reflexion.evaluators.at_least import AtLeast
from reflexion.evaluators.command import Command
from reflexion.evaluators.exact import Exact
from reflexion.evaluators.schema import Schema
from reflexion.evaluators.tests import Tests

__all__ = ["All", "AtLeast", "Command", "Exact", "Schema", "Tests"]
