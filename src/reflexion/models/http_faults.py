"""What to do about each way in which a request to a hosted model fails."""

import math
import random
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any

from pydantic_ai import ModelResponse
from pydantic_ai import exceptions as faults

from reflexion.core.errors import ModelError
from reflexion.core.text import plural, shorten
from reflexion.models.protocol import Request, TooLong

_LONGEST_PAUSE = 120
_PASSING = (408, 409, 429)
_MEGABYTES = 32  # twice what the longest reply takes as a stream of events
# How llama.cpp, vLLM, Ollama and Anthropic say it, where pydantic-ai does not recognise their words.
_TOO_LONG = re.compile(
    r"exceeds? (?:the )?(?:available )?context (?:size|length|limit)|larger than the max context"
    r"|longer than the maximum model length|too large to process"
)
_LACKS = re.compile(
    r"not (?:\w+ )?support|unsupported|only supported|not an? multi|no endpoints|requires --|unknown variant"
)
_FEATURES = {"images": re.compile(r"image|vision|multi-?modal"), "tools": re.compile(r"\btool|function.call")}
_SCHEMA = re.compile(r"response_format|schema|grammar", re.IGNORECASE)
_FIXES = {
    404: "check the model's name and the address",
    413: "send less, such as fewer or smaller images",
}


class _Huge(Exception):
    pass


def limit_responses(model: object) -> None:
    """Have the HTTP client of a pydantic-ai `model` give up on a huge body. The SDKs would read it all into memory."""

    async def limit(response: Any) -> None:
        whole = response.aiter_bytes

        async def limited(*arguments: Any, **options: Any) -> AsyncIterator[bytes]:
            size = 0
            async with aclosing(whole(*arguments, **options)) as chunks:
                async for chunk in chunks:
                    size += len(chunk)
                    if size > _MEGABYTES * 1_000_000:
                        raise _Huge(f"it is over {_MEGABYTES} MB")
                    yield chunk

        response.aiter_bytes = limited  # not the raw stream, which may be compressed

    http = getattr(getattr(model, "_provider", None), "_own_http_client", None)
    if http:
        http.event_hooks["response"].append(limit)


def unwrapped(error: Exception) -> Exception:
    """Some SDKs report the end of a huge body as a broken connection."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, _Huge):
        cause = cause.__cause__
    if isinstance(cause, _Huge):
        return cause
    return error


def fault_in(response: ModelResponse) -> Exception | None:
    """Why a response that came with status 200 is no answer, whatever text it has."""
    details = response.provider_details or {}
    reason = str(details.get("refusal") or details.get("block_reason") or details.get("finish_reason") or "")
    if response.finish_reason == "content_filter":
        return faults.ContentFilterError(reason or "no reason given")
    # A malformed tool call is the model's own mistake, and costs it a turn.
    failed = reason in ("error", "abort") or (response.finish_reason == "error" and "CALL" not in reason)
    if failed or response.state != "complete":
        return faults.UnexpectedModelBehavior(f"it broke off: {reason or response.state}")
    if not response.finish_reason and not response.parts:
        return faults.UnexpectedModelBehavior("it holds no reply")
    return None


def is_too_long(error: Exception) -> bool:
    said = str(getattr(error, "body", ""))
    return isinstance(error, faults.ModelContextWindowExceededError) or bool(_status(error) and _TOO_LONG.search(said))


def refused_feature(error: Exception, request: Request) -> str | None:
    """ "images" or "tools", if the request has them and the server says that the model takes none."""
    said = str(getattr(error, "body", "")).lower()
    about_one_file = re.search(r"format|size|unsupported image|mime|media type", said)
    if _status(error) in (400, 404, 422, 500, 501) and _LACKS.search(said) and not about_one_file:
        return next((name for name, words in _FEATURES.items() if getattr(request, name) and words.search(said)), None)
    return None


def refused_setting(error: Exception, settings: Mapping[str, object]) -> set[str]:
    """The settings to leave out from now on, if the server turned the request down for one that it names."""
    if _status(error) not in (400, 422):
        return set()
    said = str(getattr(error, "body", ""))
    if "max_tokens" in settings and "max_tokens" in said and "max_completion_tokens" in said and "support" in said:
        return {"max_tokens"}  # it asks for the newer name
    if {"max_tokens", "extra_body"} & settings.keys() and ("max_tokens" in said or "max_completion_tokens" in said):
        return {"max_tokens", "max_completion_tokens"}
    return {name for name in ("temperature", "seed", "cache") if name in settings and name in said}


def may_be_the_schema(error: Exception) -> bool:
    """Servers have many words for a schema that they cannot use, and a client may turn it down by itself."""
    return bool(_SCHEMA.search(str(error))) or (_status(error) in (400, 422) and not is_too_long(error))


def pause_before_retry(error: Exception, tries: int) -> float | None:
    """Seconds to wait before trying again, or None where that cannot help."""
    status = _status(error)
    lasting = faults.ModelQuotaExceededError | faults.ModelRequestRejectedError | faults.ContentFilterError
    asked: float | None = getattr(error, "retry_after", None)
    refused = isinstance(error, lasting | faults.UserError) or (status and status < 500 and status not in _PASSING)
    # OpenRouter's 402 with a time to wait is for credit that is held by requests under way.
    if is_too_long(error) or (refused and not (status == 402 and asked is not None)):
        return None
    if asked is not None:
        if asked <= _LONGEST_PAUSE:
            return asked
        return None
    return min(2.0 ** (tries - 2), 30) * random.uniform(0.75, 1.25)


def explain(error: Exception, model: str) -> str:
    status = _status(error)
    if status:
        body = getattr(error, "body", None)
        while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
            body = inner
        return f"{model} answered {status}" + (f" ({shorten(str(body), 300)})" if body else "")
    if isinstance(error, faults.ModelRequestTimeout | faults.ModelTimeoutError):
        return f"{model} did not answer in time"
    if isinstance(error, faults.ModelConnectionError):
        return f"{model} could not be reached, or the connection broke"
    said = shorten(str(getattr(error, "message", error)), 200)
    if isinstance(error, faults.ContentFilterError):
        return f"{model} refused, or its content filter stopped the reply ({said})"
    if isinstance(error, faults.UserError):
        return f"{model} cannot take this request ({said})"
    return f"{model} gave an unusable response ({said})"


def final(error: Exception, cause: str, tries: int) -> ModelError:
    """The error to raise when there will be no further try."""
    if is_too_long(error):
        return TooLong(cause, fits=0.6)
    if tries > 1:
        cause += f", {tries} times"
    if isinstance(error, faults.ModelRequestTimeout | faults.ModelTimeoutError):
        return ModelError(f"{cause}; raise the timeout, or check the server")
    if isinstance(error, faults.ModelConnectionError):
        return ModelError(f"{cause}; check the address, and that the server is running")
    asked = getattr(error, "retry_after", None)
    if asked:
        return ModelError(f"{cause}; it asks to wait {plural(math.ceil(asked), 'second')}")
    if isinstance(error, faults.ModelAuthenticationError):  # Google's is a 400, and not every 403 is one
        return ModelError(f"{cause}; check {'what the API key may use' if _status(error) == 403 else 'the API key'}")
    fix = _FIXES.get(_status(error) or 0)
    return ModelError(f"{cause}; {fix}" if fix else cause)


def _status(error: Exception) -> int | None:
    if isinstance(error, faults.ModelHTTPError):
        return error.status_code
    return None
