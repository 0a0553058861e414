"""Refusing as judges the models that passed more than one wrong answer in ten in `reflexion bench judge`."""

import os
import re

from reflexion.core.errors import InputError
from reflexion.models import Model

ALLOW = "REFLEXION_ALLOW_WEAK_JUDGE"
_WEAK = re.compile(r"smollm[23]|granite-?3\.3[-:]2b", re.IGNORECASE)


def refuse_weak_judge(model: Model) -> None:
    if _WEAK.search(model.name) and os.environ.get(ALLOW) != "1":
        raise InputError(
            f"{model.name} passes wrong answers, so it is refused as a judge; name a stronger model for that role"
            f" (--judge-model) or use a check that runs something. To try it all the same, set {ALLOW}=1"
        )
