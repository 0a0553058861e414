"""A reflector that picks its move by outcomes and cost."""

from reflexion.reflectors.auto.reflector import Auto

__all__ = ["Auto"]
