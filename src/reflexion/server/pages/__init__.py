"""The routes for people."""

from reflexion.server.pages import access, lessons, overview, runs

ROUTERS = (overview.router, runs.router, lessons.router, access.router)
