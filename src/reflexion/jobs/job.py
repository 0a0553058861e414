"""What a job holds, and reading one."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.limits import JOB_FILE_BYTES, NESTING, TooDeep, require_shallow
from reflexion.core.text import shorten
from reflexion.parsing.files import PathLike, read_file

# tomllib takes time and memory by the square of a dotted key's parts, so these are found first.
_DEEP_KEY = re.compile(
    rf"""(?m)(?:^|[\[{{,])(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){{{NESTING}}}"""
)


def _from_job_folder(path: Path, info: ValidationInfo) -> Path:
    with suppress(RuntimeError):  # "~a.json" names no user's home
        path = path.expanduser()
    return Path(info.context or "", path)


def _gguf_from_job_folder(model: str, info: ValidationInfo) -> str:
    if model.startswith("local:") and model.lower().endswith(".gguf"):
        return f"local:{_from_job_folder(Path(model.removeprefix('local:')), info)}"
    return model


def _store_from_job_folder(store: str, info: ValidationInfo) -> str:
    if "://" in store or store == ":memory:":
        return store
    return str(_from_job_folder(Path(store), info))


_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_File = Annotated[Path, AfterValidator(_from_job_folder)]
_Model = Annotated[str, AfterValidator(_gguf_from_job_folder)]
_Count = Annotated[int, Field(gt=0, strict=True)]
_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class _Budget(_Table):
    tokens: _Count | None = None
    money: _Amount | None = None
    seconds: _Amount | None = None
    calls: _Count | None = None


class _Batch(_Table):
    concurrency: _Count | None = None
    rate: _Amount | None = None
    columns: dict[str, str] = {}
    takeover: Annotated[float, Field(ge=1, le=3600)] = 15


class _Prompts(_Table):
    actor: _File | None = None
    critic: _File | None = None
    judge: _File | None = None


class _Lessons(_Table):
    """The options of `Lessons`, which holds the defaults. Only those that are set are passed on."""

    mode: Literal["similar", "recent"] = "similar"
    k: _Count | None = None
    tokens: _Count | None = None
    examples: Annotated[int, Field(ge=0, strict=True)] | None = None
    example_tokens: _Count | None = None
    match: Annotated[list[str], _ONE_OR_MORE] = []
    writer: _Model = "auto"
    embedder: str = "auto"
    embedder_url: str | None = None
    withhold: bool = True
    seed: int = 0
    approval: bool = False
    ttl_days: _Amount | None = None
    half_life_days: _Amount | None = None
    stale_days: _Amount | None = None
    cap: _Count | None = None


class Job(_Table):
    """The settings of a loop. `template.toml`, which `reflexion init` writes, explains each."""

    task: str | None = None
    user: str | None = None
    tags: Annotated[list[str], _ONE_OR_MORE] = []
    images: Annotated[list[_File], _ONE_OR_MORE] = []

    model: _Model | None = None
    agent: str | None = None
    base_url: str | None = None
    instructions: str = ""
    chain_of_thought: bool | str = False
    extract: Literal["auto", "python", "json", "answer", "text"] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: _Count | None = None
    seed: int | None = None
    context: _Count | None = None
    timeout: _Amount = 300
    retries: Annotated[int, Field(ge=0)] = 4
    cache: bool = False
    prices: dict[str, tuple[_Price, _Price]] = {}

    expect: str | None = None
    schema_: _File | None = Field(default=None, alias="schema")
    tests: Annotated[list[_File], _ONE_OR_MORE] = []
    test_files: Annotated[list[_File], _ONE_OR_MORE] = []
    check: Annotated[list[str], _ONE_OR_MORE] = []
    check_folder: _File = Field(default=Path(), validate_default=True)
    pass_env: Annotated[list[str], _ONE_OR_MORE] = []
    check_timeout: _Amount | None = None
    sandbox: str = "auto"
    judge: Annotated[list[str], _ONE_OR_MORE] = []
    judge_model: _Model | None = None
    judge_threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    judge_samples: _Count = 1
    human: bool = False
    no_check: bool = False

    allow: Annotated[list[str], _ONE_OR_MORE] = []
    protect: Annotated[list[str], _ONE_OR_MORE] = []
    clean: bool = False

    reflect: Literal["auto", "critic", "feedback", "panel", "rules", "retry"] = "auto"
    critic: _Model | None = None
    rules: dict[str, str] = {}
    attempts: _Count = 3
    window: Annotated[int, Field(ge=0)] = 3
    patience: _Count | None = None
    budget: _Budget = _Budget()
    prompts: _Prompts = _Prompts()

    batch: _Batch = _Batch()
    total: _Budget = _Budget()

    memory: bool = True
    playbook: _File | None = None
    answer_from_memory: Annotated[float, Field(gt=0, lt=1)] | None = None
    project: str | None = None
    lessons: _Lessons = _Lessons()
    store: Annotated[str, AfterValidator(_store_from_job_folder)] | None = None

    @property
    def learns(self) -> bool:
        return self.memory and not self.playbook and not self.no_check

    @property
    def has_a_check(self) -> bool:
        return bool(self.schema_ or self.expect is not None or self.tests or self.check or self.judge or self.human)

    @property
    def boxes_fix(self) -> bool:
        """A project's check often needs more than a sandbox allows, so `fix` uses one only where it is asked to."""
        return "sandbox" in self.model_fields_set and self.sandbox != "none"


def load(path: PathLike | None = None, options: Mapping[str, Any] | None = None) -> Job:
    """The job in the file at `path`, with `options` on top. Paths in the file start from the file's folder."""
    if path is None:
        job = Job()
    else:
        job = _validate(_read(path), Path(path))
    given = _validate(options or {}, None)
    changes = {name: getattr(given, name) for name in given.model_fields_set}
    for table in ("budget", "total", "batch", "lessons"):
        changes[table] = getattr(job, table).model_copy(update=getattr(given, table).model_dump(exclude_unset=True))
    if "check" in changes:
        changes["check_folder"] = given.check_folder
    if "playbook" in changes and changes.get("memory") is False:
        raise InputError("--no-memory rules out a playbook; leave out one or the other")
    if "playbook" in changes:
        changes["memory"] = True
    return job.model_copy(update=changes)


def _read(path: PathLike) -> dict[str, Any]:
    text = read_file(path, "the job file", JOB_FILE_BYTES)
    name = f"the job file {path}"
    if _DEEP_KEY.search(text):
        raise TooDeep(name)
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        raise TooDeep(name) from None
    except ValueError as error:
        raise InputError(f"{name} is not TOML: {shorten(str(error), 200)}") from None
    require_shallow(settings, name)
    return settings


def _validate(settings: Mapping[str, Any], file: Path | None) -> Job:
    try:
        return Job.model_validate(settings, context=file and file.parent)
    except ValidationError as errors:
        error = errors.errors()[0]
    keys = [str(key) for key in error["loc"] if isinstance(key, str) and key.isidentifier()][:2]
    option = "-".join(keys).removeprefix("lessons-").removeprefix("batch-").replace("_", "-")
    if file:
        name = f'"{".".join(keys)}" in {file}'
    else:
        name = f"--{option}"
    if error["type"] != "extra_forbidden":
        found = shorten(repr(error["input"]), 80)
        raise InputError(f"{name} {error['msg'].removeprefix('Input ')}, not {found}")
    known = [field.alias or key for key, field in Job.model_fields.items()]
    word = str(error["loc"][-1])
    if len(error["loc"]) > 1 and word in known:
        raise InputError(f"{name} is no setting; move {word} above the first [table]")
    hint = did_you_mean(
        word.lower(),
        [*_Budget.model_fields, *_Lessons.model_fields, *_Batch.model_fields] if len(error["loc"]) > 1 else known,
    )
    raise InputError(
        f'"{".".join(map(str, error["loc"]))}" in {file} is no setting{hint or "; reflexion init lists them"}'
    )
