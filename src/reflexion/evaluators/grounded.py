"""Checking an answer against what was retrieved for it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import accumulate

from reflexion.core.contracts import prepare
from reflexion.core.errors import InputError
from reflexion.core.templates import Draft, read_prompt, replacement
from reflexion.core.text import clip, shorten
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Check, Step, Task, Verdict
from reflexion.evaluators.grading import Grading
from reflexion.evaluators.reporting import list_failures
from reflexion.evaluators.weak_judges import refuse_weak_judge
from reflexion.models import Model, Request, resolve
from reflexion.models.protocol import steady_temperature
from reflexion.parsing.replies import sentences

Sources = Mapping[str, str] | Sequence[str]

_CITATION = re.compile(
    r"\[[^][\n]{0,200}\]\((?P<link>[^()\s]{1,500})\)|(?<!\w(?=\[\d{1,2}\]\w))\[\^?(?P<id>[^][\n]{1,200})\]"
    r"|(?P<url>https?://[^\s<>\]]{0,500}[\w/])"
)
_PASSAGE = re.compile(r"^\[([^][\n\"]{1,200})\]", re.MULTILINE)
_NEGATION = re.compile(r"\b(?:no|not|never|neither|none|cannot|false|denied|denies)\b|n['’]t\b", re.IGNORECASE)
_PRONOUNS = {"it", "he", "she", "they"}
_FRAGMENT = 2  # an answer of up to this many words may match anywhere in a sentence
_SUPPORT = {"support": "Pass only if the sources state all that the claim says, or it plainly follows from them."}
_MOST_CLAIMS = 50
_SOURCES_LIMIT = 24_000


@dataclass(frozen=True)
class Grounded:
    """Passes when the output cites its sources as `[id]` or by URL, each was retrieved, and each claim is supported.

    Three things count as retrieved: `sources`, steps of the kind `source`, and passages in observations that start a
    line with `[id]`. `sources` is a mapping from ids to texts, a list that is numbered from 1, or a function of the
    task that returns either.

    A sentence is checked against the sources that it cites, or against all if it cites none. `model` decides whether it
    is supported. Without a model, the sentence must quote the source.
    """

    model: str | Model | None = None
    _: KW_ONLY
    sources: Sources | Callable[[Task], Sources] = ()
    template: str | None = None
    _model: Model | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        replacement(self.template, read_prompt(__file__, "grounded.txt"))
        object.__setattr__(self, "_model", self.model and resolve(self.model))
        if self._model:
            refuse_weak_judge(self._model)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self._model)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        if callable(self.sources):
            given = await call(self.sources, task)
        else:
            given = self.sources
        sources = _retrieved(given, attempt.steps)
        if not sources:
            rule = "Look the answer up first, so that there is a source to cite."
            return _failure("sources", "Nothing was retrieved that could be cited. Look it up first.", rule)
        claims = _claims(attempt.text)
        known = ", ".join(f"[{name}]" for name in list(sources)[:10])
        cited = _cited(attempt.text, sources)
        if not cited:
            rule = "The answer must cite its sources in square brackets"
            return _failure("citations", f"{rule}, from: {known}.", f"{rule}.")
        if not 0 < len(claims) <= _MOST_CLAIMS:
            rule = f"The answer must make from 1 to {_MOST_CLAIMS} claims"
            return _failure("claims", f"{rule}, not {len(claims)}.", f"{rule}.")
        checks = [_citation(name, bool(text), known) for name, text in cited.items()]
        if all(check.passed for check in checks):
            checks += [await self._support(claim, _cited(claim, sources) or sources) for claim in claims]
        passed = all(check.passed for check in checks)
        score = sum(check.passed for check in checks) / (len(cited) + len(claims))
        return Verdict(passed, score, list_failures(checks), checks)

    async def _support(self, sentence: str, sources: Mapping[str, str]) -> Check:
        """Check whether `sources` support the claim in `sentence`."""
        claim = _without_citations(sentence)
        evidence = "\n\n".join(f"[{name}] {text}" for name, text in sources.items())
        if self._model:
            parts = {"sources": clip(evidence, _SOURCES_LIMIT), "claim": claim}
            draft = Draft(self.template or read_prompt(__file__, "grounded.txt"), parts)
            grading = Grading(
                self._model, draft, Request("", temperature=steady_temperature(self._model)), f"{evidence}\n{claim}"
            )
            grade = (await grading.of(_SUPPORT))["support"]
            fault = None if grade.score > 0.5 else shorten(grade.reason, 300)
        else:
            fault = _why_not_quoted(claim, evidence)
        if fault is None:
            return Check(shorten(claim, 100), True)
        if _CITATION.search(sentence):
            where = " and ".join(f"[{name}]" for name in sources)
        else:
            where = "any source"
        found = shorten(claim, 200)
        feedback = f'"{found}" is not supported by {where}. {fault}'.strip()
        return Check(shorten(claim, 100), False, feedback, rule="Say only what the cited source supports.", found=found)


def _failure(name: str, feedback: str, rule: str) -> Verdict:
    return Verdict(False, checks=[Check(name, False, feedback, rule=rule)])


def _citation(name: str, retrieved: bool, known: str) -> Check:
    if retrieved:
        return Check(f"[{name}]", True)
    feedback = f"[{name}] was not retrieved; cite only from: {known}."
    return Check(f"[{name}]", False, feedback, rule="Cite only sources that were retrieved.", found=name)


def _retrieved(given: Sources, steps: Sequence[Step]) -> dict[str, str]:
    """Return the text of every source by its id, from `given` and from the attempt's steps."""
    if isinstance(given, str):
        raise InputError('sources are a list of texts, or texts by id as in {"faq": "..."}, not one text')
    passages = [*(given.items() if isinstance(given, Mapping) else enumerate(given, start=1)), *_passages(steps)]
    found: dict[str, str] = {}
    for name, text in passages:
        text = str(text).strip()
        known = found.get(str(name), "")
        if text not in known:
            found[str(name)] = f"{known}\n{text}".strip()
    return found


def _passages(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """Yield the id or URL, and the text, of each passage that the steps retrieved."""
    for number, step in enumerate((step for step in steps if step.kind == "source"), start=1):
        yield step.name or str(number), step.text
    for step in (step for step in steps if step.kind == "observation" and not step.text.startswith("Error")):
        before, *parts = _PASSAGE.split(step.text)
        yield from zip(parts[::2], parts[1::2], strict=True)
        for text in (before, *parts[1::2]):
            yield from ((found["url"], text) for found in _CITATION.finditer(text) if found["url"])


def _cited(text: str, sources: Mapping[str, str]) -> dict[str, str]:
    """Return the sources that `text` cites, by name. The text of one that was not retrieved is empty."""
    folded = {name.casefold(): content for name, content in sources.items()}
    names = []
    for found in _CITATION.finditer(text):
        citation = found["link"] or found["url"] or found["id"].strip()
        if citation.casefold() in folded:
            names.append(citation)
        else:  # it may list several, as in [1, 2]
            names += re.split(r"[,;] ?", citation)
    return {name: folded.get(name.casefold(), "") for name in names}


def _claims(text: str) -> list[str]:
    """Return the sentences that assert something, each with the citations that follow it."""
    text = re.sub(r"([.!?])((?: ?\[[^][\n]{1,200}\](?!\()){1,20})", r"\2\1", text)
    claims: list[str] = []
    for sentence in sentences(re.sub(r"(?im)^\W{0,4}(?:sources?|references?|citations?)\W{0,4}:", "", text)):
        if claims and re.search(r"\[[^]]*$|\b(?:[A-Z]|Mrs?|Dr|St|Jr)\.$", claims[-1]):  # "[J. Smith]" ends no sentence
            claims[-1] += f" {sentence}"
        else:
            claims.append(sentence)
    return [claim for claim in claims if re.search(r"\w", _without_citations(claim)) and not claim.endswith(":")]


def _without_citations(sentence: str) -> str:
    bare = _CITATION.sub(lambda found: found[0][1 : found[0].index("](")] if found["link"] else "", sentence)
    return re.sub(r" (?=[.,;!?])|\( ?\)", "", " ".join(bare.split()))


def _why_not_quoted(claim: str, evidence: str) -> str | None:
    """Return why `claim` is not a quotation from `evidence`, or None if it is one.

    Sharing words is not enough, because the same words may say the opposite.
    """
    wanted = _words(claim)
    if len(wanted) > _FRAGMENT and wanted[0] in _PRONOUNS:
        wanted = wanted[1:]
    needs_its_subject = len(wanted) > _FRAGMENT and wanted == _words(claim)
    for sentence in re.split(r"(?<=\w\w[.!?])\s+|[\n。]", _PASSAGE.sub("", evidence)):
        same_negations = len(_NEGATION.findall(sentence)) == len(_NEGATION.findall(claim))
        if same_negations and _quotes(wanted, sentence, needs_its_subject):
            return None
    known = set(_words(evidence))
    absent = [word for word in re.findall(r"\w+", claim) if not set(_words(word)) <= known | _PRONOUNS]
    if absent:
        return f'The text there lacks "{absent[0]}". Use its own words.'
    return "The text there does not say it in these words. Use its own, in their order."


def _quotes(wanted: list[str], sentence: str, at_clause_start: bool) -> bool:
    """Return whether `sentence` has the words `wanted` in a row.

    Unless `wanted` is a short fragment, a match that leaves exactly one word at the end does not count. That word may
    be a negation, as in German.
    """
    words = _words(sentence)
    starts: Iterable[int]
    if at_clause_start:
        clauses = re.split(r"[,;:] |(?<= and )|(?<= but )", sentence)
        starts = accumulate((len(_words(clause)) for clause in clauses), initial=0)
    else:
        starts = range(len(words))
    for start in starts:
        end = start + len(wanted)
        if wanted and words[start:end] == wanted and (len(words) - end != 1 or len(wanted) <= _FRAGMENT):
            return True
    return False


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text.casefold())
    return [word for word in re.findall(r"-?\d+(?:\.\d+)?|\w+", text) if word not in ("a", "an", "the")]
