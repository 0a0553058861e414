"""Telling a rewrite that leaves code out from one that removes it, whatever its words."""

import re
from difflib import SequenceMatcher

_STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_LONG_REMARK = re.compile(r'(?ms)^[ \t]*(?:""".*?"""|\'\'\'.*?\'\'\')|/\*.*?\*/|<!--.*?-->')
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:#(?!include|define|if|endif|else|\[)|-- ).*|^\s*//.*|(?<=[;{}),] )\s*//.*")
# Not JavaScript's spread, nor Python's tuple[int, ...] or array[..., 0].
_ELLIPSIS = re.compile(r"(?<![\w\]])(?<!\w\[)(?:\.\.\.|…)(?![\w\[({]|, ?\w+\]|\], )(?<!, \.\.\.(?=\]))")
_DOES_NOTHING = re.compile(
    r'\s*(?:pass|""|raise NotImplemented.*|(?:todo|unimplemented)!\(.*|[\[<(][^\W\d][\w ,.]{8,}[\]>)]);?\s*'
)


def leaves_code_out(old: str, new: str) -> bool:
    """Whether code of `old` is gone, and `new` has something that may stand for it.

    An ellipsis always may. So may any new comment, if the code got shorter in some place.
    """
    old_code, old_remarks = _parts(old)
    new_code, new_remarks = _parts(new)
    remarks = new_remarks - old_remarks
    changes = SequenceMatcher(None, old_code, new_code, autojunk=False).get_opcodes()
    removed = [
        (end - start, new_end - new_start) for kind, start, end, new_start, new_end in changes if kind != "equal"
    ]
    if any(gone > added for gone, added in removed):
        return bool(remarks)
    return any(gone for gone, _ in removed) and any(_ELLIPSIS.search(remark) for remark in remarks)


def has_no_body(function: str) -> bool:
    """Whether it is a signature with nothing but remarks under it."""
    code = "\n".join(_parts(function)[0])
    return bool(re.fullmatch(r"(?s)[^\n]*?\(.*\)[^\n=;:{]*(?::|\{\s*\}?)\s*(?:\.\.\.|pass)?", code)) and (
        code.count("\n") < 2 and len(re.findall(r"\)\s*[:{]", code)) < 2
    )


def _parts(text: str) -> tuple[list[str], set[str]]:
    """The lines of code, and all that does nothing: comments, docstrings and lines such as `pass`."""
    remarks = {" ".join(found.split()) for found in _LONG_REMARK.findall(text)}
    code = []
    for line in _LONG_REMARK.sub("", text).split("\n"):
        bare = _STRING.sub(lambda string: '"'.ljust(len(string[0]) - 1, "x") + '"', line)
        comment = _COMMENT.search(bare)
        if comment:
            remarks.add(line[comment.start() :].strip())
            line = line[: comment.start()]
            bare = bare[: comment.start()]
        does_nothing = _DOES_NOTHING.fullmatch(re.sub(r'"x*"', '""', bare)) or bare.strip().startswith(("... ", "…"))
        if does_nothing or _ELLIPSIS.search(bare):
            remarks.add(line.strip())
        if line.strip() not in ("", "...") and not does_nothing:
            code.append(line.strip())
    return code, remarks
