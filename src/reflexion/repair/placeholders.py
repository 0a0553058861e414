"""Telling a rewrite that abbreviates code with a placeholder from one that really removes it, in any wording."""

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
    """Whether `new` drops code of `old`, and has a placeholder that may stand for it.

    A new ellipsis always counts as a placeholder. So does any new comment, if the code got shorter somewhere.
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
    """Whether `function` is a signature with only comments or placeholders under it."""
    code = "\n".join(_parts(function)[0])
    if not re.fullmatch(r"(?s)[^\n]*?\(.*\)[^\n=;:{]*(?::|\{\s*\}?)\s*(?:\.\.\.|pass)?", code):
        return False
    return code.count("\n") < 2 and len(re.findall(r"\)\s*[:{]", code)) < 2


def _parts(text: str) -> tuple[list[str], set[str]]:
    """Split `text` into its lines of code and its remarks: comments, docstrings and lines such as `pass`."""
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
