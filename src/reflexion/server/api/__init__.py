"""The routes of the HTTP API."""

from reflexion.server.api import chat, examples, lessons, monitoring, runs

ROUTERS = (runs.router, lessons.router, examples.router, monitoring.router, chat.router)
