"""Plain-text feedback as separate complaints."""

import re

from reflexion.memory.lesson import QUOTED

_MOST = 40
_PREFIX = re.compile(
    r"^(?:[-*•✗✘×❌!>]+\s*|\d{1,2}[.)] |E {2,}|not ok \d* ?-? ?|\[?(?:FAIL(?:ED|URE)?|ERROR)\b\]?:? ?-? ?"  # noqa: RUF001
    r"|(?:fail(?:ed)?|errors?|problems?|invalid|rejected|assertion ?error|value ?error): "
    r"|(?:\S+\.\w+|<\w+>)(?::\d+)+: ?|(?:line|row) \d+(?:, col\w* \d+)?: )+",
    re.IGNORECASE,
)
_NOISE = re.compile(
    r"^(?:Traceback |File \"|[\W_]*$|(?:PASS(?:ED)?|ok|✓|✔)(?!\w)|\.\.\. and \d+ more|=== |Wanted a score)"
    r"|^The check (?:failed with status|was stopped)|^The answer \".*\" is (?:wrong|not one number)"
    r"|^(?:Found |\[\*\] )?\d+ (?:of \d+ )?(?:\w+ )?(?:failed|passed|errors?|problems?|fixable)\b"
    r"|^(?:Checking|Running|Loaded|Validating|Done|Finished|For further information) "
    r"|(?i:: (?:ok|passed)|^\w+ failed|^(?:errors|problems|failures))\W*$"
)
_FIELD_ABOVE = re.compile(r"^([\w.-]+)\n  (?=\S.*\]$)", re.MULTILINE)  # as pydantic reports
# Words by which a line asks for something, or says that something is wrong.
DEMANDS = re.compile(
    r"\b(?:must|should|needs?|require[ds]?|expected|wanted|missing|lacks?|not|no|never|only|too|invalid|wrong|forbidden"
    r"|unknown|unused|allowed|at (?:most|least)|limit|max(?:imum)?|min(?:imum)?|exceeds?|has to|please|always)\b|n't\b"
    r"|^(?:use|add|avoid|remove|write|put|keep|give|include|start|end|sign|name|reply|answer|return)\b",
    re.IGNORECASE,
)
# The part of a complaint that tells what was found, up to where the rule goes on.
_SAW = (
    r"(?:got|found|was|were|received|saw|gave|wrote|actual(?:ly)?|currently|instead of|not(?= [\"\d\[{]| null| None))\b"
)
_FOUND = re.compile(
    rf" ?\((?:but )?(?:it |you )?(?:{_SAW}|has )[^()]*\)| at line \d.*"
    rf"| ?[(\[](?:\w+=\w+, )*(?:(?:input|value)\w* ?[=:]|{_SAW}).*[)\]]\.?$"
    rf"|(?:(?:[,;:.] | -+ )(?:but )?| but )(?:it |you |yours )?(?:{_SAW}|(?<=but )(?:has|is) |(?<=it )(?:has|is) )"
    r"(?:\[[^]]*\]|\{[^}]*\}|(?!\. [A-Z]|,? but |; ).)*",
    re.IGNORECASE,
)


def complaints(feedback: str) -> list[str]:
    """The things that `feedback` finds fault with. A diff has none: its lines are the answer, not rules."""
    found: list[str] = []
    in_traceback = False
    feedback = _FIELD_ABOVE.sub(r"\1: ", feedback)
    for line in [] if re.search(r"^@@ -\d", feedback, re.MULTILINE) else feedback.splitlines()[:400]:
        in_traceback = line.startswith("Traceback ") or (in_traceback and line.startswith(" "))
        for part in [] if in_traceback else _parts(line[:1000]):
            if _NOISE.search(part) or not (part := _PREFIX.sub("", part)):
                continue
            if (
                found
                and re.match(r"\s|[-*•] ", line)
                and re.search(r":(?: [^:]*)?$", found[-1])
                and len(part.split()) < 3
            ):
                found[-1] += f" {part}" if found[-1].endswith(":") else f", {part}"  # an item under a heading
            else:
                found.append(part)
    return list(dict.fromkeys(found))[:_MOST]


def demand(complaint: str) -> str:
    """The complaint without what it says was found."""
    for cut in reversed(list(_FOUND.finditer(_without_quotes(complaint), 8))):
        complaint = complaint[: cut.start()] + complaint[cut.end() :]
    return re.sub(r"\[\d+\]", "[]", complaint).rstrip(" ,;.")


def shape(complaint: str, output: str, names: frozenset[str]) -> str:
    """What stays the same when different outputs break one rule: all but numbers, and values quoted from `output`."""

    def mask(quoted: re.Match[str]) -> str:
        value = quoted[0][1:-1]
        return value if value in names else "_" if value in output else f'"{value}"'

    return " ".join(re.sub(r"(?<![\w-])-?\d[\d.,]*", "_", QUOTED.sub(mask, demand(complaint))).split())


def _parts(line: str) -> list[str]:
    """Several complaints on a line, apart. "It is 37 long; the limit is 20" is one."""
    cuts = [
        cut.span() for cut in re.finditer(r"; (?!found|got|not|but|use|write)| \| |(?<=\)), ", _without_quotes(line))
    ]
    parts = [line[start:end].strip() for (_, start), (end, _) in zip([(0, 0), *cuts], [*cuts, (1000, 0)], strict=True)]
    return parts if all(DEMANDS.search(part) or ": " in part for part in parts) else [line.strip()]


def _without_quotes(text: str) -> str:
    """`text` with the same length, in which nothing quoted can be taken for punctuation or a keyword."""
    return QUOTED.sub(lambda quoted: '"' * len(quoted[0]), text)
