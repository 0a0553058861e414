"""A hosted model's context window, where its tokens cannot be counted here.

Some servers refuse a long prompt in words that we do not know, and some cut it without a word. Both are found out by
sending made-up prompts of other lengths.
"""

import json
import math
import re
from dataclasses import replace

from reflexion.core.errors import InputError
from reflexion.core.text import plain, plural
from reflexion.models.protocol import Request, TooLong, Turn

_BYTES_A_TOKEN = 3  # on the safe side for most languages, and for code
_FILLER = " at"  # one token in three bytes
_REPLY_TOKENS = 1024
_PROBE_REPLY_TOKENS = 16  # the fewest that OpenAI takes
_SMALLEST_WINDOW = 2048
_LARGEST_DEFAULT = 32_768  # of the windows that a server may have without its user knowing
_LONG = 600  # tokens; no window is too small for a shorter prompt
_FEWEST_READ = 256  # a server that reports fewer tokens for a long prompt does not count them


class Window:
    """What is known of a model's window: the `stated` size in tokens, and what the server's counts have shown."""

    def __init__(self, stated: int | None) -> None:
        self._stated = stated
        self._found_room: int | None = None
        self._most_read = 0
        self._lowest_true_share = 0.7
        self._counts_should_grow = True

    def require_room(self, request: Request) -> None:
        """Raise `TooLong` if the request, with its tools and room for the reply, may not fit."""
        room = self._room(request)
        if room is None:
            return
        tokens = most_tokens(request)
        if tokens <= room:
            return
        fixed = most_tokens(replace(request, prompt="", examples=(), turns=()))
        if fixed >= room:
            raise InputError(
                f"the instructions and {plural(len(request.tools), 'tool')} take about {fixed:,} tokens, and the model"
                f" has room for {room:,}; give it fewer tools or shorter instructions, or raise its context"
            )
        raise TooLong(f"the prompt does not fit into {room:,} tokens", (room - fixed) / (tokens - fixed))

    def _room(self, request: Request) -> int | None:
        if self._found_room or not self._stated:
            return self._found_room
        return self._stated - min(request.max_tokens or _REPLY_TOKENS, self._stated // 2)

    def may_have_cut(self, request: Request, read: int, *, is_a_server: bool) -> bool:
        """Whether it is suspect that the server reports `read` tokens for the request.

        It is if they are few for that much text. On a user's own server whose window is unknown, it also is if they
        have not grown with the dialogue, or come near a usual window that the server has never been seen to pass.
        """
        if read < _FEWEST_READ or request.images:
            return False
        if read < self._lowest_true_share * likely_tokens(request):
            return True
        if not is_a_server or self._room(request) is not None:
            return False
        if self._counts_should_grow and _has_not_grown(request, read):
            return True
        window = _next_usual_window(read)
        return read > 0.9 * window and self._most_read <= window <= _LARGEST_DEFAULT

    def has_read(self, tokens: int) -> None:
        self._most_read = max(self._most_read, tokens)

    def was_read_whole(self, request: Request, read: int) -> None:
        """Note a count that proved true, so that one like it is not suspect again."""
        self.has_read(read)
        if read >= _FEWEST_READ and _has_not_grown(request, read):
            self._counts_should_grow = False
        if read >= _FEWEST_READ and read < self._lowest_true_share * likely_tokens(request):
            self._lowest_true_share = 0.9 * read / likely_tokens(request)

    def was_cut(self, request: Request, read: int) -> None:
        """Keep later prompts within three quarters of the window that the server seems to have."""
        room = _next_usual_window(max(read, self._most_read)) * 3 // 4
        if most_tokens(request) <= room:  # so the window is of an unusual size
            room = most_tokens(request) * 3 // 4
        self._found_room = min(room, self._found_room or room)


def most_tokens(request: Request) -> int:
    """Estimate the request's tokens on the high side."""
    return len(_all_text(request).encode()) // _BYTES_A_TOKEN


def likely_tokens(request: Request) -> int:
    """Estimate the request's tokens on the low side. A run of spaces or dashes makes few."""
    return len(re.sub(r"(\W)\1+", r"\1", _all_text(request))) // 4 + 1


def is_long(request: Request) -> bool:
    return most_tokens(request) > _LONG


def is_too_few(request: Request, read: int) -> bool:
    """Whether the server reports so few tokens of a long prompt that no window can be made out from them."""
    return 0 < read < _FEWEST_READ and likely_tokens(request) > 1000


def filled(request: Request, share: float) -> Request:
    """Return a probe: the same messages, with filler of `share` times the length in place of each text."""

    def filler(text: str) -> str:
        return "Hi" + _FILLER * int(share * len(text.encode()) / _BYTES_A_TOKEN)

    examples = tuple(replace(one, prompt=filler(one.prompt), answer=filler(one.answer)) for one in request.examples)
    turns = tuple(Turn(turn.reply, tuple(map(filler, turn.results))) for turn in request.turns)
    system = request.system and filler(request.system)
    return _probe(replace(request, system=system, prompt=filler(request.prompt), examples=examples, turns=turns))


def lengthened(request: Request, tokens: int) -> Request:
    """Return a probe with `tokens` more tokens in the first message after the instructions, where servers cut."""
    filler = _FILLER * tokens + "\n"
    if request.examples:
        first, *others = request.examples
        return _probe(replace(request, examples=(replace(first, prompt=filler + first.prompt), *others)))
    return _probe(replace(request, prompt=filler + request.prompt))


def _has_not_grown(request: Request, read: int) -> bool:
    """Whether the count lacks half or more of what the last turn added to the dialogue."""
    if not request.turns:
        return False
    last = request.turns[-1]
    added = likely_tokens(Request("", turns=(last,)))
    return read < last.reply.usage.input_tokens + added / 2


def _probe(request: Request) -> Request:
    return replace(request, max_tokens=_PROBE_REPLY_TOKENS)


def _all_text(request: Request) -> str:
    if not request.tools:
        return request.text
    return request.text + json.dumps(plain(request.tools), ensure_ascii=False)


def _next_usual_window(tokens: int) -> int:
    return max(1 << math.ceil(math.log2(tokens)), _SMALLEST_WINDOW)
