"""Which rules a turn leaves, and what the user is told of them."""

import pytest

from reflexion.memory import Lessons, lesson_rows
from reflexion.memory.coding import CodingMemory
from reflexion.memory.extract import plain
from reflexion.memory.usefulness import Usefulness

RULE = "Use log() from src/log.js, never console.log."
RULES = f"if grep -q console.log src/a.js; then echo 'src/a.js: {RULE}'; exit 1; fi"
TYPES = "if grep -q any src/a.js; then echo 'src/a.js:1:1: T1 No loose types'; exit 1; fi"
TEST = "if grep -q bad src/a.js; then printf 'not ok 1 - total\\n  ---\\n  error: 3 !== 30\\n  ...\\n'; exit 1; fi"
FILES = {"src/a.js": "\n"}
BAD = {"src/a.js": "console.log(total);\n"}
GOOD = {"src/a.js": "const { log } = require('./log.js');\nlog(total);\n"}
CENTS = "Money is kept in whole cents."


def texts(repository):
    return sorted(lesson.text for lesson in repository.lessons.list(status="active"))


def mend_the_test(shop, rule, number):
    shop.ask(f"Work on the cart{'!' * number}")
    shop.stop({"src/a.js": "bad\n"})
    return shop.stop({"src/a.js": "fine\n" * number}, says=f"Rule: {rule}").get("systemMessage", "")


@pytest.mark.parametrize(
    ("says", "kept"),
    [("Done.", RULE), (f"Rule: {RULE}", RULE), ("Rule: Never call console.log here.", "Never call console.log here.")],
)
def test_a_checks_line_that_is_worded_as_a_rule_is_learned_once(quick_repository, says, kept):
    shop = quick_repository(RULES, FILES)
    shop.ask("Please log the sum.")
    shop.stop(BAD)
    assert kept in shop.stop(GOOD, says=says)["systemMessage"]
    assert texts(shop) == [kept]


@pytest.mark.parametrize(
    "line", ["would reformat src/a.py", "Could not open the file /etc/shop/a.conf.", "It broke down at src/a.js:3:1."]
)
def test_a_path_in_a_log_is_still_no_rule(line):
    assert plain.is_machine_talk(line)


def test_a_sentence_that_names_the_changed_file_waits_and_the_user_is_told(quick_repository):
    shop = quick_repository("if grep -q console src/a.js; then echo 'Style is off in src/a.js.'; exit 1; fi", FILES)
    shop.ask()
    shop.stop(BAD)
    told = shop.stop(GOOD)["systemMessage"]
    assert ("waits for another task: Style is off" in told, texts(shop)) == (True, [])


@pytest.mark.parametrize("says", [(f"Rule: {CENTS}", "Done."), ("Done.", f"Rule: {CENTS}")])
def test_a_rule_is_kept_when_the_next_command_of_the_check_fails_in_between(quick_repository, says):
    shop = quick_repository(f"{TEST} && {TYPES}", FILES)
    shop.ask()
    shop.stop({"src/a.js": "bad any\n"})
    assert "T1" in shop.stop({"src/a.js": "fine any\n"}, says=says[0])["reason"]
    shop.stop({"src/a.js": "fine\n"}, says=says[1])
    assert (CENTS in texts(shop), len(texts(shop)), shop.runs[0].not_learned) == (True, 2, ())


def test_one_test_can_teach_a_second_rule_but_not_the_first_in_other_words(quick_repository):
    shop = quick_repository(TEST, FILES)
    other = "Discounts apply before tax."
    for number, rule in enumerate((CENTS, other, "Keep money as whole cents, always."), start=1):
        mend_the_test(shop, rule, number)
    assert [[lesson.text for lesson in run.learned] for run in shop.runs] == [[CENTS], [other], []]
    assert texts(shop) == [other, CENTS]


def test_a_retired_rule_does_not_come_back_in_other_words(quick_repository):
    shop = quick_repository(TEST, FILES)
    mend_the_test(shop, CENTS, 1)
    shop.lessons.retire(shop.lessons.list()[0].id)
    assert (mend_the_test(shop, "Amounts are integers.", 2), texts(shop)) == ("", [])


def test_a_doubtful_lesson_is_not_left_out_of_one_conversation_after_another():
    lessons = Lessons(":memory:", embedder=None)
    lesson = lessons.add("Never edit generated files.")
    with lesson_rows.writing(lessons.storage.store) as rows:
        rows.update(lesson, recalls=3, usefulness=Usefulness(shown=3, lately=0))
    memory = CodingMemory(lessons, None, None)
    shown = [memory.draw(None, f"conversation {number}")[0].shown for number in range(40)]
    assert 12 < sum(shown) < 28
