"""Telling words that say something from words that would fit any failure."""

import re

from reflexion.core.text import words

_GENERIC = frozenset(
    """
    a about accurate accurately actually again all also am an and another answer answers any apologize approach are as
    at attempt attention avoid bad be because been before better bug bugs but by can careful carefully cause caused
    change changes check checked checks close closely closer code concrete consider correct correctly could d detail
    details did didn different differently do does doesn don double due ensure error errors everything expected fail
    failed failing fails failure feedback fix fixed follow for found from function future give good got had harder has
    have i if implementation improve in incorrect instructions invalid is isn issue issues it its just ll logic look m
    made make match meet mistake mistakes more must my need needs next no not of on one output over pass passed passes
    pay please previous problem properly question re read really reflection requirements response result results retry
    review right s should so solution some something sorry specific step sure t task test tests that the there think
    this thorough thoroughly through time to try until up use valid ve verify very wanted was wasn we went were what
    when which will with work working works would write wrong you your
    """.split()  # noqa: SIM905
)


def substance(text: str) -> set[str]:
    """The words and operators in `text` that are specific."""
    return set(words(text)) - _GENERIC | set(re.findall(r"[-+*/%<>=!]{1,3}(?=\s|[.,`]|$)(?<!\w!)", text))
