"""Running model-written code without trusting it."""

from reflexion.sandbox.box import Sandbox
from reflexion.sandbox.outcome import Outcome

__all__ = ["Outcome", "Sandbox"]
