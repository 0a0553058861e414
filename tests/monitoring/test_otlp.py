import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk import trace
from support import Loopback, Response, free_port, once

from reflexion.monitoring import otlp


class Collector(Loopback):
    def __init__(self):
        self.sent = ExportTraceServiceRequest()

    def respond(self, handler):
        self.sent.MergeFromString(handler.rfile.read(int(handler.headers["Content-Length"])))
        return Response(body=b"")


@pytest.fixture
def export(monkeypatch):
    """A function that traces a run under some variables, and returns what an HTTP collector was sent."""
    providers = []

    class Provider(trace.TracerProvider):
        def __init__(self, **options):
            super().__init__(shutdown_on_exit=False, **options)
            providers.append(self)

    def run(**variables):
        with Collector() as collector:
            for name, value in ({"EXPORTER_OTLP_ENDPOINT": collector.address} | variables).items():
                monkeypatch.setenv(f"OTEL_{name}", value)
            otlp.sinks.cache_clear()
            once(lambda brief: "done", sinks=otlp.sinks())
            for provider in providers:
                provider.shutdown()  # as at the end of a process
        return collector.sent.resource_spans

    for name in os.environ:
        if name.startswith("OTEL_"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(trace, "TracerProvider", Provider)
    yield run
    otlp.sinks.cache_clear()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"RESOURCE_ATTRIBUTES": "team=a%20b"}, {"service.name": "reflexion", "team": "a b"}),
        ({"RESOURCE_ATTRIBUTES": "service.name=Billing"}, {"service.name": "Billing"}),
        ({"RESOURCE_ATTRIBUTES": "service.name=billing", "SERVICE_NAME": "shop"}, {"service.name": "shop"}),
    ],
)
def test_the_environment_describes_the_service(export, variables, expected):
    found = {one.key: one.value.string_value for one in export(**variables)[0].resource.attributes}
    assert found.items() >= expected.items()


@pytest.mark.parametrize(
    ("variables", "is_sent"),
    [
        ({"TRACES_EXPORTER": " None "}, False),
        ({"TRACES_EXPORTER": "console,otlp"}, True),
        ({"SDK_DISABLED": "true"}, False),
        ({"TRACES_SAMPLER": "always_off"}, False),
        ({"TRACES_SAMPLER": "parentbased_traceidratio", "TRACES_SAMPLER_ARG": "0"}, False),
        ({"TRACES_SAMPLER": "parentbased_traceidratio", "TRACES_SAMPLER_ARG": "1"}, True),
        ({"EXPORTER_OTLP_PROTOCOL": "grpc", "EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf"}, True),
    ],
)
def test_the_environment_decides_what_is_sent(export, caplog, variables, is_sent):
    assert (bool(export(**variables)), caplog.messages) == (is_sent, [])


def test_the_console_exporter_leaves_the_commands_output_alone(export, capsys):
    assert not export(TRACES_EXPORTER="console")
    printed = capsys.readouterr()
    assert (printed.out, "invoke_agent reflexion" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"EXPORTER_OTLP_PROTOCOL": "grpc"}, "pip install opentelemetry-exporter-otlp-proto-grpc"),
        ({"EXPORTER_OTLP_TRACES_PROTOCOL": "http/json"}, 'http/protobuf or grpc, not "http/json"'),
        ({"TRACES_EXPORTER": "zipkin"}, "zipkin: no such exporter is installed"),
    ],
)
def test_nothing_is_sent_in_another_way_than_was_asked_for(export, caplog, monkeypatch, variables, advice):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.grpc.trace_exporter", None)
    assert not export(**variables)
    (warning,) = caplog.messages
    assert advice in warning


def test_grpc_is_spoken_where_its_exporter_is_installed(export):
    pytest.importorskip("opentelemetry.exporter.otlp.proto.grpc")
    import grpc
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

    class Receiver(service.TraceServiceServicer):
        def Export(self, request, context):
            received.append(request)
            return ExportTraceServiceResponse()

    received, address = [], f"127.0.0.1:{free_port()}"
    with ThreadPoolExecutor(1) as threads:
        collector = grpc.server(threads)
        service.add_TraceServiceServicer_to_server(Receiver(), collector)
        collector.add_insecure_port(address)
        collector.start()
        try:
            export(EXPORTER_OTLP_PROTOCOL="grpc", EXPORTER_OTLP_ENDPOINT=f"http://{address}")
        finally:
            collector.stop(None).wait()
    assert "invoke_agent reflexion" in str(received)
