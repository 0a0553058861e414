"""The routes of the dashboard's pages."""

from reflexion.server.pages import access, examples, lessons, overview, runs

ROUTERS = (overview.router, runs.router, lessons.router, examples.router, access.router)
