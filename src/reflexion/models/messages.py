"""Our requests and replies in pydantic-ai's terms."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pydantic_ai as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from reflexion.core.images import Image
from reflexion.models.protocol import Reply, Request, ToolCall

_MOST_TOKENS_OF_NOTHING = 15  # that an empty reply may be billed for


def without_system_role(request: Request) -> Request:
    """Move the system message to the start of the first user message, for a model that has no such role."""
    if not request.system:
        return request
    start = f"{request.system}\n\n"
    if request.examples:
        first, *others = request.examples
        return replace(request, system="", examples=(replace(first, prompt=start + first.prompt), *others))
    return replace(request, system="", prompt=start + request.prompt)


def user_content(text: str, images: Sequence[Image]) -> str | list[ai.UserContent]:
    pictures = [ai.BinaryContent(image.data, media_type=image.media_type) for image in images]
    if pictures:
        return [*pictures, text]
    return text


def conversation(request: Request) -> Iterator[ai.ModelMessage]:
    system = request.system or None
    for example in request.examples:
        yield ai.ModelRequest([ai.UserPromptPart(example.prompt)], instructions=system)
        yield ai.ModelResponse([ai.TextPart(example.answer)])
    yield ai.ModelRequest([ai.UserPromptPart(user_content(request.prompt, request.images))], instructions=system)
    for turn in request.turns:
        reply = turn.reply
        yield reply.raw if reply.calls and reply.raw else _response(reply)
        returns: list[ai.ModelRequestPart] = [
            ai.ToolReturnPart(call.name, text, call.id) for call, text in zip(reply.calls, turn.results, strict=False)
        ]
        yield ai.ModelRequest(returns or [ai.UserPromptPart(turn.results[0])], instructions=system)


def _response(reply: Reply) -> ai.ModelResponse:
    """Rebuild a response that had no calls, or that came from the cache, which does not keep the provider's own."""
    calls = [ai.ToolCallPart(call.name, call.arguments, call.id) for call in reply.calls]
    if calls and not reply.text:
        return ai.ModelResponse(calls)
    return ai.ModelResponse([ai.TextPart(reply.text or "(no reply)"), *calls])


def parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ai.ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters))
        for tool in request.tools
    ]
    if request.schema:
        wanted = OutputObjectDefinition(copy.deepcopy(dict(request.schema)), name="answer")
        return ModelRequestParameters(function_tools=tools, output_mode="native", output_object=wanted)
    return ModelRequestParameters(function_tools=tools)


def text_of(response: ai.ModelResponse) -> str:
    return "".join(part.content for part in response.parts if part.part_kind == "text")


def has_thought(response: ai.ModelResponse) -> bool:
    """Whether the model thought, by the response's parts or by its count of tokens."""
    if response.usage.output_reasoning_tokens or any(part.part_kind == "thinking" for part in response.parts):
        return True
    has_hidden_output = response.usage.output_tokens > _MOST_TOKENS_OF_NOTHING and not text_of(response)
    return has_hidden_output and not response.tool_calls


def calls_of(response: ai.ModelResponse) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            part.tool_name, part.args if isinstance(part.args, str) else part.args_as_json_str(), part.tool_call_id
        )
        for part in response.tool_calls
    )
