"""The one way in which built-in parts call a model: within the budget and the context, and on the record."""

import time
import zlib
from dataclasses import replace

from reflexion.core import ambient, pool
from reflexion.core.errors import InputError, ModelError, ReflexionError
from reflexion.core.events import Call
from reflexion.core.limits import REPLY_CHARACTERS
from reflexion.core.templates import Draft
from reflexion.core.text import clip, encodable
from reflexion.models.protocol import Model, Reply, Request, TooLong, Turn, Unsupported, takes
from reflexion.parsing.replies import without_thinking

_CUTS = 8
_SHORTEST_PROMPT = 200


class Overlong(Reply):
    """Stands in for a reply past the limit. It is empty and cut off, which every role knows how to meet."""


async def ask(model: Model, draft: Draft, settings: Request) -> Reply:
    """Send `draft` with the other fields of `settings`, and return the reply without its thinking."""
    await pool.current().calls.wait()
    ambient.check_budget()
    for feature in ("images", "tools"):
        if getattr(settings, feature) and not takes(model, feature):
            raise Unsupported(model.name, feature)
    request = replace(settings, prompt=encodable(draft.render()), system=encodable(settings.system))
    if settings.seed is not None:  # a retry must be another sample, not a replay
        request = replace(request, seed=zlib.crc32(f"{settings.seed}/{ambient.spent().calls}".encode()) >> 1)
    started = time.monotonic()
    try:
        request, reply = await _fit(model, draft, request)
    except ReflexionError as error:
        ambient.report_failed_call(model.name, time.monotonic() - started, error)
        raise
    is_all_thinking = reply.is_all_thinking
    if len(str(reply)) > REPLY_CHARACTERS:
        ambient.warn(f"a reply of {model.name} was over the limit of {REPLY_CHARACTERS:,} characters, and was dropped")
        reply = Overlong("", reply.usage, cut_off=True)
    reply = replace(reply, text=encodable(without_thinking(reply.text)))
    # The earlier turns are on the record already.
    if request.turns:
        said = ("", "\n\n".join(request.turns[-1].results))
    else:
        said = (request.system, request.prompt)
    ambient.book(reply.usage, Call(model.name, *said, str(reply), time.monotonic() - started, reply.cut_off))
    if reply.usage.cost is None:
        ambient.refuse_money_cap(f"{model.name} reported none; give it one")
    if is_all_thinking:  # another attempt would be paid for, and end the same way
        raise ModelError(
            f"thinking used all {reply.usage.output_tokens:,} tokens that {model.name} may write, and left no answer;"
            " raise --max-tokens, or lower --reasoning-effort"
        )
    return reply


async def _fit(model: Model, draft: Draft, request: Request) -> tuple[Request, Reply]:
    whole = _size(request)
    for _ in range(_CUTS):
        try:
            reply = await model.complete(request)
        except TooLong as error:
            limit = int(_size(request) * min(error.fits, 1) * 0.95)
            if limit < _SHORTEST_PROMPT:
                raise InputError(f"{error}, even when cut; shorten the instructions or raise the context") from error
            request = _cut(request, draft, limit)
        else:
            kept = _size(request)
            if kept < whole:
                if request.turns:
                    how = "lost its oldest turns"
                else:
                    how = f"was cut from {whole:,} to {kept:,} characters"
                ambient.warn(f"a prompt was too long for {model.name}, and {how}")
            return request, reply
    raise ModelError(f"{model.name} still finds the prompt too long at {_size(request):,} characters; shorten it")


def _cut(request: Request, draft: Draft, limit: int) -> Request:
    """Drop the oldest examples and turns. Then the last turn's results and the prompt share the room that is left."""
    while request.examples and _size(request) > limit:
        request = replace(request, examples=request.examples[1:])
    while len(request.turns) > 1 and _size(request) > limit:
        request = replace(request, turns=request.turns[1:])
    if request.turns and _size(request) > limit:
        (last,) = request.turns
        share = max(limit - len(request.prompt), limit // 2) // len(last.results)
        request = replace(request, turns=(Turn(last.reply, tuple(clip(result, share) for result in last.results)),))
    room = max(limit - (_size(request) - len(request.prompt)), _SHORTEST_PROMPT)
    return replace(request, prompt=encodable(replace(draft, limit=room).render()))


def _size(request: Request) -> int:
    return len(replace(request, system="").text)
