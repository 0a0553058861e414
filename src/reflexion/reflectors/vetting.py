"""Telling a useful reflection from one that only costs tokens."""

import re

from reflexion.core.replies import sentences, without_thinking
from reflexion.core.text import shorten, words
from reflexion.core.values import Trial

_SENTENCES = 3
_LONGEST = 700
_ANSWER = re.compile(
    r"```|~~~|^(?:(?:async )?def \w+\(|class \w+[:(]|import \w+$|from \S+ import |[{\[]\s*[\"{\[])", re.MULTILINE
)
# Words that could stand in a reflection on any failure at all.
_GENERIC = frozenset(
    """
    a about accurate accurately actually again all also am an and another answer answers any apologize approach are as
    at attempt attention avoid bad be because been before better bug bugs but by can careful carefully cause caused
    change changes check checked checks close closely closer code concrete consider correct correctly could d detail
    details did didn different differently do does doesn don double due ensure error errors everything expected fail
    failed failing fails failure feedback fix fixed follow for from function future give good had harder has have i if
    implementation improve in incorrect instructions is isn issue issues it its just ll logic look m made make meet
    mistake mistakes more must my need needs next no not of on one output over pass passed passes pay please previous
    problem properly question re read really reflection requirements response result results retry review right s
    should so solution some something sorry specific step sure t task test tests that the there think this thorough
    thoroughly through time to try until up use ve verify very was wasn we went were what when which will with work
    working works would write wrong you your
    """.split()  # noqa: SIM905
)


def enough(reply: str) -> bool:
    """Whether more of this reply would only be thrown away."""
    reply = without_thinking(reply)
    return len(reply) > _LONGEST or bool(_ANSWER.search(reply)) or len(sentences(reply)) > _SENTENCES


def advice_in(reply: str) -> str:
    """The first sentences of `reply`, up to where it starts to write the answer."""
    parts = sentences(_ANSWER.split(reply, maxsplit=1)[0])[:_SENTENCES]
    while parts and parts[-1].rstrip("*").endswith(":"):  # "Here is the corrected code:"
        parts.pop()
    return shorten(" ".join(parts), _LONGEST)


def flaw(advice: str, reply: str, trial: Trial) -> str | None:
    """Why `advice` is of no use after `trial`, or None."""
    if not reply.strip():
        return "it was empty"
    if not advice or words(advice) == words(trial.attempt.text):
        return "it gave an answer, not advice"
    said = _substance(advice)
    if not said or (len(advice.split()) < 3 and sum(not letter.isascii() for letter in advice) < 6):
        return "it was too vague"
    if said <= _substance(trial.verdict.feedback):
        return "it only repeated the feedback"
    return None


def _substance(text: str) -> set[str]:
    return set(words(text)) - _GENERIC | set(re.findall(r"[-+*/%<>=!]+(?=\s|[.,`]|$)(?<!\w!)", text))
