"""An alert's body, in the form that the service at a webhook's address takes. No text in it acts as markup."""

import html
import re
from collections.abc import Callable
from typing import TypeAlias
from urllib.parse import urlsplit

from reflexion.core.text import shorten

Body: TypeAlias = dict[str, object]

_LONGEST = 700  # characters; when escaped, that is within Discord's 2,000 and the 4,000 of Slack and Google Chat
_NO_PREVIEWS = 4  # Discord's flag SUPPRESS_EMBEDS
_LOOK_ALIKES = str.maketrans(
    {
        "<": "\N{FULLWIDTH LESS-THAN SIGN}",
        ">": "\N{FULLWIDTH GREATER-THAN SIGN}",
        "*": "\N{FULLWIDTH ASTERISK}",
        "_": "\N{FULLWIDTH LOW LINE}",
        "~": "\N{FULLWIDTH TILDE}",
        "`": "\N{FULLWIDTH GRAVE ACCENT}",
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
        "[": "\N{FULLWIDTH LEFT SQUARE BRACKET}",
        "|": "\N{FULLWIDTH VERTICAL LINE}",
    }
)


def slack(text: str) -> Body:
    return {"text": html.escape(text, quote=False), "mrkdwn": False}


def discord(text: str) -> Body:
    escaped = re.sub(r"[\\*_~`|<>\[\]#-]", r"\\\g<0>", text)
    return {"content": escaped, "allowed_mentions": {"parse": []}, "flags": _NO_PREVIEWS}


def text_alone(text: str) -> Body:
    """For a service that takes no other field and has no escapes. Look-alikes replace the characters of markup."""
    return {"text": text.translate(_LOOK_ALIKES)}


# By a pattern for the start of the host and path. The first that matches counts.
SERVICES: dict[str, Callable[[str], Body]] = {
    r"hooks\.slack(-gov)?\.com/services/": slack,
    r"(\w+\.)?discord(app)?\.com/api/.*/slack/?$": text_alone,  # Discord's imitation of Slack
    r"(\w+\.)?discord(app)?\.com/api/": discord,
    r"chat\.googleapis\.com/": text_alone,
}


def body_for(url: str, message: str, fields: Body) -> Body:
    """Return the body to post to `url`. An address of no known service gets `message` as it is, with `fields`."""
    parts = urlsplit(url)
    for pattern, form in SERVICES.items():
        if re.match(pattern, f"{parts.hostname}{parts.path}"):
            return form(shorten(message, _LONGEST))
    return {"text": message, **fields}
