"""A project's lessons as one marked list in a file such as AGENTS.md, by which a team shares them through git.

The store remembers which lines the list had when it last saw it. So a line that has come since is a teammate's new
lesson, one that has gone was retired or reworded, and neither is mistaken for a change of one's own. A line
also goes when an export is discarded or another branch is checked out. Git's history tells that from a removal.
"""

import hashlib
import json
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import ColumnElement, Connection

from reflexion.core.errors import InputError
from reflexion.core.limits import LESSON_CHARACTERS, TEXT_FILE_BYTES, too_large
from reflexion.core.text import harmless
from reflexion.memory import committed, lesson_rows, upkeep
from reflexion.memory.lesson import StoredLesson, normalised
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.storage import Storage
from reflexion.parsing.feedback import pieces
from reflexion.store.lookup import set_setting, setting
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import lessons

USUAL_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
START = "<!-- reflexion lessons: start -->"
END = "<!-- reflexion lessons: end -->"
_HEADING = "## Lessons from this project's checks"
_ITEM = re.compile(r"[-*+] +(\S.*)")
_CONFLICT = re.compile(r"(?m)^(?:<{7}|>{7}) ")
# In these files, @ makes an agent read in another file, and a comment could end the list.
_ESCAPES = {"<!--": "&lt;!--", " @": " \\@"}
_REWORDED = 0.5  # the share of words from which a new line is taken for one that has gone, in other words


class _Document:
    """A file, split around its list. Whatever its encoding, the rest is written back byte for byte."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = ""
        if path.exists():
            if path.stat().st_size > TEXT_FILE_BYTES:
                raise too_large(str(path), TEXT_FILE_BYTES)
            text = path.read_bytes().decode(errors="surrogateescape")
        if "\0" in text:
            raise InputError(f"{path} is not a text file in UTF-8; save it as one")
        self._text = text
        self._before, start, rest = text.partition(START)
        self._block, end, self._after = rest.partition(END)
        self.has_a_list = bool(start)
        if text.count(START) > 1 or text.count(END) != text.count(START) or (start and not end):
            raise InputError(f"{path} must have the line {START} once, and {END} once after it; mend it by hand")
        if _CONFLICT.search(self._block):
            raise InputError(f"the list of lessons in {path} has a merge conflict; keep the lines that you want")

    def rules(self) -> list[str]:
        return _items(self._block)

    def write(self, rules: list[str]) -> bool:
        """Return whether the file changed."""
        newline = "\r\n" if "\r\n" in self._text else "\n"
        block = newline.join([START, "", _HEADING, "", *(f"-{_escaped(' ' + rule)}" for rule in rules), "", END])
        if self.has_a_list:
            text = self._before + block + self._after
        elif self._text:
            text = self._text + newline * (1 if self._text.endswith("\n") else 2) + block + newline
        else:
            text = block + newline
        if text == self._text:
            return False
        try:
            self.path.write_bytes(text.encode(errors="surrogateescape"))
        except OSError as error:
            raise InputError(f"{self.path} cannot be written: {error.strerror}") from None
        return True


@dataclass(frozen=True)
class _Changes:
    """How a list has changed since the store last saw it. Lines are known by their digests.

    `committed` has every line that git has recorded on the way to this commit, and is None if it never had the list.
    `exported` has the store's revision at which an export from here wrote each line.
    """

    listed: set[str]
    new_rules: list[str]
    committed: set[str] | None
    exported: dict[str, int]

    def is_a_removal(self, digest: str, lesson: StoredLesson, rows: LessonRows) -> bool:
        """Whether a person took out this line, which has gone. Otherwise git put another version in the file's place.

        A line that was never committed here was taken out by hand if it was reworded, or if a line that was exported
        with it or after it is still there.
        """
        if self.committed is None or digest in self.committed:
            return True
        still_there = [revision for line, revision in self.exported.items() if line in self.listed]
        if digest in self.exported and max(still_there, default=-1) >= self.exported[digest]:
            return True
        earlier_wordings = {normalised(change.text) for change in rows.history(lesson.id)}
        new_wordings = [rule for rule in self.new_rules if normalised(rule) not in earlier_wordings]
        return any(pieces.likeness(rule, lesson.rule) >= _REWORDED for rule in new_wordings)


def has_a_list(path: Path) -> bool:
    return path.suffix.lower() == ".md" and path.is_file() and _Document(path).has_a_list


def take_in_all(storage: Storage, root: Path, user: str | None) -> None:
    for name in USUAL_FILES:
        if (root / name).is_file():
            take_in(storage, root / name, user)


def take_in(storage: Storage, path: Path, user: str | None) -> int:
    """Apply what has changed in the file's list since the store last saw it, and return how many lessons are new."""
    document = _Document(path)
    if not document.has_a_list:
        return 0
    rules = {_digest(rule): rule for rule in document.rules()}
    with storage.store.reading() as connection:
        if _last_seen(connection, storage, path, user).keys() == rules.keys():
            return 0
    ever_committed = _committed_lines(path)
    author = path.resolve().name
    new = 0
    with storage.writing(user) as rows:
        seen = _last_seen(rows.connection, storage, path, user)
        ids = {digest: seen[digest] for digest in rules if digest in seen}
        arrived = {digest: rule for digest, rule in rules.items() if digest not in seen}
        for digest, rule in arrived.items():
            lesson = storage.make(rule[:LESSON_CHARACTERS], None, user, (), {})
            known = rows.twin(lesson)
            if not known:
                known = upkeep.put(rows, _on_arrival(lesson, storage), author, "imported")
                new += 1
            elif known.status == "retired" and (known.may_return or _was_taken_out(known, author, rows)):
                known = rows.change(known, author, "restored", status="active", reason="", used_at=time.time())
            ids[digest] = known.id
        exported = _exported(rows.connection, storage, path, user)
        changes = _Changes(set(rules), list(arrived.values()), ever_committed, exported)
        gone = set(seen.values()) - set(ids.values())
        for lesson in rows.where(lessons.c.id.in_(gone)):
            digest = _digest(_on_one_line(lesson))
            if lesson.is_retired_for_good or digest not in seen:  # the latter has been reworded here meanwhile
                continue
            if changes.is_a_removal(digest, lesson, rows):
                upkeep.retire(rows, lesson, f"taken out of {author}", author)
            else:
                ids[digest] = lesson.id  # a later commit may yet show that it was removed
        _remember(rows.connection, storage, path, user, ids)
    return new


def export(storage: Storage, path: Path, user: str | None) -> tuple[int, bool]:
    """Take in the file's changes, and write the active lessons into it. Return their number, and if it changed."""
    take_in(storage, path, user)
    document = _Document(path)
    with lesson_rows.writing(storage.store) as rows:
        own: list[ColumnElement[bool]] = [lessons.c.scope.in_((scope_of(user), SHARED))]
        if storage.project:
            own.append(lessons.c.project == storage.store.project_key(storage.project))
        listed = set(document.rules())
        # A teammate's line keeps its spelling, where the lesson that was here already differs in case or a full stop.
        spellings = {normalised(rule): rule for rule in listed}
        found = {}
        for lesson in rows.where(*own):
            rule = spellings.get(normalised(lesson.rule), _on_one_line(lesson))
            if lesson.status == "active" or (rule in listed and _is_only_unused(lesson)):
                found[rule] = lesson
        # Lines keep their places, so that the diff shows only what has changed.
        rules = [rule for rule in document.rules() if rule in found]
        rules += sorted(found.keys() - listed, key=lambda rule: found[rule].created_at)
        has_changed = document.write(rules)
        _remember(rows.connection, storage, path, user, {_digest(rule): found[rule].id for rule in rules})
        earlier = _exported(rows.connection, storage, path, user)
        exported = {digest: earlier[digest] for digest in map(_digest, rules) if digest in earlier}
        exported |= {_digest(rule): rows.revision for rule in rules if rule not in listed}
        set_setting(rows.connection, "exported " + _name_of_the_setting(storage, path, user), json.dumps(exported))
    return len(rules), has_changed


def _items(block: str) -> list[str]:
    """Return a list's items. A formatter may have wrapped one onto indented lines."""
    unwrapped = re.sub(r"\r?\n[ \t]+(?=[^\s*+-])", " ", block)
    items = (_ITEM.fullmatch(line.strip()) for line in unwrapped.splitlines())
    return list(dict.fromkeys(_unescaped(item[1]) for item in items if item))


def _committed_lines(path: Path) -> set[str] | None:
    blocks = [text.partition(START)[2].partition(END)[0] for text in committed.versions_of(path) if START in text]
    if not blocks:
        return None
    rules = {rule for block in blocks for rule in _items(block)}
    return set(map(_digest, rules))


def _was_taken_out(lesson: StoredLesson, file_name: str, rows: LessonRows) -> bool:
    """Whether the lesson was last retired because its line had gone from this file."""
    authors = [change.author for change in rows.history(lesson.id) if change.action == "retired"]
    return authors[-1:] == [file_name]


def _is_only_unused(lesson: StoredLesson) -> bool:
    """Whether it waits for approval here, or has gone stale here. That is no reason to take it from the team."""
    return lesson.status == "pending" or lesson.may_return


def _on_arrival(lesson: StoredLesson, storage: Storage) -> StoredLesson:
    if storage.policy.approval:
        return replace(lesson, status="pending")
    return lesson


def _last_seen(connection: Connection, storage: Storage, path: Path, user: str | None) -> dict[str, str]:
    """Return the id of the lesson for each line that the list had, by the line's digest."""
    seen: dict[str, str] = json.loads(setting(connection, _name_of_the_setting(storage, path, user)) or "{}")
    return seen


def _exported(connection: Connection, storage: Storage, path: Path, user: str | None) -> dict[str, int]:
    """Return the store's revision at which an export wrote each line, by the line's digest."""
    name = "exported " + _name_of_the_setting(storage, path, user)
    revisions: dict[str, int] = json.loads(setting(connection, name) or "{}")
    return revisions


def _remember(connection: Connection, storage: Storage, path: Path, user: str | None, ids: dict[str, str]) -> None:
    set_setting(connection, _name_of_the_setting(storage, path, user), json.dumps(ids))


def _name_of_the_setting(storage: Storage, path: Path, user: str | None) -> str:
    """Each checkout has its own, since worktrees share a project and may be at different commits."""
    return "list " + storage.store.digest(json.dumps([storage.project, str(path.resolve()), user]))


def _on_one_line(lesson: StoredLesson) -> str:
    return " ".join(harmless(lesson.rule).split())


def _escaped(text: str) -> str:
    for plain, escaped in _ESCAPES.items():
        text = text.replace(plain, escaped)
    return text


def _unescaped(text: str) -> str:
    text = f" {text}"
    for plain, escaped in _ESCAPES.items():
        text = text.replace(escaped, plain)
    return " ".join(text.split())


def _digest(rule: str) -> str:
    return hashlib.sha256(normalised(rule).encode(errors="replace")).hexdigest()[:16]
