"""Memory that is frozen into a folder, which people read, edit and keep in git."""

from reflexion.memory.playbook.frozen import Playbook

__all__ = ["Playbook"]
