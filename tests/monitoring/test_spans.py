import json

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from support import Loopback, Response, is_good, once, refusal

from reflexion import ModelError, Reflexion, Step, actors, models, record, reflectors
from reflexion.monitoring import Spans


def traced(server, **options):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    server.script, prompt = ["zebra", "good"], actors.Prompt(models.Hosted("m", base_url=server.url))

    async def actor(brief):
        record(Step("action", 'search(query="zebra")', "search"))
        return await prompt(brief)

    Reflexion(actor, is_good, reflectors.Feedback(), sinks=[Spans(provider, **options)]).run_sync(
        "zebra ada@example.com"
    )
    return exporter.get_finished_spans()


def test_a_run_is_one_trace_without_content(server):
    spans = traced(server)
    names = {span.context.span_id: span.name for span in spans}
    tree = [(span.name, span.parent and names[span.parent.span_id]) for span in spans]
    attempt = [("execute_tool search", "attempt"), ("chat m", "attempt"), ("attempt", "invoke_agent reflexion")]
    assert tree == [*attempt, *attempt, ("invoke_agent reflexion", None)]
    assert (spans[1].attributes["gen_ai.usage.input_tokens"], spans[1].kind.name) == (20, "CLIENT")
    assert [span.events[0].attributes["gen_ai.evaluation.score.label"] for span in spans[2::3]] == ["fail", "pass"]
    assert not any("zebra" in span.to_json() for span in spans)


def test_content_is_redacted_and_every_name_is_one_of_the_conventions(server):
    spans = traced(server, content=True)
    assert json.loads(spans[1].attributes["gen_ai.input.messages"])[0]["parts"][0]["content"] == "zebra [email]"
    used = {name for span in spans for part in (span, *span.events) for name in part.attributes}
    assert {name for name in used if not name.startswith("reflexion.")} <= {*map(str, vars(gen_ai_attributes).values())}


def test_an_error_marks_the_span_without_its_text():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with pytest.raises(KeyError):
        Reflexion(lambda brief: {}["zebra"], is_good, str, sinks=[Spans(provider)]).run_sync("t")
    span = exporter.get_finished_spans()[-1]
    assert (span.status.is_ok, "zebra" in span.to_json()) == (False, False)


def test_the_command_sends_its_trace_to_the_collector_that_the_environment_names(cli, server):
    class Collector(Loopback):
        def respond(self, handler):
            sent.MergeFromString(handler.rfile.read(int(handler.headers["Content-Length"])))
            return Response(body=b"")

    sent = ExportTraceServiceRequest()
    with Collector() as collector:
        cli(
            "run",
            "zebra",
            *server.options,
            "--expect",
            "ok",
            "--no-memory",
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.address,
        )
    assert ("invoke_agent reflexion" in str(sent), "zebra" in str(sent)) == (True, False)


def recording():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return Spans(provider), exporter


@pytest.mark.parametrize("name", ["qwen3:8b", "mistral:7b", "llama3.2:latest", "hf.co/org/model:Q4_K_M", "org/model"])
def test_a_model_on_a_server_keeps_its_whole_name(server, name):
    sink, exporter = recording()
    once(actors.Prompt(models.Hosted(name, base_url=server.url)), sinks=[sink])
    chat = exporter.get_finished_spans()[0]
    assert (chat.name, chat.attributes["gen_ai.request.model"]) == (f"chat {name}", name)
    assert chat.attributes["gen_ai.provider.name"] == "unknown"


@pytest.mark.parametrize(
    ("name", "provider", "model"),
    [
        ("ollama:qwen3:8b", "ollama", "qwen3:8b"),
        ("mistral:mistral-small-latest", "mistral_ai", "mistral-small-latest"),
        ("bedrock:amazon.nova-lite-v1:0", "aws.bedrock", "amazon.nova-lite-v1:0"),
        ("local", "llama.cpp", "local"),
    ],
)
def test_a_provider_is_told_from_its_model(name, provider, model):
    class Named:
        async def complete(self, *_, **__):
            raise ModelError("down")

    Named.name = name
    sink, exporter = recording()
    with pytest.raises(ModelError):
        once(actors.Prompt(Named()), sinks=[sink])
    about = exporter.get_finished_spans()[0].attributes
    assert (about["gen_ai.provider.name"], about["gen_ai.request.model"]) == (provider, model)


def test_a_failed_call_has_a_span_and_the_run_has_the_errors_type(server):
    sink, exporter = recording()
    server.script = [refusal(400, "zebra")]
    with pytest.raises(ModelError) as raised:
        once(actors.Prompt(models.Hosted("m", base_url=server.url)), sinks=[sink])
    chat, attempt, run = exporter.get_finished_spans()
    assert (chat.name, chat.parent.span_id) == ("chat m", attempt.context.span_id)
    for span in (chat, run):
        assert (span.status.is_ok, span.attributes["error.type"]) == (False, raised.type.__name__)
        assert "zebra" not in span.to_json()


def test_spans_have_the_times_of_their_events_however_late_those_are_heard(server):
    heard = []
    once(actors.Prompt(models.Hosted("m", base_url=server.url)), sinks=[heard.append])
    sink, exporter = recording()
    for event in heard:
        sink(event)
    chat, attempt, run = exporter.get_finished_spans()
    assert (run.start_time, run.end_time) == (int(heard[0].at * 1e9), int(heard[-1].at * 1e9))
    assert run.start_time <= attempt.start_time <= chat.start_time < chat.end_time <= attempt.end_time <= run.end_time
    assert attempt.events[0].timestamp == attempt.end_time
