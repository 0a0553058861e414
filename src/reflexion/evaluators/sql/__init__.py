"""Running a model's SQL, and comparing what it returns."""

from reflexion.evaluators.sql.evaluator import SQL

__all__ = ["SQL"]
