"""Language models behind one small protocol: hosted, on your own server, or in this process."""

from reflexion.models.cached import Cached
from reflexion.models.hosted import Hosted
from reflexion.models.local import Local
from reflexion.models.names import resolve
from reflexion.models.protocol import Model, Reply, Request, ToolCall, TooLong

__all__ = ["Cached", "Hosted", "Local", "Model", "Reply", "Request", "TooLong", "ToolCall", "resolve"]
