"""The tests that every store must pass. To try your own server, subclass `StoreConformance` in a pytest file."""

import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from reflexion import Attempt, InputError, Reflexion, Result, StoreError, Task, Verdict, reflectors
from reflexion.journal import Journal
from reflexion.memory import Lessons, StoredLesson
from reflexion.store import Store

__all__ = ["StoreConformance"]

_RULE = "prices must name their currency"
_TASK = "Quote the price of a desk lamp"


def word_counts(texts: list[str]) -> list[list[int]]:
    """An embedder that needs no model."""
    buckets = [[zlib.crc32(word.encode()) % 256 for word in text.lower().split()] for text in texts]
    return [[row.count(bucket) for bucket in range(256)] for row in buckets]


def _texts(lessons: list[StoredLesson]) -> list[str]:
    return sorted(lesson.text for lesson in lessons)


def _run(store: Store, lessons: Lessons, user: str | None, task: str = _TASK) -> Result:
    def check(task: Task, attempt: Attempt) -> Verdict:
        return Verdict("EUR" in attempt.output, feedback=_RULE)

    loop = Reflexion(
        lambda brief: "It is 5 EUR" if _RULE in str(brief) else "It is 5",
        check,
        reflectors.Feedback(),
        memory=lessons,
        sinks=[Journal(store)],
    )
    return loop.run_sync(Task(task, user=user))


class StoreConformance:
    """The tests for a store. A subclass must define the fixture `location`, which names a new and empty store."""

    @pytest.fixture
    def store(self, location: str) -> Iterator[Store]:
        store = Store(location)
        yield store
        store.close()

    @pytest.fixture(params=[None, word_counts], ids=["keywords", "vectors"])
    def lessons(self, store: Store, request: pytest.FixtureRequest) -> Lessons:
        return Lessons(store, embedder=request.param)

    def test_a_lesson_is_learned_recalled_and_credited(self, store: Store, lessons: Lessons) -> None:
        first = _run(store, lessons, "ada")
        second = _run(store, lessons, "ada", "Quote the price of a desk chair")
        assert (len(first.trials), len(second.trials), second.lessons) == (2, 1, [*first.learned])
        (outcome,) = lessons.outcomes(second.lessons[0].id)
        assert (outcome.run_id, outcome.shown, outcome.outcome) == (second.run_id, True, "passed")
        assert [Journal(store).result(result.run_id) for result in (first, second)] == [first, second]

    def test_any_text_can_be_stored(self, store: Store, lessons: Lessons) -> None:
        text = "'; DROP TABLE x; -- \0 %s :name \N{SNOWMAN}"
        assert lessons.get(lessons.add(text, task=text, user="o'brien %").id).text == text
        assert _run(store, lessons, None, text).warnings == ()

    def test_users_are_kept_apart_and_blank_is_not_everyone(self, lessons: Lessons) -> None:
        ids = {user: lessons.add(_RULE, user=user).id for user in ("a", "b", None, "*")}
        for user, own in (("a", "a"), ("b", "b"), (None, None), ("", None), (" ", None), ("c", "*")):
            assert {lesson.id for lesson in lessons.search(_RULE, user)} == {ids[own], ids["*"]}

    def test_filters_come_before_the_cut(self, lessons: Lessons) -> None:
        near = [f"{_RULE} {number}" for number in range(1000)]
        lessons.import_([{"text": text} for text in near], "a")
        lessons.import_([{"text": text, "tags": ["old"]} for text in near[:100]], "b")
        farther = [f"{_RULE} in {place}" for place in ("letters", "offers", "quotes")]
        for text in farther:
            for user in ("b", "c"):
                lessons.add(text, user=user, tags=["new"], metadata={"team": 1})
        for text in near[:30]:
            lessons.add(text, user="c", ttl_days=1 / 86_400)
        time.sleep(1)
        assert _texts(lessons.search(_RULE, "c", 3)) == farther
        assert _texts(lessons.search(_RULE, "b", 3, tags=["new"])) == farther
        assert _texts(lessons.search(_RULE, "b", 3, metadata={"team": 1})) == farther

    @pytest.mark.parametrize("query", ["don't", "multi-agent", "TODO: f(x)", "空列表"])
    def test_any_query_finds_its_lesson(self, lessons: Lessons, query: str) -> None:
        texts = ["Don't round prices", "In a multi-agent team, route once", "Leave no TODO: f(x)", "遇到空列表时返回零"]
        for text in texts:
            lessons.add(text)
        assert _texts(lessons.search(query)) == [text for text in texts if query.lower() in text.lower()]

    def test_an_unrelated_task_gets_nothing(self, lessons: Lessons) -> None:
        lessons.add(_RULE, task=_TASK)
        assert lessons.search("Translate this poem into Finnish") == []

    def test_equal_lessons_merge_and_opposites_do_not(self, lessons: Lessons) -> None:
        for text in ["Use tabs.", "use  TABS"] * 10 + ["Do not use tabs.", 'Write "fr"', 'Write "FR"']:
            lessons.add(text)
        assert sorted(lesson.count for lesson in lessons.list()) == [1, 1, 1, 20]

    def test_edits_make_versions_and_history_only_grows(self, lessons: Lessons) -> None:
        first = lessons.add("Use tabs", by="ada")
        assert lessons.search("tabs") == [first]
        edited = lessons.edit(first.id[:8], "Indent with spaces", by="bob")
        assert (edited.version, lessons.search("tabs"), lessons.search("spaces")) == (2, [], [edited])
        lessons.retire(first.id, by="eve")
        assert lessons.search("spaces") == []
        assert [(change.author, change.action, change.text) for change in lessons.history(first.id)] == [
            ("ada", "added", "Use tabs"),
            ("bob", "edited", "Indent with spaces"),
            ("eve", "retired", "Indent with spaces"),
        ]

    def test_forget_reaches_other_caches_and_spares_other_users(self, store: Store, lessons: Lessons) -> None:
        other = Lessons(store, embedder=None)
        runs = {user: _run(store, lessons, user).run_id for user in ("b", "a")}
        lessons.import_([{"text": f"{_RULE} {number}"} for number in range(147)], "a")
        shared = lessons.vote(lessons.add(_RULE, user="*").id, "up", by="a")
        assert len(other.search(_RULE, "a", 200)) == 149
        assert lessons.forget("a") == (148, 1)
        assert other.search(_RULE, "a", 200) == lessons.search(_RULE, "a", 200) == [shared]
        assert [run.run_id for run in Journal(store).runs()] == [runs["b"]]
        assert (len(lessons.list("b")), lessons.history(shared.id)[-1].author) == (2, "(forgotten)")

    def test_another_embedder_is_refused_until_the_lessons_are_reindexed(self, store: Store) -> None:
        def reversed_counts(texts: list[str]) -> list[list[int]]:
            return [row[::-1] for row in word_counts(texts)]

        Lessons(store, embedder=word_counts).add(_RULE)
        lessons = Lessons(store, embedder=reversed_counts)
        with pytest.raises(StoreError, match="reflexion lessons reindex"):
            lessons.search(_RULE)
        assert (lessons.reindex(), _texts(lessons.search(_RULE))) == (1, [_RULE])

    def test_vectors_find_what_keywords_miss_even_if_added_without_an_embedder(self, store: Store) -> None:
        def by_topic(texts: list[str]) -> list[list[bool]]:
            return [[is_money, not is_money] for text in texts for is_money in ["price" in text or "cost" in text]]

        keywords = Lessons(store, embedder=None)
        both = Lessons(store, embedder=by_topic)
        both.add("Use tabs")
        keywords.add(_RULE)
        assert (keywords.search("lamp cost"), _texts(both.search("lamp cost"))) == ([], [_RULE])

    def test_export_and_import_round_trip_and_a_bad_import_changes_nothing(
        self, store: Store, lessons: Lessons
    ) -> None:
        (learned,), _ = (_run(store, lessons, "ada@example.com").learned for _ in range(2))
        lessons.edit(learned.id, "Name the currency", by="ada@example.com")
        lessons.add("Use tabs", user="*", tags=["code"], metadata={"n": 1}, ttl_days=3)
        exported = list(lessons.export(everyone=True))
        lessons.forget("ada@example.com")
        with pytest.raises(InputError, match="record 3"):
            lessons.import_([*exported, {"text": ""}])
        assert len(lessons.list(everyone=True)) == 1
        assert (lessons.import_(exported), list(lessons.export(everyone=True))) == (1, exported)

    def test_threads_lose_no_write(self, lessons: Lessons) -> None:
        def add_and_find(number: int) -> bool:
            return lessons.add(f"rule{number % 20}").id in [found.id for found in lessons.search(f"rule{number % 20}")]

        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(add_and_find, range(60)))
        assert [lesson.count for lesson in lessons.list()] == [3] * 20
