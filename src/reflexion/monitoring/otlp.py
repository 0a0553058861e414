"""Exporting the commands' traces, if OpenTelemetry's environment variables ask for it."""

from __future__ import annotations

import os
import sys
from functools import cache
from typing import TYPE_CHECKING

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError, missing_extra
from reflexion.monitoring.spans import Spans

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SpanExporter

# For each protocol, the name under which its exporter is registered, and the package that has it.
_PROTOCOLS = {
    "http/protobuf": ("otlp_proto_http", "opentelemetry-exporter-otlp-proto-http"),
    "grpc": ("otlp_proto_grpc", "opentelemetry-exporter-otlp-proto-grpc"),
}


@cache
def sinks() -> tuple[Spans, ...]:
    """Return the sink that exports traces, or no sinks if the environment asks for none that can be made."""
    names = _exporter_names()
    if not names:
        return ()
    try:
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        warn(str(missing_extra("sending traces", "otel")))
        return ()
    provider = None
    for name in names:
        try:
            processor = BatchSpanProcessor(_exporter(name))
            provider = provider or _provider()
            provider.add_span_processor(processor)
        except Exception as error:  # each exporter has errors of its own for a bad setting
            warn(f"no traces are sent by {name}: {error}")
    if provider is None:
        return ()
    return (Spans(provider, content=_value("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") == "true"),)


def _exporter_names() -> list[str]:
    """Return the exporters that are asked for. An endpoint alone asks for OTLP."""
    names = _value("OTEL_TRACES_EXPORTER").replace(",", " ").split()
    if "none" in names or _value("OTEL_SDK_DISABLED") == "true":
        return []
    if not names and _otlp_value("ENDPOINT"):
        return ["otlp"]
    return list(dict.fromkeys(names))


def _provider() -> TracerProvider:
    """Return a provider, which reads the sampler's variables itself and sends what is left when the process ends."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider

    service = OTELResourceDetector().detect().attributes.get("service.name") or "reflexion"
    return TracerProvider(resource=Resource.create({"service.name": service}))


def _exporter(name: str) -> SpanExporter:
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter

    if name == "console":
        return ConsoleSpanExporter(out=sys.stderr)  # stdout carries a command's output, and the protocol of `mcp`
    if name != "otlp":
        return _installed(name, "no such exporter is installed; install it, or set OTEL_TRACES_EXPORTER=otlp")
    protocol = _otlp_value("PROTOCOL") or "http/protobuf"
    if protocol not in _PROTOCOLS:
        raise InputError(f'the protocol must be {" or ".join(_PROTOCOLS)}, not "{protocol}"')
    registered, package = _PROTOCOLS[protocol]
    return _installed(registered, f"the protocol {protocol} needs another package; run: pip install {package}")


def _installed(name: str, if_missing: str) -> SpanExporter:
    """Make the exporter that a package has registered as `name`."""
    from importlib.metadata import entry_points

    try:
        kind = entry_points(group="opentelemetry_traces_exporter")[name].load()
    except (KeyError, ImportError):
        raise InputError(if_missing) from None
    exporter: SpanExporter = kind()
    return exporter


def _otlp_value(setting: str) -> str:
    """Return an OTLP setting. The one for traces wins over the one for all signals."""
    return _value(f"OTEL_EXPORTER_OTLP_TRACES_{setting}") or _value(f"OTEL_EXPORTER_OTLP_{setting}")


def _value(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
