"""The job file that `reflexion init` writes, made from the descriptions of the settings."""

from collections.abc import Iterator

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from reflexion.settings.about import About

_OPENING = """\
# A reflexion job. Run it with: reflexion run --job reflexion.toml "your task"
# Paths start from this file's folder. An option on the command line wins over its setting here."""
_COMMENTS_AT = 34  # the column


def settings_of(table: type[BaseModel]) -> Iterator[tuple[str, FieldInfo, About]]:
    """Each setting, under the name that a job file has for it."""
    for name, field in table.model_fields.items():
        about = next(one for one in field.metadata if isinstance(one, About))
        yield field.alias or name, field, about


def template_of(job: type[BaseModel]) -> str:
    """A job file that explains every setting."""
    lines = [_OPENING]
    for name, field, about in settings_of(job):
        if isinstance(field.default, BaseModel):
            lines += ["", f"# {about.text}", f"# [{name}]"]
            lines += [_line(key, its) for key, _, its in settings_of(type(field.default))]
        elif isinstance(field.default, dict):
            lines += ["", f"# {about.text}", f"# [{name}]", f"# {about.example}"]
        else:
            if about.heading:
                lines += ["", f"# {about.heading}"]
            lines.append(_line(name, about))
    return "\n".join(lines) + "\n"


def _line(name: str, about: About) -> str:
    setting = f"{name} = {about.example}"
    if not about.is_active:
        setting = f"# {setting}"
    return f"{setting:{_COMMENTS_AT}}  # {about.text}"
