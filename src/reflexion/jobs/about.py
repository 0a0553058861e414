"""How a setting presents itself, in the job file that `reflexion init` writes and on the command line."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

from pydantic import BaseModel
from pydantic.fields import FieldInfo

FLAG = "flag"  # the `option` of a setting that is on or off
_OPENING = """\
# A reflexion job. Run it with: reflexion run --job reflexion.toml "your task"
# Paths start from this file's folder. An option on the command line wins over its setting here."""
_COMMENTS_AT = 34  # the column


@dataclass(frozen=True)
class About:
    """`example` is a value in TOML, which the written file sets if it `is_active`. A `heading` starts a group there.

    A setting is an option too if `option` names its value, as in `--seed N`.
    """

    text: str
    example: str = ""
    _: KW_ONLY
    option: str = ""
    option_name: str = ""
    heading: str = ""
    is_active: bool = False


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
