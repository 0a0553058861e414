"""Exporting the commands' traces, if OpenTelemetry's environment variables ask for it."""

import os
from functools import cache

from reflexion.core.ambient import warn
from reflexion.core.errors import missing_extra
from reflexion.monitoring.spans import Spans


@cache
def sinks() -> tuple[Spans, ...]:
    """Return the sink that exports traces, or no sinks if the environment names no collector."""
    named = any(os.environ.get(f"OTEL_EXPORTER_OTLP_{kind}ENDPOINT") for kind in ("", "TRACES_"))
    if not named or _is_true("OTEL_SDK_DISABLED") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return ()
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        warn(str(missing_extra("sending traces", "otel")))
        return ()
    service = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "reflexion"})
    provider = TracerProvider(resource=service)  # it sends what is left when the process ends
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return (Spans(provider, content=_is_true("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),)


def _is_true(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() == "true"
