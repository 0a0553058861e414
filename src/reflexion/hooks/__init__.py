"""Hooks for coding agents: the project's lessons at the start, its check at the end, and learning from fixes."""
