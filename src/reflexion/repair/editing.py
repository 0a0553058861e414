"""The tools of the built-in agent. They reach only the project's own text files, in the copy."""

import io
import posixpath
import re
import sys
import tokenize
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

from reflexion.core.errors import AttemptFailed, did_you_mean
from reflexion.core.text import shorten
from reflexion.parsing.files import encoding_of
from reflexion.repair.definitions import Definition, constants, definitions, indented
from reflexion.repair.guard import Guard
from reflexion.repair.patch import File
from reflexion.repair.placeholders import has_no_body, leaves_code_out
from reflexion.repair.suspects import Suspect, suspects
from reflexion.repair.workspace import Workspace

_LARGEST_FILE = 500_000
_LINES = 120
_MATCHES = 30
_MOST_NAMESAKES = 20
_ALIKE = 0.6
_CLEARLY = 0.2  # a lead in similarity that counts as clear
_LEFT_OUT = (
    "that leaves code out, and a comment or a placeholder seems to stand for it; nothing was changed. Give the whole"
    " function. If the code is meant to go, add no comment"
)
_PROSE = (".md", ".rst", ".txt", ".lock", ".min.js")


class Editing:
    """The project's files for one attempt, with the tools that edit them.

    Texts are held with LF line ends. When a file is saved, it keeps its own line ends and encoding. The docstrings of
    `read`, `search`, `edit` and `rewrite` are shown to the model.
    """

    def __init__(self, workspace: Workspace, guard: Guard, new_files: Iterable[str], log: str) -> None:
        self._folder = workspace.copy
        self._guard = guard
        self._texts: dict[str, str] = {}
        for name in sorted({*workspace.sources, *new_files}):
            text = self._load(name)
            if text is not None:
                self._texts[name] = text
        tests = {name: text for name, text in self._texts.items() if guard.protects(name)}
        self._code = [name for name in self._texts if name not in tests and not name.endswith(_PROSE)]
        self._suspects = suspects(log, {name: self._texts[name] for name in self._code}, tests)
        self.edited = False

    def overview(self) -> str:
        """Return the code that the failure points to, or else a list of the files."""
        by_file: dict[str, list[str]] = {}
        for one in self._suspects:
            by_file.setdefault(one.path, []).append(one.definition.text_in(self._texts[one.path]))
        shown = (f"# {path}\n" + "\n\n".join(parts) for path, parts in by_file.items())
        return "\n\n".join(shown) or "\n".join(f"# {name}" for name in self._code[:100])

    def is_new(self, code: str) -> bool:
        """Whether `code` has a function whose text is not in the overview."""
        return any(one.text_in(code) not in self.overview() for one in definitions(code))

    def read(self, path: str, line: int = 1) -> str:
        """Show a file from a line on."""
        lines = self._texts[self._existing_name(path)].split("\n")
        start = max(line - 1, 0)
        shown = lines[start : start + _LINES]
        if start + _LINES < len(lines):
            shown.append(f"[{len(lines)} lines; go on at line {start + _LINES + 1}]")
        return "\n".join(shown)

    def search(self, text: str) -> str:
        """Find the file names and lines that have this text."""
        wanted = text.strip().casefold()
        found = [name for name in self._texts if wanted in name.casefold()]
        for name, content in self._texts.items():
            if wanted not in content.casefold():
                continue
            lines = enumerate(content.split("\n"), start=1)
            found += [f"{name}:{number}: {shorten(line, 160)}" for number, line in lines if wanted in line.casefold()]
        shown = found[:_MATCHES]
        if len(found) > _MATCHES:
            shown.append(f"[{len(found) - _MATCHES} more]")
        return "\n".join(shown) or "Nothing found."

    def edit(self, path: str, old: str, new: str) -> str:
        """Replace old, which must occur once, by new. With an empty old, make a new file."""
        name = self._existing_name(path) if old else self._new_name(path)
        if self._guard.protects(name):
            raise AttemptFailed(f"{name} belongs to the check and must not be changed; mend the code instead")
        text = self._texts.get(name, "")
        if old and text.count(old) != 1:
            raise AttemptFailed(f"old occurs {text.count(old)} times in {name}; copy it exactly, with enough lines")
        _refuse_placeholders(old, new)
        self._save({name: text.replace(old, new) if old else new})
        return "Done."

    def rewrite(self, code: str) -> str:
        """Replace each function that this code defines, and finish."""
        code = indented(code, "")
        written = [one for one in definitions(code) if not has_no_body(one.text_in(code))]
        if definitions(code) and not written:
            raise AttemptFailed(_LEFT_OUT)
        originals: dict[Definition, Suspect] = {}
        for one in written:
            original = self._original_of(one, code)
            if original:
                originals[one] = original
        if not originals:
            raise AttemptFailed("that code defines no function of the project; give a whole one, or use edit")
        helpers = [one for one in written if one not in originals]
        versions: dict[Suspect, str] = {}
        for one, original in originals.items():
            # A reply may also quote the old version, which must not replace the new one.
            if original not in versions or one.text_in(code) != self._text_of(original):
                versions[original] = one.text_in(code)
        texts = {original.path: self._texts[original.path] for original in versions}
        for original in sorted(versions, key=lambda original: original.definition.start, reverse=True):
            new = versions[original]
            _refuse_placeholders(self._text_of(original), new)
            called = [one.text_in(code) for one in helpers if f"{one.name}(" in new]
            with_helpers = "\n\n\n".join([new, *called])
            texts[original.path] = _with_function(texts[original.path], original.definition, with_helpers)
        for path, text in texts.items():
            if path.endswith(".py"):
                functions = "\n".join(new for original, new in versions.items() if original.path == path)
                texts[path] = _with_imports(_with_constants(text, code), code, functions)
        self._save(texts)
        return "Done."

    def _original_of(self, written: Definition, code: str) -> Suspect | None:
        """Return the project's function that `written` is a new version of, or None. Raise if that is ambiguous."""
        new = written.text_in(code)
        files = (name for name in self._code if written.name in self._texts[name])
        named = [
            Suspect(name, one) for name in files for one in definitions(self._texts[name]) if one.name == written.name
        ]
        if written.owner:
            named = [one for one in named if one.definition.owner == written.owner]
        headings = re.findall(r"(?m)^(?:#|//) *(\S+)$", "\n".join(code.split("\n")[: written.start]))
        in_file = [one for one in named if headings and one.path == headings[-1]]
        same_signature = [one for one in in_file or named if _signature(self._text_of(one)) == _signature(new)]
        rivals = (same_signature or in_file or named)[:_MOST_NAMESAKES]
        likeness = {one: SequenceMatcher(None, self._text_of(one), new).ratio() for one in rivals}
        rivals.sort(key=likeness.__getitem__, reverse=True)
        shown = [one for one in rivals if one in self._suspects]
        if len(rivals) == 1:  # it may be a new helper that happens to have this name
            if shown or same_signature or in_file or likeness[rivals[0]] > _ALIKE:
                return rivals[0]
            return None
        if len(shown) == 1 and likeness[rivals[0]] - likeness[shown[0]] < _CLEARLY:
            return shown[0]
        if rivals and (rivals[0] not in shown or likeness[rivals[0]] == likeness[rivals[1]]):
            raise AttemptFailed(f"{written.name} is defined more than once; use edit")
        return rivals[0] if rivals else None

    def _text_of(self, function: Suspect) -> str:
        return function.definition.text_in(self._texts[function.path])

    def _existing_name(self, path: str) -> str:
        """Return the project's name for `path`, which must be one of its text files."""
        for name in (posixpath.normpath(path), posixpath.normpath(f"{self._guard.within}/{path}")):
            if name in self._texts:
                return name
        raise AttemptFailed(f"{path} is no text file of the project{did_you_mean(path, self._texts)}")

    def _new_name(self, path: str) -> str:
        """Return the project's name for `path`, which must be inside the project and new or empty."""
        name = posixpath.normpath(path)
        place = self._folder / name
        if "\0" in name or name.startswith(("/", "../", ".git/")) or place.resolve() != place:
            raise AttemptFailed(f"{path} is outside the project")
        if place.exists() and self._texts.get(name) != "":
            raise AttemptFailed(f"{name} exists; give the text to replace as old")
        return name

    def _load(self, name: str) -> str | None:
        path = self._folder / name
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            return None
        file = File.at(path)
        if not file or b"\0" in file.data:
            return None
        return file.data.decode(_encoding(file.data), "surrogateescape").replace("\r\n", "\n")

    def _save(self, texts: Mapping[str, str]) -> None:
        """Write the texts. If any of them cannot be encoded, none is written."""
        files = {name: self._encoded(name, text) for name, text in texts.items()}
        for name, file in files.items():
            file.write(self._folder / name)
        self._texts.update(texts)
        self.edited = True

    def _encoded(self, name: str, text: str) -> File:
        old = File.at(self._folder / name) or File(b"")
        encoding = _encoding(old.data)
        before = old.data.decode(encoding, "surrogateescape")
        # Some encodings have two codes for one character, so a line that stays keeps its exact bytes.
        kept = dict(zip(before.split("\n"), old.data.split(b"\n"), strict=True))
        lines = _with_line_ends(text, before).split("\n")
        if encoding.lower().endswith("sig"):
            return replace(old, data="\n".join(lines).encode(encoding, "surrogateescape"))
        try:
            encoded = [kept.get(line) or line.encode(encoding, "surrogateescape") for line in lines]
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise AttemptFailed(f"{name} is in {encoding}, which has no {character!r}; write that otherwise") from None
        return replace(old, data=b"\n".join(encoded))


def _encoding(data: bytes) -> str:
    """Return the encoding that the file declares, as Python files may, or else the one that it seems to have."""
    with suppress(SyntaxError):
        declared, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        if declared != "utf-8":
            return declared
    return encoding_of(io.BytesIO(data))


def _refuse_placeholders(old: str, new: str) -> None:
    if leaves_code_out(old, new):
        raise AttemptFailed(_LEFT_OUT)


def _signature(function: str) -> str:
    """Return a function's first line without spaces, types and defaults, which still tells a method or setter apart."""
    return re.sub(r"\s|(?<=\w)[:=][^,()]*|(?<=\)).*", "", function.partition("\n")[0])


def _with_function(source: str, old: Definition, new: str) -> str:
    lines = source.split("\n")
    indent = re.split(r"\S", lines[old.start], maxsplit=1)[0]
    lines[old.start : old.end] = [indented(new, indent)]
    return "\n".join(lines)


def _with_line_ends(text: str, old: str) -> str:
    """`text` with the line ends that most of `old` has. In a file that mixes them, each line keeps its own."""
    lines = old.split("\n")[:-1]
    ends = {line.removesuffix("\r"): "\r\n" if line.endswith("\r") else "\n" for line in lines}
    if 2 * old.count("\r\n") > len(lines):
        usual = "\r\n"
    else:
        usual = "\n"
    *whole, last = text.split("\n")
    return "".join(line + ends.get(line, usual) for line in whole) + last


def _with_constants(source: str, code: str) -> str:
    """Return `source` with its constants set to the values that `code` gives them."""
    lines = source.split("\n")
    written = constants(code)
    for name, old in reversed(constants(source).items()):
        if name in written:
            new = written[name].text_in(code)
            if new not in old.text_in(source).split("  #")[:1]:
                _refuse_placeholders(old.text_in(source), new)
                lines[old.start : old.end] = [new]
    return "\n".join(lines)


def _with_imports(source: str, code: str, function: str) -> str:
    """Return `source` plus the standard-library imports in `code` that `function` needs and `source` lacks."""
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
