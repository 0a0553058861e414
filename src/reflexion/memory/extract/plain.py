"""Telling a plain statement from the rest of a check's output, by its form alone."""

import re
from itertools import pairwise

from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.answers import Answers

_MARKS = re.compile(r"(?:[-*•✗✘×❌!>#]+ +|\d{1,2}[.)] |E {2,}|not ok \d* ?-? ?|FAIL(?:ED)?\b:? ?-? ?)+")  # noqa: RUF001
_RELATIVE_PATH = r"(?<![\w./:-])\w[\w.-]*(?:/[\w.@-]*\w)+"
# "line 3:", "error near line 3:", "out.txt:3:12:", "3:12" and "src/a.js:"
_POSITION = re.compile(
    r"(?:(?:[^\W\d]+ ){1,3}line \d+:|[^\W\d]+ \d+(?:, [^\W\d]+ \d+)?:"
    rf"|\S+?(?::\d+)+:?|\d+:|\d+行目[:\uff1a]?|{_RELATIVE_PATH}:) +"
)
# What a sentence may name: one of the project's files, without a position in it, or a call such as log(message).
_MENTION = re.compile(rf"{_RELATIVE_PATH}/?(?=[.,;!)]?(?: |$))|[\w.]+\([\w, ]*\)")
_LABEL = re.compile(r"(?:(?P<word>[\w.]+)[:\uff1a] *|\[[A-Z]+\] +|[A-Z]{4,} +(?=[a-z]))(?=\S)")
_MACHINE_TALK = re.compile(r"[|^~]|={2}|\w\(\w|\w\.\w+\.\w+\)|\w://|\w/\w+[/.]\w|\w=\S|::|\d\.\d+ ?m?s\b|\S {3,}\S")
_NOTHING_FOUND = re.compile(r"\b(?:null|None|undefined|nil)\W*$")
# What a check calls the things that it depends on, when it says that one is down.
_SERVICE = re.compile(
    r"servi[cçz]|server|serveur|servidor|dienst|databas|datenbank|network|netzwerk|réseau|conne[ckx]|conexi|verbindung"
    r"|time ?out|timed out|zeitüberschreitung|сервис|сервер|соединени"
    r"|服务|连接|超时|サービス|サーバ|接続|タイムアウト|서버|서비스",
    re.IGNORECASE,
)
_FEWEST_WORDS = 3
_SHORT_REMARK = 4  # words


def without_prefixes(line: str, answers: Answers) -> tuple[str, bool]:
    """Strip leading bullets, positions and labels. Return the rest, and whether only labels were stripped.

    A label alone is weak evidence, since programs also put labels such as "Error:" before their own failures. A field's
    name does not count as a label.
    """
    located = labelled = False
    while True:
        mark = _MARKS.match(line) or _POSITION.match(line)
        label = _LABEL.match(line)
        if mark:
            line = line[mark.end() :]
            located = True
        elif label and (label["word"] or "").rpartition(".")[2] not in answers.keys:
            line = line[label.end() :]
            labelled = True
        else:
            return line, labelled and not located


def without_found(line: str, answers: Answers, found: str = "") -> str:
    """Return `line` without the brackets and clauses that report this answer's values. The first clause stays."""
    was_a_sentence = is_a_sentence(line)
    of_the_project = project_words(line, answers)
    for start, end in pieces.asides(line):
        if _tells_found(line[start:end], answers, found):
            line = line[:start] + line[end:]
    end = len(line)
    for start in reversed(pieces.clause_starts(line)):
        clause = line[start:end]
        last_word = pieces.words(clause)[-1:]
        if of_the_project.isdisjoint(last_word) and _tells_found(clause, answers, found):
            line = line[:start] + line[end:]
        end = start
    line = line.rstrip(" ,;")
    if was_a_sentence:
        return as_sentence(line)
    return line


def is_machine_talk(line: str) -> bool:
    """Whether `line` has code, a path, an address, a timing or a table's columns outside of quotation marks.

    A whole sentence may name a file or a call, as a project's rules often do.
    """
    bare = pieces.QUOTED.sub("x", line)
    if is_a_sentence(bare):
        bare = _MENTION.sub("x", bare)
    return bool(_MACHINE_TALK.search(bare))


def is_a_sentence(line: str) -> bool:
    """Whether `line` starts with a capital, ends with a full stop, and has a few plain words."""
    words = [word for word in line.split() if word.strip(".,;!").isalpha()]
    return line[:1].isupper() and line.endswith((".", "!")) and len(words) >= _FEWEST_WORDS


def paths_in(line: str) -> list[str]:
    """Return the relative paths of files. Without a suffix, one could not be told from a value such as Europe/Oslo."""
    return [path for path in re.findall(_RELATIVE_PATH, line) if re.search(r"\.[A-Za-z]\w*$", path)]


def project_words(line: str, answers: Answers) -> set[str]:
    """Return the words of the paths in `line` that are in neither the task nor the answers.

    Such a file belongs to the project, so its name is no value of this task, even where the task has the same word.
    """
    work = (answers.task, answers.rejected, answers.accepted)
    paths = [path for path in paths_in(line) if not any(path in text for text in work)]
    return set(pieces.words(" ".join(paths)))


def is_filler(line: str, lines: int) -> bool:
    """Whether `line` is a heading, only a word or two, or a count of the findings in an output of `lines` lines."""
    words = pieces.words(line)
    if line.endswith((":", "\uff1a")) or len(words) + len(pieces.quoted(line)) < _FEWEST_WORDS:
        return True
    leading = [word for word in words[:2] if word.isdecimal()]
    return lines > 1 and any(len(word) < 4 and int(word) <= lines for word in leading)


def is_printed_data(output: str) -> bool:
    """Whether `output` holds an object or a list that is printed over several lines."""
    return any(line.rstrip().endswith(("{", "[")) for line in output.splitlines())


def names_a_service(line: str) -> bool:
    return bool(_SERVICE.search(pieces.QUOTED.sub("x", line)))


def framing(output: str) -> set[str]:
    """Return the lines that only introduce or sum up the others.

    These are lines above indented lines and, if any line starts with a position such as "line 3:", those that do not.
    """
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    found = {line.strip() for line, below in pairwise(lines) if _indent(below) > _indent(line)}
    located = {line.strip() for line in lines if _POSITION.match(line.strip())}
    if located:
        found.update(line.strip() for line in lines)
    return found - located


def as_sentence(text: str) -> str:
    """Add a full stop, unless `text` ends in sentence punctuation or in a script that has its own."""
    last = text[-1:]
    if last in ".!?。\uff01\uff1f।" or pieces.is_caseless(last):
        return text
    return f"{text}."


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _tells_found(clause: str, answers: Answers, found: str) -> bool:
    """Whether `clause` reports what the check found in this answer, as in "(got 12)"."""
    if found and pieces.count(pieces.unquoted(found), clause):
        return True
    values = pieces.quoted(clause)
    in_brackets = clause.lstrip()[0] in "([\uff08"
    if in_brackets and re.search(r"\w=", clause):  # a validator's details
        return True
    if in_brackets and values and all(value in answers.rejected and value not in answers.keys for value in values):
        return True
    words = pieces.words(pieces.QUOTED.sub("", clause))
    is_remark = len(words) <= _SHORT_REMARK
    if values:
        return (in_brackets or is_remark) and any(map(answers.was_found, values))
    if len(words) == 1 and clause.startswith(" -"):
        return answers.was_found(words[0])
    if not is_remark or len(words) < 2:
        return False
    if _NOTHING_FOUND.search(clause) or any(map(answers.is_measure, words)):
        return True
    return answers.was_found(words[-1]) or answers.was_found(words[-1].lower())
