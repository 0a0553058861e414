"""The one way in which built-in parts call a model: within the budget and the context, and on the record."""

import time
import zlib
from dataclasses import replace

from reflexion.core import ambient
from reflexion.core.errors import InputError, ModelError
from reflexion.core.events import Call
from reflexion.core.replies import without_thinking
from reflexion.core.templates import Draft
from reflexion.core.text import encodable
from reflexion.models.protocol import Model, Reply, Request, TooLong

_CUTS = 8
_SHORTEST_PROMPT = 200


async def ask(model: Model, draft: Draft, settings: Request) -> Reply:
    """Send `draft` with the other fields of `settings`, and return the reply without its thinking."""
    ambient.check_budget()
    request = replace(settings, prompt=encodable(draft.render()), system=encodable(settings.system))
    if settings.seed is not None:  # a retry must be another sample, not a replay
        request = replace(request, seed=zlib.crc32(f"{settings.seed}/{ambient.spent().calls}".encode()) >> 1)
    started = time.monotonic()
    request, reply = await _fit(model, draft, request)
    reply = replace(reply, text=encodable(without_thinking(reply.text)))
    ambient.book(reply.usage, Call(model.name, request.system, request.prompt, reply.text, time.monotonic() - started))
    if reply.usage.cost is None:
        ambient.refuse_money_cap(f"{model.name} reported none; give it one")
    return reply


async def _fit(model: Model, draft: Draft, request: Request) -> tuple[Request, Reply]:
    whole = len(request.prompt)
    for _ in range(_CUTS):
        try:
            reply = await model.complete(request)
        except TooLong as error:
            limit = int(len(request.prompt) * min(error.fits, 1) * 0.95)
            if limit < _SHORTEST_PROMPT:
                raise InputError(f"{error}, even when cut; shorten the instructions or raise the context") from error
            request = replace(request, prompt=encodable(replace(draft, limit=limit).render()))
        else:
            if (kept := len(request.prompt)) < whole:
                ambient.warn(
                    f"a prompt was too long for {model.name}, and was cut from {whole:,} to {kept:,} characters"
                )
            return request, reply
    raise ModelError(f"{model.name} still finds the prompt too long at {len(request.prompt):,} characters; shorten it")
