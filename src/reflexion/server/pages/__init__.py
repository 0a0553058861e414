"""The routes of the dashboard's pages."""

from reflexion.server.pages import access, examples, lessons, overview, proposals, runs

ROUTERS = (overview.router, proposals.router, runs.router, lessons.router, examples.router, access.router)
