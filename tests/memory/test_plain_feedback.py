"""What is learned with no model, from a check that prints a few plain lines."""

import json
from pathlib import Path

import pytest
from support import RIGHT, WRONG, outputs

from reflexion import Reflexion, Task, Verdict, actors, evaluators, reflectors
from reflexion.memory import Lessons
from reflexion.testing import ScriptedModel

TASK = "Ship 5 kg to Aiko in Japan by 5 March 2024."
ISO = 'country must be an ISO code, got "Japan"'
KG = 'weight must be a number, not "5 kg"'


def order(country="Japan", weight="5 kg", **more):
    return json.dumps({"country": country, "weight": weight, **more})


def learned(*attempts, reflection=None, task=TASK):
    """What is kept of attempts given as (output, feedback); the feedback None is a pass."""
    said = iter(feedback for _, feedback in attempts)
    loop = Reflexion(
        outputs(*(output for output, _ in attempts)),
        lambda task, attempt: Verdict((feedback := next(said)) is None, feedback=feedback),
        lambda trials: reflection,
        attempts=len(attempts),
        memory=Lessons(":memory:", embedder=None),
    )
    result = loop.run_sync(task)
    assert result.warnings == ()
    return [lesson.text for lesson in result.learned]


def taught(*runs):
    """The active lessons after runs given as (task, rejected, feedback, accepted)."""
    lessons = Lessons(":memory:", embedder=None, withhold=False)
    for task, wrong, feedback, right in runs:

        def check(task, attempt, right=right, feedback=feedback):
            return Verdict(True) if attempt.output == right else Verdict(False, feedback=feedback)

        assert Reflexion(outputs(wrong, right), check, reflectors.Feedback(), memory=lessons).run_sync(task).passed
    return sorted(lesson.text for lesson in lessons.list(status="active"))


COUNTRY = "country must be an ISO code."


@pytest.mark.parametrize(
    "feedback",
    [
        ISO,
        f"FAIL: {ISO}\n1 failed",
        "2 problems:\n - country must be an ISO code (found 'Japan').",
        f"AssertionError: {ISO}",
        'PASS weight\nERROR country must be an ISO code, but was "Japan"',
    ],
)
def test_a_lesson_is_the_checks_words_without_what_it_found(feedback):
    assert learned((order(), feedback), (order("JP"), None)) == [COUNTRY]


def test_a_run_that_mended_some_checks_teaches_those():
    assert learned((order(), f"{ISO}\n{KG}"), (order("JP"), KG)) == [COUNTRY]


def test_a_check_that_names_one_fault_at_a_time_teaches_each_once_it_passes():
    assert len(learned((order(), ISO), (order("JP"), KG), (order("JP", 5), None))) == 2


@pytest.mark.parametrize(
    "attempts",
    [
        [(order("JP", 5), None)],
        [(order(), ISO), (order("JAPAN"), ISO.replace("Japan", "JAPAN"))],
        [(order(), f"{ISO}\n{KG}"), ("oops", "the answer is not JSON")],
        [(order(), f"{ISO}\n{KG}"), (order("XX"), f"we do not ship to that country\n{KG}")],
        [(order(), ISO), (order(), None)],
    ],
    ids=["no failure", "still wrong", "the check stopped sooner", "wrong in a new way", "a flaky check"],
)
def test_nothing_unconfirmed_is_kept(attempts):
    assert learned(*attempts, reflection="Countries are written as ISO codes.") == []


def test_a_value_that_the_check_tells_for_each_task_never_becomes_a_rule():
    times = ["19:00", "08:30", "19:00", "19:00", "12:15"]
    runs = [
        (f"Table {n}", f'{{"time": "{time}:00"}}', f'time: wanted "{time}", found "{time}:00"', f'{{"time": "{time}"}}')
        for n, time in enumerate(times)
    ]
    assert [taught(*runs[:count]) for count in range(1, 6)] == [[]] * 5


@pytest.mark.parametrize("value", ["Europe/Oslo", "docs/anna.pdf", "05/03/2024"])
def test_a_wanted_value_that_looks_like_a_path_is_no_rule(value):
    assert taught(("Fill it in", '{"a": ""}', f"The field must be {value}.", f'{{"a": "{value}"}}')) == []


def test_a_value_that_the_check_asks_of_two_different_tasks_is_a_rule():
    run = ('{"version": 1}', "version must be 2, got 1", '{"version": 2}')
    assert taught(("Greet", *run)) == taught(("Greet", *run), ("Greet", *run)) == []
    assert taught(("Greet", *run), ("Count", *run)) == ["version must be 2."]


def test_a_rule_that_shares_a_noun_with_its_task_is_learned_from_the_second():
    run = ("Es kostet 12.", "Jedes Angebot nennt die Währung.", "Es kostet 12 Euro.")
    first, second = ("Ein Angebot für Frau Roth.", *run), ("Noch ein Angebot, bitte.", *run)
    assert taught(first, second) == ["Jedes Angebot nennt die Währung."]


@pytest.mark.parametrize(
    "rules",
    [
        ["Running time must be given in seconds", "Checking accounts must be called by their US name"],
        ["Finished goods must be counted in pallets"],
        ["Die Anrede fehlt im Brief", "Das Datum steht oben", "Keine Abkürzungen verwenden", "Immer höflich grüßen"],
        ["Mention the duration", "Capitalise the first word", "Spell out abbreviations", "State the environment"],
    ],
)
def test_no_wording_decides_what_is_a_rule(rules):
    assert learned(("one text", "\n".join(rules)), ("one better text", None)) == [f"{rule}." for rule in rules]


@pytest.mark.parametrize(
    "feedback",
    [
        "Error: 429 Too Many Requests, rate limit exceeded; retry in 20s",
        "curl: (7) Failed to connect to the validation service: Connection refused",
        "Error: database is locked",
        "Fehler: Der Dienst antwortet nicht",
        "Der Prüfdienst antwortet gerade nicht, bitte später erneut versuchen.",
        "検査サーバーに接続できません",
        "The server said 503 Service Unavailable",
    ],
)
def test_an_outage_of_the_check_is_no_lesson_however_often_it_comes(feedback):
    runs = [(f"Greet guest {n}", "Hello there, and welcome.", feedback, "Good day, and welcome.") for n in range(3)]
    assert taught(*runs) == []


def test_a_rule_with_an_address_is_learned_whole_or_not_at_all():
    def with_(address):
        return learned(("Thanks.", f"End each reply with our contact, {address}"), (f"Thanks. {address}", None))

    assert with_("help@example.com") == []
    assert with_("example.com") == ["End each reply with our contact, example.com."]


def test_lessons_come_from_prose_too():
    feedback = 'Sign as "Elm Clinic".\nUse at most 40 characters, but it has 45.'
    wrong = "Hello there, my dear friend. We see you soon!"
    assert learned((wrong, feedback), ("We see you soon! Elm Clinic", None)) == [
        'Sign as "Elm Clinic".',
        "Use at most 40 characters.",
    ]


@pytest.mark.parametrize(
    "feedback",
    [
        'The answer "Lyon" is wrong.',
        "The answer must be Paris, the capital",
        "Correct city: Paris",
        "La respuesta es Paris",
        "It's Paris, actually",
    ],
)
def test_a_whole_answer_is_never_kept(feedback):
    assert learned(("Lyon", feedback), ("Paris", None), reflection="The capital is Paris.", task="Which city?") == []


@pytest.mark.parametrize(
    ("reflection", "kept"),
    [
        ("Countries are written as ISO codes.", ["Countries are written as ISO codes."]),
        ('Countries are written as ISO codes. Write "JP" here.', ["Countries are written as ISO codes."]),
        ('Rename the key to "country_code".', []),
        ("The key country_code is missing.", []),
        ('Countries are spelled out, so keep "Japan".', []),
        ('Countries are spelled out, never "JP".', []),
        ("Be more careful next time.", []),
    ],
)
def test_where_the_check_says_nothing_a_reflection_is_kept_unless_the_confirmed_output_contradicts_it(reflection, kept):
    assert learned((order(), ""), (order("JP"), None), reflection=reflection) == kept


@pytest.mark.parametrize(
    ("reflector", "kept"),
    [
        (lambda trials: "Use the plus operator for a sum.", ["Use the plus operator for a sum."]),
        (reflectors.Retry(), []),
    ],
)
def test_a_test_case_is_no_rule_but_the_advice_that_mended_it_may_be(reflector, kept):
    loop = Reflexion(
        outputs(WRONG, RIGHT),
        evaluators.Tests("assert add(2, 3) == 5"),
        reflector,
        memory=Lessons(":memory:", embedder=None),
    )
    assert [lesson.text for lesson in loop.run_sync("Write add.").learned] == kept


@pytest.mark.parametrize(
    "reflector",
    [
        lambda: reflectors.Critic(ScriptedModel('Rename the key to "nation" and keep "Japan".')),
        reflectors.Feedback,
        reflectors.Retry,
    ],
    ids=["weak critic", "feedback", "retry"],
)
def test_it_works_with_a_shell_check_and_every_reflector_and_links_to_its_origin(reflector):
    Path("check.sh").write_text(f"grep -q JP || {{ echo '{ISO}'; exit 1; }}")
    lessons, model = Lessons(":memory:", embedder=None, writer=None), ScriptedModel([order(), order("JP")])
    result = Reflexion(actors.Prompt(model), evaluators.Command("sh check.sh"), reflector(), memory=lessons).run_sync(
        Task(TASK, target="GOLD")
    )
    (lesson,) = lessons.list()
    origin = lesson.origin
    assert (lesson.text, lessons.history(lesson.id)[0].author) == (COUNTRY, f"run {result.run_id}")
    assert (origin.run_id, origin.feedback, origin.prompt, origin.models["actor"]) == (
        result.run_id,
        ISO,
        model.prompts[1],
        "scripted",
    )
    assert "GOLD" not in repr(lesson)


@pytest.mark.parametrize(
    ("wrong", "feedback", "right", "kept"),
    [
        ('{"a": 1}', 'period: wanted "20 minutes", found null', '{"a": 1, "period": "20 minutes"}', []),
        ('{"total": 41}', "total should be 42, got 41", '{"total": 42}', []),
        ('{"due": "2024-05-03"}', "due must be 2024-03-05, got 2024-05-03", '{"due": "2024-03-05"}', []),
        ("It is Sydney.", "Wrong: the correct answer is Canberra", "It is Canberra.", []),
        ("SELECT a", "Query returned 91 rows, expected 11", "SELECT a WHERE b", []),
        ("Fast!", "The slogan must mention the customer Aiko", "Fast for Aiko!", []),
        ('{"size": "big"}', 'size must be "S" or "XL"', '{"size": "XL"}', ['size must be "S" or "XL".']),
        ('{"n": "20"}', "n must carry its currency symbol", '{"n": "$20"}', ["n must carry its currency symbol."]),
        ("x", "out.txt:3:1: lines end in a comma\nout.txt:9:4: lines end in a comma", "yy", ["lines end in a comma."]),
        ("a;b", "--- want\n+++ got\n@@ -1 +1 @@\n-name,age\n+name;age", "name,age\nAnn,3", []),
        ("x", "Checking the whole text...\nA subject is needed\nFound 1 error.", "yy", ["A subject is needed."]),
        ("x", "These headings are missing:\n - Summary\n - Risks", "Summary x Risks", []),
        ("x" * 37, "Too long (was 37). It must end with a dash.", "y -", ["Too long. It must end with a dash."]),
        ("x" * 37, "It has 37 letters; the limit is 20", "yy", ["It has X letters; the limit is 20."]),
        ("x", "out.py:3:80: E501 line too long\nFound 1 error.", "yy", ["Avoid this error: line too long (E501)."]),
        (
            "x",
            'Missing section "Usage"\nMissing section "Setup"',
            "x Usage Setup",
            ['Missing section "Usage".', 'Missing section "Setup".'],
        ),
        (
            "x",
            "Using eval() is forbidden; parse with json.loads()",
            "yy",
            ["Using eval() is forbidden; parse with json.loads()."],
        ),
        ("x", "Die Anrede fehlt", "Hallo x", ["Die Anrede fehlt."]),
    ],
)
def test_feedback_as_people_word_it(wrong, feedback, right, kept):
    assert learned((wrong, feedback), (right, None)) == kept


def test_a_fault_that_turned_into_its_opposite_is_not_mended():
    assert learned(("1", "age is too low\nname is missing"), ("999", "age is too high\nname is missing")) == []


@pytest.mark.parametrize(("wrong", "right"), [("It is Sydney.", "It is Canberra."), ("It is 381.", "It is 391.")])
def test_a_reflection_that_gives_this_tasks_answer_is_not_kept(wrong, right):
    assert (
        learned((wrong, ""), (right, None), reflection=f"{wrong[6:-1]} is too far off. Next time reply {right[6:]}")
        == []
    )


def test_advice_does_not_carry_this_tasks_name_or_time_to_the_next():
    advice = "The practice goes in the closing line. Address it to Grace. Say that it is at 8:30."
    attempts = ("Grace, come at 8:30.", ""), ("Grace, come at 8:30. The team at Elm", None)
    kept = learned(*attempts, reflection=advice, task="The patient is Grace, due at 8:30.")
    assert kept == ["The practice goes in the closing line."]


@pytest.mark.parametrize(
    "found", ["[input_value=False]", "(value: False)", "[type=literal_error, input_value=[1, (2)], input_type=list]"]
)
def test_what_a_validator_found_is_no_part_of_the_rule(found):
    attempts = ('{"paid": false}', f"paid: Input should be 'Y' or 'N' {found}"), ('{"paid": "N"}', None)
    assert learned(*attempts) == ["paid: Input should be 'Y' or 'N'."]


def test_a_list_of_choices_stays_whole_though_the_rejected_value_holds_one_of_them():
    feedback = 'size should be one of "small", "medium" or "large", but is \'extra large\''
    run = ("An extra large shirt, please.", '{"size": "extra large"}', feedback, '{"size": "large"}')
    assert taught(run) == ['size should be one of "small", "medium" or "large".']


@pytest.mark.parametrize(
    "feedback",
    [
        "Some problems were encountered.\n  dates must be written with the year first",
        "out.txt:1: dates must be written with the year first\nout.txt did not pass muster",
    ],
)
def test_a_line_that_introduces_or_sums_up_is_no_rule(feedback):
    run = ("When is it due?", "It is due on 3/4/2024.", feedback, "It is due on 2024-04-03.")
    assert taught(run) == ["dates must be written with the year first."]


@pytest.mark.parametrize(
    ("feedback", "kept"),
    [
        ("out.rb:2: warning: assigned but unused variable - acc", ["assigned but unused variable."]),
        ("Parse error near line 2: every sum needs an alias", ["every sum needs an alias."]),
        ("out.json is invalid\n[\n  {\n    params: { type: 'array' },\n  }\n]", []),
    ],
)
def test_a_name_a_position_and_printed_data_stay_out(feedback, kept):
    assert taught(("Add them up.", "acc = 0 and then sum them all", feedback, "then sum them all")) == kept
