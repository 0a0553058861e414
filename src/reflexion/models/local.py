"""A model that runs in this process, on llama.cpp."""

from __future__ import annotations

import atexit
import os
import platform
import re
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from reflexion.core.budget import Usage
from reflexion.core.errors import ModelError, missing_extra, require_count
from reflexion.core.threads import call
from reflexion.core.values import Task
from reflexion.models import weights
from reflexion.models.protocol import Reply, Request, TooLong

_REPLY_TOKENS = 1024
_TEMPERATURE = 0.5
# llama.cpp reads a chat template's marks as real ones wherever they stand, so a task's text could open a turn.
_MARK = re.compile(r"<[|\uff5c][^\s<>]{1,64}>|<\w{1,32}\|>|<(?:start|end)_of_turn>|</s>|\[/?(?:INST|SYSTEM_PROMPT)\]")
_JOINER = "\u200d"  # unseen, and enough to make a mark plain text
_loading = threading.Lock()


@dataclass(frozen=True)
class Local:
    """A GGUF file, or a Hugging Face repository that is downloaded once. The default is Granite 3.3 2B Instruct.

    Equal `Local`s share one loaded model, which answers one request at a time and reuses the prompts' common start.
    `context` is in tokens; `threads` defaults to the cores that this process may use.
    """

    source: str | os.PathLike[str] = ""
    _: KW_ONLY
    context: int = 8192
    threads: int | None = None
    takes: ClassVar[frozenset[str]] = frozenset({"schema", "examples"})

    def __post_init__(self) -> None:
        require_count("context", self.context, least=256)
        weights.check_source(self._source)
        if not find_spec("xllamacpp"):
            raise missing_extra("the local model", "local")

    @property
    def name(self) -> str:
        return f"local:{Path(self._source).name if weights.is_file(self._source) else self._source}"

    def prepare(self, task: Task) -> None:
        self._engine()

    def cost(self, usage: Usage) -> float:
        return 0.0

    async def complete(self, request: Request) -> Reply:
        abandoned = threading.Event()
        try:
            return await call(lambda: self._engine().generate(request, abandoned))
        finally:
            abandoned.set()

    def stream(
        self,
        messages: Sequence[tuple[str, str]],
        settings: Mapping[str, Any],
        take: Callable[[dict[str, Any]], None],
        abandoned: threading.Event,
    ) -> None:
        """Answer `messages`, each a role and a text, and give `take` each chunk in OpenAI's form. This blocks."""
        body = {"max_tokens": _REPLY_TOKENS, "temperature": _TEMPERATURE}
        body |= {name: value for name, value in settings.items() if value is not None}

        def take_or_stop(chunk: dict[str, Any]) -> bool:
            take(chunk)
            return abandoned.is_set()

        options = {"stream_options": {"include_usage": True}}
        error = self._engine().chat(messages, body | options, take_or_stop, abandoned)
        if error:
            take({"error": {"message": error}})

    @property
    def _source(self) -> str:
        return os.fspath(self.source) or weights.DEFAULT

    def _engine(self) -> _Engine:
        with _loading:
            return _load(weights.fetch(self._source), self.context, self.threads or _cores())


class _Engine:
    def __init__(self, path: Path, context: int, threads: int) -> None:
        _require_avx2()
        import xllamacpp

        params = xllamacpp.CommonParams()
        params.model.path = str(path)
        params.n_ctx = context
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
        params.n_batch = 128  # between batches, a request that was abandoned can be stopped
        params.cache_ram_mib = 1024  # keeps the actor's prefix while the critic speaks
        _hasten(params)
        # The library also listens on a loopback port; a key that nobody knows keeps other programs out.
        params.api_keys = [secrets.token_hex(16)]
        params.ui = params.warmup = False
        params.verbosity = -1
        self._turn = threading.Lock()
        atexit.register(self._stop)
        try:
            with self._turn:
                self._server: Any = xllamacpp.Server(params)
        except RuntimeError as error:
            raise ModelError(
                f"llama.cpp cannot load {path}: it is damaged, of an unknown kind, or too large for the free memory;"
                " delete it and fetch it again"
            ) from error
        self._context = context

    def _stop(self) -> None:
        """Leaving the interpreter while llama.cpp works crashes it, and it may work on after a request was abandoned.

        So wait for the request to return, and drop the server, which then joins its threads.
        """
        if self._turn.acquire(timeout=60):
            self._server = None

    def generate(self, request: Request, abandoned: threading.Event) -> Reply:
        max_tokens = request.max_tokens or _REPLY_TOKENS
        stream = _Stream(request, self._context - min(max_tokens, self._context // 4), abandoned)
        messages = []
        if request.system:
            messages = [("system", request.system)]
        for example in request.examples:
            messages += [("user", example.prompt), ("assistant", example.answer)]
        messages.append(("user", request.prompt))
        for turn in request.turns:
            messages += [("assistant", turn.reply.text), ("user", turn.results[0])]
        body: dict[str, Any] = {
            "max_tokens": max_tokens,
            "temperature": _TEMPERATURE if request.temperature is None else request.temperature,
            "seed": -1 if request.seed is None else request.seed,
            "return_progress": True,
            "timings_per_token": True,
        }
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
        stream.error = self.chat(messages, body, stream.take, abandoned) or stream.error
        if request.schema and stream.error:  # llama.cpp cannot make a grammar of every schema
            return self.generate(replace(request, schema=None), abandoned)
        return stream.reply()

    def chat(
        self,
        messages: Sequence[tuple[str, str]],
        settings: Mapping[str, Any],
        take: Callable[[dict[str, Any]], bool],
        abandoned: threading.Event,
    ) -> str | None:
        """Stream a reply to `take`, until that returns True. Return what llama.cpp finds wrong before it starts."""
        plain = [{"role": role, "content": _as_plain_text(text)} for role, text in messages]
        with self._turn:
            try:
                if not abandoned.is_set():
                    self._server.handle_chat_completions({**settings, "messages": plain, "stream": True}, take)
            except (ValueError, RuntimeError) as error:
                return str(error)
        return None


class _Stream:
    """Collects the chunks of one reply, and says when to stop."""

    def __init__(self, request: Request, room: int, abandoned: threading.Event) -> None:
        self._enough = request.enough
        self._room = room
        self._abandoned = abandoned
        self._text = ""
        self._cut_off = False
        self._read = self._cached = self._written = 0
        self._raised: Exception | None = None
        self.error: str | None = None

    def take(self, chunk: dict[str, Any]) -> bool:
        error = chunk.get("error")
        if error:  # the library returns these, and does not raise them
            self._read = error.get("n_prompt_tokens", 0)
            self.error = error.get("message", "unknown error")
            if "n_ctx" in error:  # the model may have been trained on less than was asked for
                self._room = min(self._room, error["n_ctx"] * 3 // 4)
            return True
        progress = chunk.get("prompt_progress")
        if progress:
            self._read = progress["total"]
            self._cached = progress["cache"]
        self._written = chunk.get("timings", {}).get("predicted_n", self._written)
        for choice in chunk.get("choices", ()):
            self._text += choice["delta"].get("content") or ""
            self._cut_off |= choice["finish_reason"] == "length"
        try:
            enough = bool(self._enough and self._enough(self._text))
        except Exception as error:  # the library would swallow it, and the reply would seem to be whole
            self._raised = error
            enough = True
        return enough or self._abandoned.is_set() or self._read > self._room

    def reply(self) -> Reply:
        if self._raised:
            raise self._raised
        if self._read > self._room:
            raise TooLong(f"the local model has room for {self._room:,} prompt tokens", self._room / self._read)
        if self.error:
            raise ModelError(f"the local model failed: {self.error}")
        text = re.sub(rf"(?<=[<\[]){_JOINER}", "", self._text)  # of a mark that it copied
        return Reply(text, Usage(self._read, self._written, self._cached, cost=0.0), cut_off=self._cut_off)


_load = cache(_Engine)


def _as_plain_text(text: str) -> str:
    return _MARK.sub(lambda mark: mark[0][0] + _JOINER + mark[0][1:], text)


def _hasten(params: Any) -> None:
    """Settings that change how fast a reply is written, and not how it is sampled."""
    from xllamacpp import get_device_info, xllamacpp

    if all(device["name"] == "CPU" for device in get_device_info()):
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    # A revision mostly copies its prompt, so what followed the last six tokens there is tried in one step.
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 6
    params.speculative.ngram_simple.size_m = 7


def _cores() -> int:
    """Physical cores that this process may use. More threads than that make llama.cpp far slower."""
    if not hasattr(os, "sched_getaffinity"):
        return max((os.cpu_count() or 2) // 2, 1)
    cpus = os.sched_getaffinity(0)
    cores = len({_read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in cpus})
    quota, _, period = _read("/sys/fs/cgroup/cpu.max").partition(" ")
    if quota.isdigit():
        return min(cores, max(int(quota) // int(period), 1))
    return cores


def _require_avx2() -> None:
    flags = _read("/proc/cpuinfo")
    if platform.machine() == "x86_64" and flags and " avx2" not in flags:
        raise ModelError("the local model needs a processor with AVX2; use a server with --base-url instead")


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
