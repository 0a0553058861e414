"""How a setting is described, in the job file that `reflexion init` writes and on the command line."""

from dataclasses import KW_ONLY, dataclass

FLAG = "flag"  # the `option` of a setting that is on or off


@dataclass(frozen=True)
class About:
    """The description of a setting.

    `example` is a value in TOML. The written job file has it as a comment, unless it `is_active`. A `heading` starts a
    group of settings there. With `option`, which names its value as in `--seed N`, the setting is an option too.
    """

    text: str
    example: str = ""
    _: KW_ONLY
    option: str = ""
    option_name: str = ""
    heading: str = ""
    is_active: bool = False
