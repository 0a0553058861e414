"""Drawing lessons from a run. No model is asked: a lesson is the check's own words with the fix that it confirmed."""

from reflexion.memory.admission.drawing import Draft, broken, draw

__all__ = ["Draft", "broken", "draw"]
