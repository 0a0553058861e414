"""What to do about each way in which a request to a hosted model fails."""

import random
import re
from collections.abc import Mapping

from pydantic_ai import exceptions as faults

from reflexion.core.errors import ModelError
from reflexion.core.text import shorten
from reflexion.models.protocol import Request, TooLong

# A response of the wrong shape surfaces from the clients as one of the last three.
FAULTS = (faults.ModelAPIError, faults.UnexpectedModelBehavior, TypeError, AttributeError, ValueError)

_LONGEST_PAUSE = 120
_LACKS = re.compile(
    r"not (?:\w+ )?support|unsupported|only supported|not an? multi|no endpoints|requires --|unknown variant"
)
_FEATURES = {"images": re.compile(r"image|vision|multi-?modal"), "tools": re.compile(r"\btool|function.call")}
_SCHEMA = re.compile(r"response_format|schema|grammar", re.IGNORECASE)
_FIXES = {
    401: "check the API key",
    403: "check what the API key may use",
    404: "check the model's name and the address",
}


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
    too_long = isinstance(error, faults.ModelContextWindowExceededError)
    return bool(_SCHEMA.search(str(error))) or (_status(error) in (400, 422) and not too_long)


def pause_before_retry(error: Exception, tries: int) -> float | None:
    """Seconds to wait before trying again, or None where that cannot help."""
    status = _status(error)
    lasting = faults.ModelQuotaExceededError | faults.ModelRequestRejectedError | faults.ContentFilterError
    if isinstance(error, lasting) or (status and status < 500 and status not in (408, 429)):
        return None
    asked: float | None = getattr(error, "retry_after", None)
    if asked is not None:
        return asked if asked <= _LONGEST_PAUSE else None
    return min(2.0 ** (tries - 2), 30) * random.uniform(0.75, 1.25)


def explain(error: Exception, model: str) -> str:
    if status := _status(error):
        body = getattr(error, "body", None)
        while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
            body = inner
        return f"{model} answered {status}" + (f" ({shorten(str(body), 300)})" if body else "")
    if isinstance(error, faults.ModelRequestTimeout | faults.ModelTimeoutError):
        return f"{model} did not answer in time"
    if isinstance(error, faults.ModelConnectionError):
        return f"{model} could not be reached, or the connection broke"
    return f"{model} gave an unusable response ({shorten(getattr(error, 'message', str(error)), 200)})"


def final(error: Exception, cause: str, tries: int) -> ModelError:
    """The error to raise when there will be no further try."""
    if isinstance(error, faults.ModelContextWindowExceededError):
        return TooLong(cause, fits=0.6)
    if tries > 1:
        cause += f", {tries} times"
    if isinstance(error, faults.ModelRequestTimeout | faults.ModelTimeoutError):
        return ModelError(f"{cause}; raise the timeout, or check the server")
    if isinstance(error, faults.ModelConnectionError):
        return ModelError(f"{cause}; check the address, and that the server is running")
    if asked := getattr(error, "retry_after", None):
        return ModelError(f"{cause}; it asks to wait {asked:,.0f} seconds")
    fix = _FIXES.get(_status(error) or 0)
    return ModelError(f"{cause}; {fix}" if fix else cause)


def _status(error: Exception) -> int | None:
    return error.status_code if isinstance(error, faults.ModelHTTPError) else None
