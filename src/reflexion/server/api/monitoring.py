"""Statistics, alerts, the audit log and metrics."""

from fastapi import APIRouter, Response

from reflexion.monitoring import alerts
from reflexion.monitoring.stats import Stats, stats
from reflexion.server import audit, metrics
from reflexion.server.replies import data
from reflexion.server.routing import Days, Limit, Offset, TheCaller, TheService, User
from reflexion.store.scopes import scope_of

router = APIRouter(tags=["monitoring"])


@router.get("/api/stats", response_model=Stats)
def read_stats(service: TheService, caller: TheCaller, days: Days = 30, user: User = None) -> Response:
    return data(stats(service.store, scope_of(caller.acting_for(user)) or None, days))


@router.get("/api/alerts", response_model=list[alerts.Alert])
def list_alerts(service: TheService, caller: TheCaller) -> Response:
    """The open alerts, and those that cleared in the last week."""
    return data(alerts.recorded(service.store, caller.user))


@router.get("/api/audit", response_model=list[audit.Entry])
def read_audit_log(service: TheService, caller: TheCaller, offset: Offset = 0, limit: Limit = 50) -> Response:
    """The log of who changed what, newest first. Only an admin may read it."""
    caller.require_admin("read the audit log")
    return data(audit.latest(service.store, limit, offset))


@router.get("/metrics", response_class=Response)
def read_metrics(service: TheService, caller: TheCaller) -> Response:
    """Metrics in Prometheus's text format. An admin gets everyone's, and a user gets their own."""
    return Response(metrics.exposition(service.store, caller.user), media_type=metrics.CONTENT_TYPE)


@router.get("/healthz", openapi_extra={"security": []})
async def health() -> Response:
    return data({"ok": True})
