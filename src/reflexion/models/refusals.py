"""Reading what a server objects to in a request, so that the request can be mended and sent again."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from pydantic_ai import exceptions as faults

from reflexion.models.protocol import Request

# Servers have a hundred sentences for a prompt that is too long. Nearly all name what is measured, and an excess.
_MEASURED = re.compile(r"\b(?:context|tokens?|prompt|input|request|messages?|sequence)\b", re.IGNORECASE)
_EXCESS = re.compile(
    r"exceed|overflow|too (?:long|large|many tokens)|(?:longer|larger|greater) than|maximum (?:\w+ )?length",
    re.IGNORECASE,
)
_NOT_THE_TEXT = re.compile(r"image|schema|grammar|quota|temperature|seed", re.IGNORECASE)
_LACKS = re.compile(
    r"not (?:\w+ )?(?:support|enabled|allowed)|unsupported|only supported|not an? multi|no endpoints|requires --"
    r"|unknown variant"
)
_FEATURES = {"images": re.compile(r"image|vision|multi-?modal"), "tools": re.compile(r"\btool|function.call")}
_SYSTEM_ROLE = re.compile(r"(?:system|developer)\W?(?:role|instruction|message|prompt)|role\b.*\bsystem")
_SCHEMA = re.compile(r"response_format|schema|grammar", re.IGNORECASE)
_DEEPEST = 6  # errors within errors


def status_of(error: Exception) -> int | None:
    if isinstance(error, faults.ModelHTTPError):
        return error.status_code
    return None


def words_of(body: object, depth: int = 0) -> str:
    """Return the message in an error's body. A router such as OpenRouter adds that of the provider behind it."""
    if isinstance(body, str) and depth < _DEEPEST:
        with suppress(ValueError, RecursionError):
            return words_of(json.loads(body), depth + 1)
    if isinstance(body, list) and len(body) == 1 and depth < _DEEPEST:  # Google's form
        return words_of(body[0], depth + 1)
    if not isinstance(body, dict) or depth >= _DEEPEST:
        return str(body or "")
    inner = body.get("error") or body.get("message") or body.get("detail")
    if not inner:
        return str(body or "")
    words = words_of(inner, depth + 1)
    metadata = body.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        return f"{words}: {words_of(metadata['raw'], depth + 1)}"
    return words


def says_too_long(error: Exception) -> bool:
    """Whether the error's code or words say that the prompt is too long."""
    if isinstance(error, faults.ModelContextWindowExceededError):
        return True
    words = words_of(getattr(error, "body", ""))
    if status_of(error) == 429:  # larger than a whole minute's allowance, so waiting cannot help
        return "too large" in words.lower()
    if status_of(error) not in (400, 413, 422, 500) or _NOT_THE_TEXT.search(words):
        return False
    return bool(_MEASURED.search(words) and _EXCESS.search(words))


def refused_feature(error: Exception, request: Request) -> str | None:
    """Return "images" or "tools", if the request has them and the server says that the model takes none."""
    said = _body_of(error).lower()
    is_about_one_file = re.search(r"format|size|unsupported image|mime|media type", said)
    if status_of(error) not in (400, 404, 422, 500, 501) or not _LACKS.search(said) or is_about_one_file:
        return None
    for name, words in _FEATURES.items():
        if getattr(request, name) and words.search(said):
            return name
    return None


def refuses_the_system_role(error: Exception) -> bool:
    said = _body_of(error).lower()
    return status_of(error) in (400, 422, 500) and bool(_LACKS.search(said) and _SYSTEM_ROLE.search(said))


def refused_settings(error: Exception, sent: Mapping[str, object]) -> set[str]:
    """Return the settings to leave out from now on, if the server refused the request for one that it names."""
    if status_of(error) not in (400, 422):
        return set()
    said = _body_of(error)
    if "max_tokens" in sent and "max_tokens" in said and "max_completion_tokens" in said and "support" in said:
        return {"max_tokens"}  # it asks for the newer name
    limits = {"max_tokens", "max_completion_tokens"}
    if limits & sent.keys() and any(name in said for name in limits):
        return limits
    if "reasoning_effort" in sent and re.search(r"reasoning|think", said, re.IGNORECASE):
        return {"reasoning_effort"}
    return {name for name in ("temperature", "seed", "cache") if name in sent and name in said}


def may_be_the_schema(error: Exception) -> bool:
    """Whether to try without the schema. Servers word this in many ways, and a client may refuse a schema itself."""
    if _SCHEMA.search(str(error)):
        return True
    return status_of(error) in (400, 422) and not says_too_long(error)


def _body_of(error: Exception) -> str:
    return str(getattr(error, "body", ""))
