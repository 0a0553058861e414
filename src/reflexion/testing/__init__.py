"""Help for testing code that uses reflexion. The tests that a store must pass are in `conformance`."""

from reflexion.testing.scripted import ScriptedModel

__all__ = ["ScriptedModel"]
