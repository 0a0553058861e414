"""Keeping secrets and personal data out of what is stored, without mangling code."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from reflexion.core.errors import InputError

__all__ = ["PATTERNS", "Redactor"]

# Each pattern starts at a boundary and bounds its repeats, so that redaction is linear on any text. Where a pattern
# has a group named `secret`, only that is replaced.
_START = r"(?<![A-Za-z0-9_-])"
_QUOTE = r"""\\?["']?"""
_NAMED_PASSWORD = (
    rf"(?:(?i:passw(?:or)?[dt]|passphrase|(?<![a-z])pwd|_pass)(?<!PWD){_QUOTE} ?[:=] ?"
    rf"|[A-Z]_PWD=|--passw(?:or)?d (?!-)){_QUOTE}"
    r"(?<![:=] (?=[a-z]+ [a-z]))"  # a sentence
)
_NAMED_KEY = (
    rf"(?:[A-Z\d]_(?:KEY|TOKEN|SECRET)={_QUOTE}"
    rf"|(?:(?i:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|token){_QUOTE} ?[:=] ?"
    rf"|--(?:api-key|token|secret) ){_QUOTE}(?=[\w+/@#!%-]{{0,60}}\d)(?=\d{{0,60}}[^\W\d])(?=[^\s\"',;]{{8}}))"
)
_IN_A_QUERY = r"(?<=[?&])(?i:(?:api_?)?key|(?:access_)?token|sig(?:nature)?)=(?=[^\s&]{6})"
_CODE = (
    r"(?<![\"'])(?:[\w.]{1,80}[(\[]|(?:self|this|args|settings|config|request|user|os)\.\w|[-=<>*]"
    r"|(?:str|string|String|bytes|int|bool|None|null|nil|[Tt]rue|[Ff]alse|SecretStr|await|\w{0,30}(?i:passw(?:or)?d|pwd))"
    r"(?![^\s,;:)|]))|\$\{|\$[A-Z_]+\b|\{\w*\}|\{\{"
)
_QUOTED_VALUE = r"""(?<=")[^"\n\x1f]{1,200}?(?=\\?")|(?<=')[^'\n\x1f]{1,200}?(?=\\?')"""
_BARE_VALUE = r"""(?<!["'])(?:(?!&\w{1,30}=)[^\s"'\\;,]){0,199}[^\s"'\\;,.)&]"""
PATTERNS: Mapping[str, str] = {
    "private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w\s+/=\\:,]*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?",
    "key": _START + r"(?:(?:sk|xai|pplx|csk|glpat|nvapi|xox[abeprs])-(?=[\w-]{0,60}[\dA-Z])[\w-]{16,}"
    r"|(?:[sr]k_(?:live|test)|whsec|gh[oprsu]|github_pat|gsk|hf|r8|npm|rfx)_(?=\w{0,60}[\dA-Z])\w{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|pypi-Ag[\w-]{20,})",
    "token": _START + r"eyJ(?a:[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})",
    "credential": r"\b(?:Bearer|Authorization: Basic) (?P<secret>(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{11,}\w=*)",
    # The password of an address, or a token in the user's place. `{name}` and `$NAME` are placeholders.
    "password": r"://(?:[^\s:/@]{0,100}:(?!\d{1,5}[/?]|\{|\$\{|\$[A-Z_]+@|\[password\]@)|(?=[^\s:/@{$\[]{12,200}@))"
    r"(?P<secret>[^\s\"'<>]{1,200})@(?=[\w\[])",
    # A value whose name marks it as a secret. Code such as `token = get_token()` or `password: str` is left alone.
    "secret": rf"(?:{_NAMED_PASSWORD}|{_NAMED_KEY}|{_IN_A_QUERY})"
    rf"(?!\[[a-z ]+\]|{_CODE})(?P<secret>{_QUOTED_VALUE}|{_BARE_VALUE})",
    "email": r"(?<![\w.+-])(?!git@)\w[\w.+-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b(?!\(|\.\w)",
    "card": r"(?<![\w.(\[-])(?:[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{5}|(?:4\d|5[1-5])\d{14}|3[47]\d{13})"
    r"(?![\w-]|\.\d)",
    "phone": r"(?<![\w.)\]+-])(?:\+[1-9]\d{9,13}|\+[1-9]\d{0,2}(?:[ .-]\(?\d{1,4}\)?){2,5}\d{0,4}(?<=\d\d)"
    r"|\([2-9]\d\d\) ?\d{3}[ .-]\d{4}|[2-9]\d\d(?P<gap>[.-])\d{3}(?P=gap)\d{4}"
    r"|(?:0\d{2,4} |\(0\d{1,4}\) ?)\d{3,4}[ -]?\d{3,4}|0\d{2,4}(?P<mark>[.-])\d{3,4}(?P=mark)\d{4})"
    r"(?![\w-]|\.\d)",
}
_ESCAPE = re.compile(r"\\[nrt]")
_SPACED = re.compile(r"(\\[nrt])\x1f")
_TELLING_KEY = re.compile("key|secret|token|passw|pwd", re.IGNORECASE)


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


_CONFIRM: Mapping[str, Callable[[str], bool]] = {
    "card": _passes_luhn,
    "phone": lambda text: sum(map(str.isdigit, text)) >= 9,
}


@dataclass(frozen=True)
class Redactor:
    """Replaces each match of `patterns` with its name, as in `[email]`. `Redactor({})` changes nothing."""

    patterns: Mapping[str, str] = field(default_factory=lambda: PATTERNS)

    def __post_init__(self) -> None:
        try:
            _ = self._compiled
        except re.error as error:
            raise InputError(f"the pattern {error.pattern!r} is not a regular expression: {error}") from None

    def __call__(self, text: str) -> str:
        # In JSON or code, the letter of an escape such as \n is not part of the next word, so separate the two first.
        spaced = _ESCAPE.sub("\\g<0>\x1f", text)
        if spaced != text:
            text = _SPACED.sub(r"\1", self._replaced(spaced))
        return self._replaced(text)

    def within(self, value: Any) -> Any:
        """Return the JSON value `value` with every string in it redacted, keys included."""
        if isinstance(value, dict):
            return {self._redact_key(key): self._redact_by_key(key, self.within(item)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        if isinstance(value, str) and value:
            return self(value)
        return value

    def _replaced(self, text: str) -> str:
        for substitute in self._compiled:
            text = substitute(text)
        return text

    @cached_property
    def _compiled(self) -> list[Callable[[str], str]]:
        return [partial(re.compile(text).sub, partial(_replace, name=name)) for name, text in self.patterns.items()]

    def _redact_by_key(self, key: str, item: Any) -> Any:
        """Redact `item` if its key marks it as a secret, as the text `key: "item"` would be redacted."""
        if isinstance(item, str) and _TELLING_KEY.search(key):
            redacted = self(f'{key}: "{item}"')
            if redacted.startswith(key):
                return redacted.removeprefix(f'{key}: "').removesuffix('"')
        return item

    def _redact_key(self, key: str) -> str:
        """Redact a mapping's key. Harmless keys are cached, because the same few make up most strings."""
        if key not in self._plain_keys:
            redacted = self(key)
            if redacted != key:
                return redacted
        if len(self._plain_keys) < 100 and len(key) < 20:
            self._plain_keys.add(key)
        return key

    @cached_property
    def _plain_keys(self) -> set[str]:
        return set()


def is_private(text: str, redact: Redactor) -> bool:
    """Return whether `text` holds something that would be redacted, or a mark such as `[email]` left by redaction."""
    marks = (f"[{name}]" for name in {**PATTERNS, **redact.patterns})
    return redact(text) != text or any(mark in text for mark in marks)


def _replace(match: re.Match[str], name: str) -> str:
    if name in _CONFIRM and not _CONFIRM[name](match[0]):
        return match[0]
    start, end = match.span("secret" if "secret" in match.re.groupindex else 0)
    return f"{match.string[match.start() : start]}[{name}]{match.string[end : match.end()]}"
