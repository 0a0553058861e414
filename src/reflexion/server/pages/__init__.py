"""The routes of the dashboard's pages."""

from reflexion.server.pages import access, examples, lessons, overview, playbooks, proposals, runs

ROUTERS = (
    overview.router,
    proposals.router,
    runs.router,
    lessons.router,
    examples.router,
    playbooks.router,
    access.router,
)
