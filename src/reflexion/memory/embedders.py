"""Embedders. Any function from a list of texts to a list of vectors is one.

It may have a `name`, by which a store knows whose vectors it holds, and a `threshold`: the cosine from which two texts
count as related. Without one, its cosines are measured and put on MiniLM's scale. With a method `reads(text)`, it is
trusted only for the texts that it can read.
"""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.errors import InputError, ModelError, describe, missing_extra
from reflexion.core.text import shorten
from reflexion.core.threads import PerLoop, wait_for
from reflexion.models.prices import cost_of
from reflexion.models.providers import make_provider
from reflexion.parsing.terms import is_english_prose

if TYPE_CHECKING:
    from pydantic_ai.embeddings import EmbeddingResult

__all__ = ["Embedder", "Hosted", "MiniLM"]

Embedder: TypeAlias = Callable[[list[str]], ArrayLike]
_KNOWN_IN_PROSE = 0.4  # of a text's letters
_KNOWN_OTHERWISE = 0.8
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_AT_ONCE = 32  # Google takes 100 texts in a request, and OpenAI 300,000 tokens, at up to 8,192 a text
_LENGTHS = (4000, 2000, 1000, 500, 250)  # characters of a text: the first that the model takes


@dataclass(frozen=True)
class MiniLM:
    """all-MiniLM-L6-v2, in this process. It is downloaded (90 MB) when the first lesson is stored."""

    name = "minilm"

    def __post_init__(self) -> None:
        if not _has_semantic():
            raise missing_extra("the MiniLM embedder", "semantic")

    def __call__(self, texts: Sequence[str]) -> ArrayLike:
        return np.array([_minilm_vector(text[:2000]) for text in texts])  # on a CPU, a batch is no quicker

    def reads(self, text: str) -> bool:
        """It knows only English, and takes any two texts of another language for alike.

        Its vocabulary has most English words whole, and must spell out the words of other languages.
        """
        tokenizer, _ = _load_minilm()
        words = re.findall(r"[^\W\d_]{3,}|[^\x00-\u024f\W]+", text[:2000])[:60]
        known = [word for word in words if word.isascii() and len(tokenizer.encode(word, padding=None).ids) == 3]
        if is_english_prose(text):
            share = _KNOWN_IN_PROSE
        else:
            share = _KNOWN_OTHERWISE
        return sum(map(len, known)) >= share * sum(map(len, words))


@dataclass(frozen=True)
class Hosted:
    """`provider:name` through pydantic-ai or, with `base_url`, a model on an OpenAI-compatible server.

    `threshold` is the cosine from which texts count as related; by default it is found by measuring. `timeout` is in
    seconds for each request, with its retries.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    threshold: float | None = None
    timeout: float = 60

    def __post_init__(self) -> None:
        vars(self)["_models"] = PerLoop(self._new_model)

    def _new_model(self) -> object:
        from pydantic_ai import UserError
        from pydantic_ai.embeddings import infer_embedding_model
        from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel

        from reflexion.models.servers import server_provider

        try:
            if self.base_url:
                return OpenAIEmbeddingModel(self.name, provider=server_provider(self.base_url, None))
            return infer_embedding_model(self.name, provider_factory=make_provider)
        except (UserError, ImportError, ValueError) as error:
            raise InputError(f'the embedder "{self.name}" cannot be used: {shorten(str(error), 200)}') from error

    def __call__(self, texts: Sequence[str]) -> ArrayLike:
        rows = [row for at in range(0, len(texts), _AT_ONCE) for row in self._embed(texts[at : at + _AT_ONCE])]
        with suppress(TypeError, ValueError):
            matrix = np.array(rows, dtype=np.float32)
            if matrix.ndim == 2 and len(matrix) == len(texts) and matrix.size and np.isfinite(matrix).all():
                return matrix
        raise ModelError(f"the embedder {self.name} did not give one vector of numbers for each text")

    def _embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        try:
            answer = wait_for(asyncio.wait_for(self._request(texts), self.timeout))
        except TimeoutError as error:
            raise ModelError(f"the embedder {self.name} did not answer within {self.timeout:g} s") from error
        except Exception as error:
            raise ModelError(f"the embedder {self.name} failed ({shorten(describe(error), 200)})") from error
        cost = cost_of(answer.usage, answer.model_name, provider=answer.provider_name, url=self.base_url or "")
        ambient.book(Usage(answer.usage.input_tokens, cost=cost))
        if cost is None:
            ambient.refuse_money_cap(f"the embedder {self.name} has none listed; use another")
        return answer.embeddings

    async def _request(self, texts: Sequence[str], lengths: Sequence[int] = _LENGTHS) -> "EmbeddingResult":
        from reflexion.models.refusals import says_too_long

        inputs = [text[: lengths[0]] or " " for text in texts]  # OpenAI refuses an empty one
        try:
            answer: EmbeddingResult = await vars(self)["_models"].here().embed(inputs, input_type="document")
        except Exception as error:
            if len(lengths) == 1 or not says_too_long(error):
                raise
            return await self._request(texts, lengths[1:])
        return answer


def resolve(embedder: str | Embedder | None) -> Embedder | None:
    if not isinstance(embedder, str):
        return embedder
    if embedder == "none" or (embedder == "auto" and not _has_semantic()):
        return None
    if embedder in ("auto", "minilm"):
        return MiniLM()
    return Hosted(embedder)


def name_of(embedder: Embedder) -> str:
    return str(getattr(embedder, "name", None) or getattr(embedder, "__qualname__", type(embedder).__qualname__))


def _has_semantic() -> bool:
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


@lru_cache(maxsize=32)  # a task is looked up among the lessons, and then among the examples
def _minilm_vector(text: str) -> Any:
    tokenizer, session = _load_minilm()
    ids = np.array([tokenizer.encode(text, padding=None).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return session.run(None, inputs)[0][0].mean(axis=0)


@cache
def _load_minilm() -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    def fetch(name: str) -> str:
        cached = try_to_load_from_cache(_REPOSITORY, name)
        if isinstance(cached, str):
            return cached
        return hf_hub_download(_REPOSITORY, name)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # idle threads spin, and would slow the embedded model down
    try:
        tokenizer = Tokenizer.from_file(fetch("tokenizer.json")).compile()
        return tokenizer, onnxruntime.InferenceSession(fetch("onnx/model.onnx"), options, ["CPUExecutionProvider"])
    except Exception as error:  # the hub's client, the network and the runtime each have errors of their own
        cause = shorten(describe(error), 200)
        raise ModelError(
            f'{_REPOSITORY} could not be loaded ({cause}); check the network, or use embedder "none"'
        ) from error
