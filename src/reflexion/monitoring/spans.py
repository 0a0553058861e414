"""Runs as OpenTelemetry traces, in the GenAI conventions."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from reflexion.core import events
from reflexion.core.text import clip, encodable
from reflexion.models.names import is_bare
from reflexion.redact import Redactor

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

_LONGEST = 16_000  # characters of content in one attribute
_PROVIDERS = {"bedrock": "aws.bedrock", "azure": "azure.ai.openai", "mistral": "mistral_ai", "xai": "x_ai"}
_PROVIDERS |= {"google": "gcp.gemini", "google-cloud": "gcp.vertex_ai", "local": "llama.cpp"}
_PROVIDERS |= {"openai-chat": "openai", "openai-responses": "openai", "azure-responses": "azure.ai.openai"}


@dataclass
class _Open:
    run: Span
    attempt: Span | None = None


class Spans:
    """A sink that traces runs: a span for the run, each attempt, each model call and each tool call.

    `provider` is by default the global one. Only with `content` do spans hold any text, and then redacted.
    """

    def __init__(
        self, provider: TracerProvider | None = None, *, content: bool = False, redact: Redactor | None = None
    ) -> None:
        from opentelemetry import trace

        self._trace = trace
        self._tracer = trace.get_tracer("reflexion", tracer_provider=provider)
        self._content = content
        self._redact = redact or Redactor()
        self._open: dict[str | None, _Open] = {}

    def __call__(self, event: events.Event) -> None:
        about: dict[str, Any]
        at = _nanoseconds(event.at)  # a sink may hear of an event some time after it
        if isinstance(event, events.Started):
            about = {"gen_ai.agent.name": "reflexion", "gen_ai.conversation.id": event.run_id}
            about |= self._said({"gen_ai.input.messages": ("user", event.task.prompt)})
            self._open[event.run_id] = _Open(self._start("invoke_agent", "reflexion", event.parent_id, about, at))
            return
        spans = self._open[event.run_id]
        match event:
            case events.Briefed(brief):
                self._end_attempt(spans, at)
                about = {"reflexion.attempt": brief.attempt, "reflexion.lessons": [one.id for one in brief.lessons]}
                parent = self._within(event.run_id)
                spans.attempt = self._tracer.start_span("attempt", parent, attributes=about, start_time=at)
            case events.Charged(call=call) if call:
                self._chat(event, call)
            case events.CallFailed(role, model, seconds, error_type):
                span = self._start_chat(event, model, seconds, {"reflexion.role": role})
                self._mark_failed(span, error_type)
                span.end(at)
            case events.Stepped(step) if step.kind == "action" and step.name:
                about = {"gen_ai.tool.name": step.name} | self._said({"gen_ai.tool.call.arguments": step.text})
                self._start("execute_tool", step.name, event.run_id, about, at).end(at)
            case events.Judged(verdict):
                about = {"gen_ai.evaluation.name": "check", "gen_ai.evaluation.score.value": verdict.score}
                about["gen_ai.evaluation.score.label"] = "pass" if verdict.passed else "fail"
                about |= self._said({"gen_ai.evaluation.explanation": verdict.feedback})
                (spans.attempt or spans.run).add_event("gen_ai.evaluation.result", about, at)
                self._end_attempt(spans, at)
            case events.Reflected(reflection):
                about = {"reflexion.source": reflection.source} | self._said({"reflexion.text": reflection.text})
                spans.run.add_event("reflexion.reflection", about, at)
            case events.Ended(stop_reason):
                self._end_attempt(self._open.pop(event.run_id), at)
                spans.run.set_attribute("reflexion.stop_reason", stop_reason)
                if stop_reason == "error":
                    self._mark_failed(spans.run, event.error_type or "_OTHER")
                spans.run.end(at)

    def _chat(self, event: events.Charged, call: events.Call) -> None:
        about: dict[str, Any] = {
            "gen_ai.usage.input_tokens": event.usage.input_tokens,
            "gen_ai.usage.output_tokens": event.usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": event.usage.cached_tokens,
            "reflexion.role": event.role,
        }
        about |= self._said(
            {
                "gen_ai.system_instructions": ("system", call.system),
                "gen_ai.input.messages": ("user", call.prompt),
                "gen_ai.output.messages": ("assistant", call.reply),
            }
        )
        self._start_chat(event, call.model, call.seconds, about).end(_nanoseconds(event.at))

    def _start_chat(self, event: events.Event, model: str, seconds: float, about: dict[str, Any]) -> Span:
        provider = "unknown"
        if not is_bare(model):  # in Ollama's qwen3:8b, the part before the colon is no provider
            prefix, _, name = model.partition(":")
            provider = _PROVIDERS.get(prefix, prefix)
            model = name or prefix
        about = {"gen_ai.provider.name": provider, "gen_ai.request.model": model} | about
        started = _nanoseconds(event.at - seconds)
        return self._start("chat", model, event.run_id, about, started, kind=self._trace.SpanKind.CLIENT)

    def _start(
        self, operation: str, name: str, run_id: str | None, about: dict[str, Any], at: int, **options: Any
    ) -> Span:
        about = {"gen_ai.operation.name": operation} | about
        parent = self._within(run_id)
        return self._tracer.start_span(f"{operation} {name}", parent, attributes=about, start_time=at, **options)

    def _mark_failed(self, span: Span, error_type: str) -> None:
        span.set_attribute("error.type", error_type)
        span.set_status(self._trace.StatusCode.ERROR)

    def _within(self, run_id: str | None) -> Any:
        spans = self._open.get(run_id)
        if not spans:
            return None
        return self._trace.set_span_in_context(spans.attempt or spans.run)

    def _end_attempt(self, spans: _Open, at: int) -> None:
        if spans.attempt:
            spans.attempt.end(at)
        spans.attempt = None

    def _said(self, texts: dict[str, Any]) -> dict[str, Any]:
        """Attributes for texts, or for messages given as (role, text)."""
        if not self._content:
            return {}
        return {name: self._spelled(value) for name, value in texts.items()}

    def _spelled(self, value: str | tuple[str, str]) -> str:
        if isinstance(value, str):
            return clip(self._redact(encodable(value)), _LONGEST)
        role = value[0]
        parts = [{"type": "text", "content": self._spelled(value[1])}]
        ending = {}
        if role == "assistant":
            ending = {"finish_reason": "stop"}
        return json.dumps(parts if role == "system" else [{"role": role, "parts": parts, **ending}])


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
