"""The benchmarks, one to a file."""

from reflexion.bench.suites.alfworld import ALFWorld
from reflexion.bench.suites.banking77 import Banking77
from reflexion.bench.suites.base import Suite
from reflexion.bench.suites.formula import Formula
from reflexion.bench.suites.hotels import Hotels
from reflexion.bench.suites.hotpotqa import HotpotQA
from reflexion.bench.suites.humaneval import HumanEval
from reflexion.bench.suites.mbpp import MBPP
from reflexion.bench.suites.spider import Spider

SUITES: dict[str, type[Suite]] = {
    suite.name: suite for suite in (HumanEval, MBPP, HotpotQA, Spider, ALFWorld, Banking77, Hotels, Formula)
}

__all__ = ["SUITES", "Suite"]
