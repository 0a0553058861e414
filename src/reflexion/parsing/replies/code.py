"""Finding the code in a reply, fenced or not, among prose and examples."""

import ast
import re
import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice

from reflexion.core.limits import REPLY_CHARACTERS

_OPENING = re.compile(r"(?:^[ \t]{0,12}|(?<=[:.] )|(?<=:))(`{3,}+|~{3,}+) ?([\w+#.-]*+)[^`\n]{0,80}\n", re.MULTILINE)
_ONE_LINE = re.compile(r"\s*```(?:(?:python|py|json|sql) )?([^`\n]+)```\s*", re.IGNORECASE)
_CODE_LINE = re.compile(
    r"^(?:(?:async )?def |class |import |from [\w.]+ import |@\w|[\w.]+(?:: ?\S+)? = )", re.MULTILINE
)
_PROSE_LINE = re.compile(r"[A-Z*`<#>-]|(?!(?:if|for|while|with|assert|elif|except) )\w+,? \w+ \w")
_EXAMPLE_NAME = re.compile(r"(?:[Tt]ests?|[Ee]xamples?|[Dd]emo)(?![a-z])")
_DEFINITION = re.compile(r"^(?:async def|def|class) (\w+)", re.MULTILINE)
_MOST_FENCES = 2000
_MOST_BLOCKS = 32
_MOST_MARKS = 64  # within one block
PYTHON = ("", "py", "python", "python3", "py3")
_TRIES = 8  # guesses at where code starts or ends; a bound keeps parsing linear
_GUESSED = 300_000  # characters that one series of guesses may parse
# CPython's parser takes quadratic time in the parts of a dotted name, and in the fields of an f-string.
_DOTTED = re.compile(r"(?:\.[\s\\]*+\w++[\s\\]*+){200}")
_FIELDS_BY_LENGTH = 10**9
_MOST_TOKENS = 100_000  # some 10,000 lines of code; each token takes the parser up to a kilobyte
_TOKEN = re.compile(r"\w+|\S|\n")
_F_STRING = re.compile(r"(?i)(?:f|fr)[\"']")
_warnings_lock = threading.Lock()


@dataclass(frozen=True)
class Fence:
    """A fenced block of Markdown."""

    language: str
    body: str


def fences(reply: str) -> Iterator[Fence]:
    """Yield the fenced blocks of `reply`. The last one may lack its closing fence."""
    one_line = _ONE_LINE.fullmatch(reply)
    if one_line:
        yield Fence("", one_line[1].strip())
    position = 0
    python_blocks = 0
    for _ in range(_MOST_FENCES):
        opening = _OPENING.search(reply, position)
        if not opening:
            return
        language = opening[2].lower()
        start = opening.end()
        # Backticks in a Python string look like the end of the block, but the code up to them does not parse.
        tries = 1
        if language in PYTHON and python_blocks < _MOST_BLOCKS:
            python_blocks += 1
            tries = _TRIES
        ends = list(islice(_ends(reply, opening), tries)) or [(len(reply), len(reply))]
        blocks = [(textwrap.dedent(reply[start:end]).strip("\n").rstrip(), after) for end, after in ends]
        whole = (block for block in blocks if len(blocks) > 1 and parse_python(block[0]))
        body, position = next(whole, blocks[0])
        if body:
            yield Fence(language, body)


def _ends(reply: str, opening: re.Match[str]) -> Iterator[tuple[int, int]]:
    """Yield each place where the block may end, the likeliest first, as the ends of its body and of its fence.

    The fences of a nested block are skipped.
    """
    marks = re.compile(rf"^(?P<before>.*?){opening[1]}{opening[1][0]}*(?P<language>[\w+#.-]*)[ \t\r]*$", re.MULTILINE)
    found = list(islice(marks.finditer(reply, opening.end()), _MOST_MARKS))
    indent = len(opening[0]) - len(opening[0].lstrip())
    depth = 0
    for place, mark in enumerate(found):
        following = found[place + 1 : place + 3]
        is_alone = not mark["before"].strip()
        if mark["language"]:
            depth += is_alone
        elif not is_alone:  # the end of the last line of code, unless a mark follows on a line of its own
            if not any(not one["language"] and not one["before"].strip() for one in following):
                yield mark.end("before"), mark.end()
        elif depth:
            depth -= 1
        elif len(following) == 2 and not following[0]["language"] and _opens_an_inner(mark, opening, indent):
            depth += 1
        else:
            yield mark.end("before"), mark.end()


def _opens_an_inner(mark: re.Match[str], opening: re.Match[str], indent: int) -> bool:
    """Return whether a fence without a language opens a nested block instead of closing this one.

    It does if it is indented, follows a colon or a blank line, or is inside a Markdown block.
    """
    lead = mark.string[max(mark.start() - 200, 0) : mark.start()]
    is_led_up_to = lead.rstrip().endswith(":") or lead.endswith("\n\n")
    return len(mark["before"]) > indent + 1 or is_led_up_to or opening[2].lower() in ("md", "markdown")


def python_code(reply: str) -> str:
    """Return the whole Python solution in `reply`, without the prose and the usage examples around it."""
    if parse_python(reply):
        return reply
    blocks = list(fences(reply))
    bodies = [block.body for block in blocks if block.language in PYTHON]
    solution = _join(bodies)
    if solution:
        return solution
    bare = _bare_code(reply)
    if defines_something(bare):
        return bare
    broken = (body for body in bodies if _CODE_LINE.search(body))
    return next(broken, blocks[0].body if blocks else bare)


def may_define_something(text: str) -> bool:
    """Return False if `text` cannot define a function or a class. This quick test saves parsing it."""
    return "def" in text or "class" in text


def defines_something(code: str) -> bool:
    """Whether `code` is Python that defines a function or a class."""
    if not may_define_something(code):
        return False
    tree = parse_python(code)
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return tree is not None and any(isinstance(node, kinds) for node in tree.body)


def _join(bodies: list[str]) -> str:
    """Join the blocks that make up the solution.

    From a block that is an example, or that a later block replaces, only what the solution uses is kept.
    """
    blocks = [(body, parse_python(body)) for body in bodies[:_MOST_BLOCKS]]
    defines = [set(_DEFINITION.findall(body)) for body, _ in blocks]
    main = [
        number
        for number, names in enumerate(defines)
        if names
        and not any(names <= later for later in defines[number + 1 :])
        and not (any(defines[:number]) and all(map(_EXAMPLE_NAME.match, names)))
    ]
    if not main:
        return ""
    used = {word for number in main for word in re.findall(r"\w+", blocks[number][0])}
    parts = []
    defined = set[str]().union(*defines)
    for number, (body, tree) in enumerate(blocks):
        if number in main:
            parts.append(body)  # even if it is broken, so that its error is reported
        elif tree:
            parts.append(_as_written(body, (node for node in tree.body if _supports(node, used, defined))))
    return "\n\n\n".join(filter(None, parts))


def _as_written(code: str, statements: Iterable[ast.stmt]) -> str:
    """Return the source text of `statements` in `code`.

    `ast.unparse` fails on some valid code, and `ast.get_source_segment` reads all of `code` for each statement.
    """
    data = code.encode()  # columns count bytes
    starts = [0, 0, *accumulate(map(len, data.splitlines(keepends=True)))]
    return b"\n".join(
        data[starts[one.lineno] + one.col_offset : starts[one.end_lineno or 0] + (one.end_col_offset or 0)]
        for one in statements
    ).decode(errors="replace")


def _supports(node: ast.stmt, used: set[str], defined: set[str]) -> bool:
    """Whether `node` is an import or a constant that the solution uses, and not a use of the solution."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        bound = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        return bool(bound & used or "*" in bound) and not bound & defined
    names = [child for child in ast.walk(node) if isinstance(child, ast.Name)]
    binds = any(isinstance(name.ctx, ast.Store) and name.id in used for name in names)
    uses = any(name.id in defined or name.id == "input" for name in names)
    return isinstance(node, ast.Assign | ast.AnnAssign) and binds and not uses


def _bare_code(reply: str) -> str:
    """Return the code in a reply that has no fence, without the prose before or after it."""
    starts = [match.start() for match in islice(_CODE_LINE.finditer(reply), _TRIES)]
    guesses = affordable(code for start in starts for code in _up_to_prose(reply[start:]))
    return next(filter(defines_something, guesses), reply[starts[0] :] if starts else reply)


def _up_to_prose(text: str) -> Iterator[str]:
    """Yield `text` whole, and then cut off at lines that look like prose, the longest first."""
    lines = text.split("\n")
    prose = (n for n, line in enumerate(lines) if _PROSE_LINE.match(line) and not _CODE_LINE.match(line))
    for end in (len(lines), *reversed(list(islice(prose, _TRIES)))):
        yield "\n".join(lines[:end]).rstrip()


def affordable(guesses: Iterable[str]) -> Iterator[str]:
    """Yield `guesses` until their total length is over the limit for parsing. The first is always yielded."""
    left = _GUESSED
    for guess in guesses:
        yield guess
        left -= len(guess)
        if left < 0:
            return


def parse_python(code: str) -> ast.Module | None:
    """Return the syntax tree of `code`, or None if it is not Python or would take too much time or memory."""
    fields = code.count("{") if _F_STRING.search(code) else 0
    if len(code) > REPLY_CHARACTERS or fields * len(code) > _FIELDS_BY_LENGTH or _DOTTED.search(code):
        return None
    if len(code) > _MOST_TOKENS and next(islice(_TOKEN.finditer(code), _MOST_TOKENS, None), None):
        return None
    with _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a model's bad escape sequence is not the user's warning
        try:
            return ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
