"""Writing a playbook, and telling whether that would lose someone's edits."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reflexion import folders
from reflexion.core.errors import InputError
from reflexion.core.text import encodable
from reflexion.memory.playbook.contents import Section
from reflexion.memory.playbook.reading import EXAMPLES, RULES

_NOTE = "<!-- Each bullet is a rule that the model is told. Edit them as you like. -->"


def require_folder(folder: Path) -> None:
    """Raise an error if `folder` could not be written, so that this is known before any model is paid."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"the playbook {folder} cannot be written; name a folder that you may write to")


def has_edits(folder: Path) -> bool:
    """Whether the playbook in `folder` differs from what was last written there from this machine."""
    if not any((folder / name).exists() for name in (RULES, EXAMPLES)):
        return False
    with suppress(OSError):
        return notes_on(folder, ".written").read_text() != _digest(folder)
    return True


def write(folder: Path, sections: Sequence[Section]) -> None:
    """Write a playbook. Each of its files is replaced atomically, and the folder's other files stay."""
    texts = {RULES: _rule_lines(sections), EXAMPLES: _example_lines(sections)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, lines in texts.items():
            text = encodable("".join(f"{line}\n" for line in lines))
            (folder / f".{name}.new").write_text(text, encoding="utf-8", newline="\n")
        for name in texts:
            (folder / f".{name}.new").replace(folder / name)
    except OSError as error:
        raise InputError(f"the playbook {folder} cannot be written: {error.strerror}") from None
    with suppress(OSError):  # without the record, the next write asks first
        record = notes_on(folder, ".written")
        folders.make_private(record)
        record.write_text(_digest(folder))


def notes_on(folder: Path, suffix: str) -> Path:
    """Return the path of a private file about a playbook. It is in `REFLEXION_HOME`, as a playbook holds no history."""
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    return folders.home() / "playbooks" / f"{name}{suffix}"


def _rule_lines(sections: Sequence[Section]) -> Iterator[str]:
    yield _NOTE
    for section in sections:
        yield ""
        yield f"## {section.title}"
        if section.kinds:
            yield f"<!-- for: {', '.join(section.kinds)} -->"
        if section.rules:
            yield ""
        for rule in section.rules:
            yield f"- {' '.join(rule.split())}"


def _example_lines(sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        heading = {}
        if section.kinds:
            heading = {"heading": section.title}
        for examples, marks in ((section.examples, heading), (section.unshown, heading | {"show": False})):
            for example in examples:
                yield json.dumps({"prompt": example.prompt, "target": example.answer, **marks}, ensure_ascii=False)


def _digest(folder: Path) -> str:
    return " ".join(hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in (RULES, EXAMPLES))
