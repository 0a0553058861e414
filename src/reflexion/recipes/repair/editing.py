"""The tools of the built-in agent. They reach only the project's own text files, in the copy."""

import posixpath
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher

from reflexion.core.errors import AttemptFailed, did_you_mean
from reflexion.core.text import shorten
from reflexion.recipes.repair.definitions import Definition, constants, definitions, indented
from reflexion.recipes.repair.guard import Guard
from reflexion.recipes.repair.patch import File
from reflexion.recipes.repair.suspects import Suspect, suspects
from reflexion.recipes.repair.workspace import Workspace

_LARGEST_FILE = 500_000
_LINES, _MATCHES = 120, 30
_PROSE = (".md", ".rst", ".txt", ".lock", ".min.js")


class Editing:
    """One attempt's view of the files. Texts have plain line ends; a file keeps its own, and its encoding."""

    def __init__(self, workspace: Workspace, guard: Guard, new_files: Iterable[str], log: str) -> None:
        self._folder, self._guard = workspace.copy, guard
        self._texts = {
            name: text for name in sorted({*workspace.sources, *new_files}) if (text := self._load(name)) is not None
        }
        tests = {name: text for name, text in self._texts.items() if guard.protects(name)}
        self._code = [name for name in self._texts if name not in tests and not name.endswith(_PROSE)]
        self._suspects = suspects(log, {name: self._texts[name] for name in self._code}, tests)
        self.edited = False

    def overview(self) -> str:
        """The code that the failure points to; or else the files' names."""
        by_file: dict[str, list[str]] = {}
        for one in self._suspects:
            by_file.setdefault(one.path, []).append(one.definition.text_in(self._texts[one.path]))
        shown = (f"# {path}\n" + "\n\n".join(parts) for path, parts in by_file.items())
        return "\n\n".join(shown) or "\n".join(f"# {name}" for name in self._code[:100])

    def is_new(self, code: str) -> bool:
        """Whether `code` has a function in a form that the overview lacks."""
        return any(one.text_in(code) not in self.overview() for one in definitions(code))

    def read(self, path: str, line: int = 1) -> str:
        """Show a file from a line on."""
        lines, start = self._texts[self._known(path)].split("\n"), max(line - 1, 0)
        more = f"\n[{len(lines)} lines; go on at line {start + _LINES + 1}]" if start + _LINES < len(lines) else ""
        return "\n".join(lines[start : start + _LINES]) + more

    def search(self, text: str) -> str:
        """Find the file names and lines that have this text."""
        wanted = text.strip().casefold()
        found = [name for name in self._texts if wanted in name.casefold()]
        for name, content in self._texts.items():
            lines = enumerate(content.split("\n"), start=1) if wanted in content.casefold() else ()
            found += [f"{name}:{number}: {shorten(line, 160)}" for number, line in lines if wanted in line.casefold()]
        more = [f"[{len(found) - _MATCHES} more]"] * (len(found) > _MATCHES)
        return "\n".join(found[:_MATCHES] + more) or "Nothing found."

    def edit(self, path: str, old: str, new: str) -> str:
        """Replace old, which must occur once, by new. With an empty old, make a new file."""
        name = self._known(path) if old else self._unused(path)
        if self._guard.protects(name):
            raise AttemptFailed(f"{name} belongs to the check and must not be changed; mend the code instead")
        text = self._texts.get(name, "")
        if old and text.count(old) != 1:
            raise AttemptFailed(f"old occurs {text.count(old)} times in {name}; copy it exactly, with enough lines")
        self._save(name, text.replace(old, new) if old else new)
        return "Done."

    def rewrite(self, code: str) -> str:
        """Replace each function that this code defines, and finish."""
        code = indented(code, "")
        written = definitions(code)
        homes = {one: home for one in written if (home := self._home(one, code))}
        if not homes:
            raise AttemptFailed("that code defines no function of the project; give a whole one, or use edit")
        for one, path in ((one, home.path) for one, home in homes.items()):
            text = self._texts[path]
            old = next(
                old for old in definitions(text) if (old.name, old.owner) == (one.name, homes[one].definition.owner)
            )
            lines, new = text.split("\n"), one.text_in(code)
            helpers = [other.text_in(code) for other in written if other not in homes and f"{other.name}(" in new]
            indent = re.split(r"\S", lines[old.start], maxsplit=1)[0]
            lines[old.start : old.end] = [indented("\n\n\n".join([new, *helpers]), indent)]
            text = "\n".join(lines)
            self._save(path, _with_imports(_with_constants(text, code), code, new) if path.endswith(".py") else text)
        return "Done."

    def _home(self, written: Definition, code: str) -> Suspect | None:
        """The function that `written` is a new version of. Of namesakes: one that was shown, the most alike."""

        def fit(one: Suspect) -> tuple[bool, bool, float]:
            likeness = SequenceMatcher(None, one.definition.text_in(self._texts[one.path]), written.text_in(code))
            return (
                bool(written.owner) and one.definition.owner == written.owner,
                one in self._suspects,
                likeness.ratio(),
            )

        files = (name for name in self._code if written.name in self._texts[name])
        named = [
            Suspect(name, one) for name in files for one in definitions(self._texts[name]) if one.name == written.name
        ]
        ranked = sorted(named[:20], key=fit, reverse=True)
        if len(ranked) > 1 and (fit(ranked[0]) == fit(ranked[1]) or not any(fit(ranked[0])[:2])):
            raise AttemptFailed(f"{written.name} is defined more than once; use edit")
        return ranked[0] if ranked else None

    def _known(self, path: str) -> str:
        for name in (posixpath.normpath(path), posixpath.normpath(f"{self._guard.within}/{path}")):
            if name in self._texts:
                return name
        raise AttemptFailed(f"{path} is no text file of the project{did_you_mean(path, self._texts)}")

    def _unused(self, path: str) -> str:
        name = posixpath.normpath(path)
        place = self._folder / name
        if "\0" in name or name.startswith(("/", "../", ".git/")) or place.resolve() != place:
            raise AttemptFailed(f"{path} is outside the project")
        if place.exists() and self._texts.get(name) != "":
            raise AttemptFailed(f"{name} exists; give the text to replace as old")
        return name

    def _load(self, name: str) -> str | None:
        path = self._folder / name
        file = File.at(path) if path.is_file() and path.stat().st_size <= _LARGEST_FILE else None
        if not file or b"\0" in file.data:
            return None
        return file.data.decode(_encoding(file.data)).replace("\r\n", "\n")

    def _save(self, name: str, text: str) -> None:
        old = File.at(self._folder / name) or File(b"")
        saved = _with_line_ends(text, old.data.decode(_encoding(old.data)))
        replace(old, data=saved.encode(_encoding(old.data))).write(self._folder / name)
        self._texts[name], self.edited = text, True


def _encoding(data: bytes) -> str:
    """One that gives each byte back as it was."""
    try:
        return "utf-8-sig" if data.decode().startswith("\ufeff") else "utf-8"
    except UnicodeDecodeError:
        return "latin-1"


def _with_line_ends(text: str, old: str) -> str:
    """`text` with the line ends that most of `old` has. In a file that mixes them, each line keeps its own."""
    lines = old.split("\n")[:-1]
    ends = {line.removesuffix("\r"): "\r\n" if line.endswith("\r") else "\n" for line in lines}
    usual = "\r\n" if 2 * old.count("\r\n") > len(lines) else "\n"
    *whole, last = text.split("\n")
    return "".join(line + ends.get(line, usual) for line in whole) + last


def _with_constants(source: str, code: str) -> str:
    """`source` with the values that `code` gives to its constants."""
    lines, written = source.split("\n"), constants(code)
    for name, old in reversed(constants(source).items()):
        if name in written and (new := written[name].text_in(code)) not in old.text_in(source).split("  #")[:1]:
            lines[old.start : old.end] = [new]
    return "\n".join(lines)


def _with_imports(source: str, code: str, function: str) -> str:
    """`source` with the standard library's imports in `code` that `function` needs and `source` lacks."""
    imports = re.finditer(r"(?m)^(?:import (\w+)|from (\w+) import ([\w, ]+))$", code)
    needed = [
        found[0]
        for found in imports
        if (found[1] or found[2]) in sys.stdlib_module_names
        and found[0] not in source.split("\n")
        and set(re.findall(r"\w+", found[1] or found[3])) & set(re.findall(r"\w+", function))
    ]
    first = re.search(r"(?m)^(?:import |from (?!__future__)|def |async def |class |@)", source)
    place = first.start() if first else 0
    return source[:place] + "".join(f"{line}\n" for line in needed) + source[place:]
