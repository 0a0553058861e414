"""The routes for programs."""

from reflexion.server.api import lessons, monitoring, runs

ROUTERS = (runs.router, lessons.router, monitoring.router)
