"""Every setting of a job. The command line's options and the file of `reflexion init` are made from these."""

import re
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationInfo,
    create_model,
    model_validator,
)

from reflexion.settings.about import FLAG, About
from reflexion.settings.lessons import Policy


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


def _extension(text: str) -> str:
    if not re.fullmatch(r"[\w.+-]{1,40}", text):
        raise ValueError("give a file's extension, as in .js")
    if "." in text:
        return text
    return f".{text}"


_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_File = Annotated[Path, AfterValidator(_from_job_folder)]
_Texts = Annotated[list[str], _ONE_OR_MORE]
_Files = Annotated[list[_File], _ONE_OR_MORE]
_Model = Annotated[str, AfterValidator(_gguf_from_job_folder)]
_Count = Annotated[int, Field(gt=0, strict=True)]
_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class _Budget(_Table):
    tokens: Annotated[_Count | None, About("Stop after this many tokens.", "20_000", option="N")] = None
    money: Annotated[_Amount | None, About("Stop after this many US dollars.", "0.10", option="USD")] = None
    seconds: Annotated[_Amount | None, About("Stop after this many seconds.", "600", option="S")] = None
    calls: Annotated[_Count | None, About("Stop after this many model calls.", "10", option="N")] = None


class _Batch(_Table):
    concurrency: Annotated[
        _Count | None,
        About(
            "Tasks under way at once; 4 by default, 1 with the local model or a person.",
            "4",
            option="N",
            option_name="concurrency",
        ),
    ] = None
    rate: Annotated[_Amount | None, About("The most model calls a minute.", "60", option="N", option_name="rate")] = (
        None
    )
    takeover: Annotated[
        float,
        Field(ge=1, le=3600),
        About("With --temporal: seconds of silence until a worker's tasks go to another.", "15"),
    ] = 15
    columns: Annotated[
        dict[str, str], About("The task file's own names for its columns.", '{ prompt = "question" }')
    ] = {}


class _Prompts(_Table):
    actor: Annotated[_File | None, About("The actor's.", '"actor.txt"')] = None
    critic: Annotated[_File | None, About("The critic's.", '"critic.txt"')] = None
    judge: Annotated[_File | None, About("The judge's.", '"judge.txt"')] = None


class _ModelSettings(_Table):
    context: _Count | None = None
    reasoning_effort: _Effort | None = None
    options: dict[str, JsonValue] = {}


class _LessonModels(_Table):
    """The settings of `[lessons]` that name a model. The others are the fields of `Policy`."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    writer: Annotated[
        _Model, About('The model that words the rules: by default the critic\'s; or a name, or "none".', '"auto"')
    ] = "auto"
    embedder: Annotated[
        str, About('Or "minilm", "none", "provider:name", or a bare name on embedder_url.', '"auto"')
    ] = "auto"
    embedder_url: Annotated[
        str | None, About("An OpenAI-compatible server for embeddings.", '"http://localhost:11434/v1"')
    ] = None

    @property
    def policy(self) -> Policy:
        return Policy(**self.model_dump(exclude=set(_LessonModels.model_fields)))

    @model_validator(mode="after")
    def _is_a_policy(self) -> Self:
        _ = self.policy
        return self


if TYPE_CHECKING:
    _Lessons = _LessonModels
else:
    _Lessons = create_model(
        "_Lessons", __base__=_LessonModels, **{field.name: (field.type, field.default) for field in fields(Policy)}
    )


class Job(_Table):
    """The settings of a loop."""

    model: Annotated[
        _Model | None,
        About(
            "The model: provider:name, local, local:OWNER/REPOSITORY, local:FILE.gguf, or a bare name on a server.",
            '"local"',
            option="M",
            heading="Who answers.",
            is_active=True,
        ),
    ] = None
    agent: Annotated[
        str | None,
        About(
            "Or a command as the agent: it gets the brief on stdin, or as the file {}.",
            '"my-agent --print"',
            option="CMD",
        ),
    ] = None
    base_url: Annotated[
        str | None,
        About(
            "An OpenAI-compatible server, for bare names. Its key is read from REFLEXION_API_KEY.",
            '"http://localhost:11434/v1"',
            option="URL",
        ),
    ] = None

    tests: Annotated[
        _Files,
        About(
            "Check with a pytest file or bare asserts, or several. They run in the sandbox.",
            '"test_solution.py"',
            option="FILE",
            heading="The checks. Give at least one; with several, all must pass.",
        ),
    ] = []
    check: Annotated[
        _Texts,
        About(
            "Check with a command: it gets the output on stdin and as the file {}, and passes with status 0.",
            '"python check.py {}"',
            option="CMD",
        ),
    ] = []
    schema_: Annotated[
        _File | None, About("Check with a JSON Schema, which the model is shown too.", '"schema.json"', option="FILE")
    ] = Field(default=None, alias="schema")
    expect: Annotated[
        str | None, About("Check against this answer, which the model is never shown.", '"42"', option="TEXT")
    ] = None
    judge: Annotated[
        _Texts,
        About(
            "Have a model judge by one criterion or several.",
            '["It is polite.", "It names a date."]',
            option="CRITERIA",
        ),
    ] = []
    human: Annotated[bool, About("Give the verdict yourself, at the terminal.", "true", option=FLAG)] = False
    no_check: Annotated[bool, About("Answer once, with no check.", "true", option=FLAG)] = False

    test_files: Annotated[
        _Files,
        About("Files and folders that the tests need beside them.", '["data.csv"]', heading="How the checks run."),
    ] = []
    check_folder: Annotated[_File, About("Where check commands run.", '"."')] = Field(
        default=Path(), validate_default=True
    )
    suffix: Annotated[
        Annotated[str, AfterValidator(_extension)] | None,
        About("The extension of a check's file {}; by default that of the answer's language.", '".js"', option="EXT"),
    ] = None
    pass_env: Annotated[
        _Texts,
        About("A key's variable that check commands and the agent may have.", '["OPENAI_API_KEY"]', option="NAME"),
    ] = []
    check_timeout: Annotated[
        _Amount | None,
        About("The seconds that a check may take; by default 10 for tests and 60 for a command.", "60", option="S"),
    ] = None
    sandbox: Annotated[
        str, About("auto, bubblewrap, landlock or seatbelt; none runs code unprotected.", '"auto"', option="NAME")
    ] = "auto"
    judge_model: Annotated[_Model | None, About("Another model for the judge.", '"openai:gpt-4o"', option="M")] = None
    judge_threshold: Annotated[
        Annotated[float, Field(gt=0, le=1)] | None,
        About("Score the criteria, and pass from this mean on. By default each must pass.", "0.85", option="0..1"),
    ] = None
    judge_samples: Annotated[_Count, About("Ask the judge this many times.", "1")] = 1

    allow: Annotated[
        _Texts,
        About(
            "Tests or settings that the agent may change.",
            '["tests/test_new.py"]',
            option="GLOB",
            heading='For "reflexion fix" alone. Its check has 600 seconds, and a sandbox only if one is set.',
        ),
    ] = []
    protect: Annotated[
        _Texts, About("Further files that the agent may not change.", '["migrations"]', option="GLOB")
    ] = []
    clean: Annotated[bool, About("Start each attempt from the project as it is.", "true", option=FLAG)] = False

    task: Annotated[
        str | None,
        About(
            "The task, if none is given on the command line.",
            '"Write slugify(text)."',
            heading="The task, and whose run it is.",
        ),
    ] = None
    user: Annotated[str | None, About("Whose runs and lessons these are.", '"ada"', option="NAME")] = None
    tags: Annotated[_Texts, About("Labels for the task.", '["invoices"]')] = []
    images: Annotated[
        _Files, About("An image that belongs to the task.", '["invoice.png"]', option="FILE", option_name="image")
    ] = []

    reflect: Annotated[
        Literal["auto", "critic", "feedback", "panel", "rules", "retry"],
        About(
            "auto (the default), feedback, critic, panel, rules or retry.",
            '"auto"',
            option="HOW",
            heading="What happens after a failure.",
            is_active=True,
        ),
    ] = "auto"
    attempts: Annotated[_Count, About("The most attempts; 3 by default.", "3", option="N", is_active=True)] = 3
    critic: Annotated[_Model | None, About("Another model for the critic.", '"openai:gpt-4o"', option="M")] = None
    window: Annotated[int, Field(ge=0), About("How many of the latest reflections an attempt is shown.", "3")] = 3
    patience: Annotated[_Count | None, About("Stop after this many attempts without a better score.", "2")] = None

    instructions: Annotated[
        str,
        About(
            "The actor's system message.", '"You write tidy Python."', option="TEXT", heading="How the model is asked."
        ),
    ] = ""
    chain_of_thought: Annotated[
        bool | str, About("Ask for reasoning first. A job file may give its own wording.", "true", option=FLAG)
    ] = False
    extract: Annotated[
        Literal["auto", "python", "json", "answer", "text"] | None,
        About(
            "The answer in a reply: auto, python, json, answer or text. By default the checks decide.",
            '"auto"',
            option="WHAT",
        ),
    ] = None
    temperature: Annotated[Annotated[float, Field(ge=0, le=2)] | None, About("The actor's temperature.", "0.5")] = None
    max_tokens: Annotated[_Count | None, About("The actor's longest reply, with its thinking.", "1024", option="N")] = (
        None
    )
    seed: Annotated[int | None, About("Make sampling repeatable, where the model honours it.", "1", option="N")] = None
    reasoning_effort: Annotated[
        _Effort | None,
        About("How much the model thinks: none, minimal, low, medium, high, xhigh or max.", '"low"', option="LEVEL"),
    ] = None
    context: Annotated[
        _Count | None,
        About("The window of the model on your server or machine; prompts are cut to fit.", "8192", option="TOKENS"),
    ] = None
    timeout: Annotated[_Amount, About("The seconds to wait for a hosted model's reply.", "600", option="S")] = 600
    retries: Annotated[int, Field(ge=0), About("Further tries after an outage or a broken reply.", "4")] = 4
    cache: Annotated[
        bool, About("Keep the model's replies in REFLEXION_HOME, so that a rerun costs nothing.", "true", option=FLAG)
    ] = False

    store: Annotated[
        Annotated[str, AfterValidator(_store_from_job_folder)] | None,
        About(
            "A SQLite file or a postgresql:// address. By default, in REFLEXION_HOME.",
            '"reflexion.db"',
            option="PATH|URL",
            heading="What is kept, and where.",
        ),
    ] = None
    memory: Annotated[bool, About("Use and keep what is learned.", "true")] = True
    playbook: Annotated[
        _File | None, About("Use this folder's rules and examples, and learn nothing.", '"playbook"', option="DIR")
    ] = None
    answer_from_memory: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | None,
        About("Answer with no model call where that is right this often.", "0.95", option="0..1"),
    ] = None
    project: Annotated[
        str | None,
        About(
            "The project whose lessons these are. In the default store, by default this git repository.",
            '"shop"',
            option="NAME",
        ),
    ] = None

    lessons: Annotated[_Lessons, About("How lessons are written, recalled and retired.")] = _Lessons()
    budget: Annotated[_Budget, About("Caps on one run, over all roles.")] = _Budget()
    batch: Annotated[_Batch, About("For batch, compare and bench.")] = _Batch()
    total: Annotated[_Budget, About("Caps on all of their runs together.")] = _Budget()
    prices: Annotated[
        dict[str, tuple[_Price, _Price]],
        About(
            "US dollars per million input and output tokens, for a model without a listed price.",
            '"my-model" = [0.15, 0.60]',
        ),
    ] = {}
    models: Annotated[
        dict[_Model, _ModelSettings],
        About(
            "Settings of one model: its context, its reasoning_effort, and the provider's own options.",
            '"qwen3:8b" = { context = 32768, reasoning_effort = "none", options = { top_k = 20 } }',
        ),
    ] = {}
    rules: Annotated[
        dict[str, str],
        About(
            "For reflecting by rules: a regular expression to look for in the feedback, and the advice to give.",
            '"time limit" = "Use a faster algorithm, and check that each loop ends."',
        ),
    ] = {}
    prompts: Annotated[_Prompts, About("Files that replace the built-in prompts.")] = _Prompts()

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
