"""The ways in which a request to a hosted model fails: which of them may pass, and how each is explained."""

import math
import random
import re
import time

from pydantic_ai import ModelResponse
from pydantic_ai import exceptions as faults

from reflexion.core.text import plural, shorten
from reflexion.models.http_client import HugeResponse
from reflexion.models.rate_limits import PATIENCE
from reflexion.models.refusals import status_of, words_of

_PASSING = (408, 409)
_PROXY_GAVE_UP = (504, 524)
_LASTING = (faults.ModelQuotaExceededError, faults.ModelRequestRejectedError, faults.UserError)
_BROKE_OFF = re.compile(r"error|abort|cancel|fail|insufficient|interrupt|time.?out", re.IGNORECASE)
_FIXES = {
    404: "check the model's name and the address",
    413: "send less, such as fewer or smaller images",
}


def unwrapped(error: Exception, model: str) -> Exception:
    """Return the real fault behind what a client raised.

    Some SDKs report a huge response as a broken connection, and some servers send an error with status 200.
    """
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, HugeResponse):
            return cause
        cause = cause.__cause__
    body = getattr(error, "body", None)
    if isinstance(error, faults.ModelInvalidResponseError) and isinstance(body, dict) and body.get("error"):
        return faults.ModelHTTPError(_status_in(body["error"]), model, {"error": body["error"]})
    return error


def _status_in(error: object) -> int:
    code = str(error.get("code") if isinstance(error, dict) else "")
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    if "rate_limit" in code:
        return 429
    return 400


def fault_in(response: ModelResponse) -> Exception | None:
    """Return why a response with status 200 is no answer, whatever text it has."""
    details = response.provider_details or {}
    reason = str(details.get("refusal") or details.get("block_reason") or details.get("finish_reason") or "")
    if response.finish_reason == "content_filter":
        return faults.ContentFilterError(reason or "no reason given")
    is_a_bad_tool_call = "CALL" in reason  # that is the model's own mistake, and costs it a turn
    has_failed = response.finish_reason == "error" or _BROKE_OFF.search(reason)
    if (has_failed and not is_a_bad_tool_call) or response.state != "complete":
        return faults.UnexpectedModelBehavior(f"it broke off: {reason or response.state}")
    if not response.finish_reason and not response.parts:
        return faults.UnexpectedModelBehavior("it holds no reply")
    return None


def is_rate_limit(error: Exception) -> bool:
    if isinstance(error, faults.ModelQuotaExceededError):
        return False
    return status_of(error) == 429 or isinstance(error, faults.ModelRateLimitError)


def is_slow_reply(error: Exception) -> bool:
    """Whether the request reached the server, and we stopped waiting. The provider may bill it all the same."""
    if isinstance(error, faults.ModelRequestTimeout):
        return True
    return isinstance(error, faults.ModelTimeoutError) and error.phase == "read" and not status_of(error)


def asked_wait(error: Exception) -> float | None:
    """Return the seconds that the server asks us to wait. OpenRouter names a time instead, in milliseconds."""
    asked: float | None = getattr(error, "retry_after", None)
    reset = (getattr(error, "headers", None) or {}).get("x-ratelimit-reset", "")
    if asked is None and is_rate_limit(error) and re.fullmatch(r"\d{13}", reset):
        return max(int(reset) / 1000 - time.time(), 0)
    return asked


def pause_before_retry(error: Exception, tries: int) -> float | None:
    """Return the seconds to wait before another try, or None if that cannot help."""
    asked = asked_wait(error)
    if not _may_pass(error, tries) or (asked or 0) > PATIENCE:
        return None
    if asked is not None:
        return asked
    return min(2.0 ** (tries - 2), 30) * random.uniform(0.75, 1.25)


def _may_pass(error: Exception, tries: int) -> bool:
    status = status_of(error)
    if status == 402:  # with a time to wait, OpenRouter means credit that is held by requests under way
        return asked_wait(error) is not None
    if isinstance(error, faults.ContentFilterError):
        return error.message == "RECITATION"  # Gemini says that of one sample, and not of the next
    if isinstance(error, _LASTING) or is_slow_reply(error):
        return False
    if status in _PROXY_GAVE_UP:  # the model may be writing, and billing, each time
        return tries == 1
    return not status or status >= 500 or status in _PASSING


def explain(error: Exception, model: str) -> str:
    """Say what happened, in the provider's own words where it gave some."""
    status = status_of(error)
    if status:
        words = shorten(words_of(getattr(error, "body", None)), 400)
        if words:
            return f"{model} answered {status} ({words})"
        return f"{model} answered {status}"
    if is_slow_reply(error):
        return f"{model} did not answer in time"
    if isinstance(error, faults.ModelConnectionError):
        return f"{model} could not be reached, or the connection broke"
    said = shorten(str(getattr(error, "message", error)), 200)
    if isinstance(error, faults.ContentFilterError):
        return f"{model} refused, or its content filter stopped the reply ({said})"
    if isinstance(error, faults.UserError):
        return f"{model} cannot take this request ({said})"
    return f"{model} gave an unusable response ({said})"


def fix_for(error: Exception, base_url: str | None, has_a_key: bool) -> str:
    """Say what the user can do about a fault that further tries did not mend, or return nothing."""
    status = status_of(error) or 0
    asked = asked_wait(error)
    if is_slow_reply(error):
        return "raise --timeout, or lower --reasoning-effort. The provider may bill the reply, which is not counted"
    if isinstance(error, faults.ModelConnectionError) and not status:
        return "check the address, and that the server is running"
    if asked:
        return f"it asks to wait {plural(math.ceil(asked), 'second')}"
    if is_rate_limit(error):
        return "lower --rate or --concurrency, or raise the limit at the provider"
    if isinstance(error, faults.ModelAuthenticationError) or status == 401:  # Google's is a 400
        return _fix_for_the_key(status, base_url, has_a_key)
    if base_url and base_url.rstrip("/").count("/") == 2 and 400 <= status < 500:
        return "check the model's name and the address, which for most servers ends in /v1"
    return _FIXES.get(status, "")


def _fix_for_the_key(status: int, base_url: str | None, has_a_key: bool) -> str:
    if base_url and not has_a_key:
        return "no key was sent; put the server's key into REFLEXION_API_KEY"
    if status == 403:
        return "check what the API key may use"
    if base_url:
        return "check the API key in REFLEXION_API_KEY"
    return "check the API key"
