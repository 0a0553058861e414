"""Make any LLM agent learn from its failures: act, check, reflect, try again."""

import importlib
from typing import TYPE_CHECKING

from reflexion.core import events, stop
from reflexion.core.ambient import charge, record
from reflexion.core.budget import Budget, Usage
from reflexion.core.contracts import Actor, Evaluator, Memory, Reflector, Sink, StopRule
from reflexion.core.errors import AttemptFailed, Halt, InputError, ModelError, ReflexionError, SandboxError, StoreError
from reflexion.core.result import Result
from reflexion.core.stop import DEFAULT_STOP
from reflexion.core.values import (
    Attempt,
    Brief,
    Check,
    Episode,
    Example,
    Lesson,
    Reflection,
    Step,
    Task,
    Trial,
    Verdict,
)
from reflexion.loop import Reflexion

__all__ = [
    "DEFAULT_STOP",
    "Actor",
    "Attempt",
    "AttemptFailed",
    "Brief",
    "Budget",
    "Check",
    "Episode",
    "Evaluator",
    "Example",
    "Halt",
    "InputError",
    "Lesson",
    "Memory",
    "ModelError",
    "Reflection",
    "Reflector",
    "Reflexion",
    "ReflexionError",
    "Result",
    "SandboxError",
    "Sink",
    "Step",
    "StopRule",
    "StoreError",
    "Task",
    "Trial",
    "Usage",
    "Verdict",
    "charge",
    "events",
    "record",
    "stop",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Lets `reflexion.actors` work after a plain `import reflexion`, which stays quick."""
        parts = ("actors", "adapters", "evaluators", "reflectors", "recipes", "models", "memory", "journal", "store")
        if name in (*parts, "background", "batch", "monitoring", "redact", "sandbox", "testing"):
            return importlib.import_module(f"reflexion.{name}")
        raise AttributeError(f"module 'reflexion' has no attribute {name!r}")
