"""How the runs are going: statistics, alerts, metrics and traces."""

from reflexion.monitoring.spans import Spans

__all__ = ["Spans"]
