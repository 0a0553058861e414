from types import SimpleNamespace

import pytest
from openai.types.chat import ChatCompletionChunk
from support import once


def chunk(text):
    choices = [] if text is None else [{"index": 0, "delta": {"content": text}}]
    return ChatCompletionChunk(id="c", choices=choices, created=0, model="m", object="chat.completion.chunk")


async def slowly(brief):
    yield "Hel"
    yield "lo"


@pytest.mark.parametrize(
    ("actor", "output"),
    [
        (lambda brief: iter(["Hel", "lo"]), "Hello"),
        (slowly, "Hello"),
        (lambda brief: iter([b"caf\xc3", b"\xa9"]), "café"),
        (lambda brief: map(chunk, ["Hel", "lo", None]), "Hello"),
        (lambda brief: iter([SimpleNamespace(content="Hello")]), "Hello"),
        (lambda brief: iter([1, 2]), [1, 2]),
    ],
)
def test_an_agent_that_returns_a_stream_gives_its_text(actor, output):
    assert once(actor).output == output


def test_a_stream_without_end_fails_the_attempt():
    assert "past the limit" in once(lambda brief: iter(lambda: "x" * 1000, None)).best.verdict.feedback
