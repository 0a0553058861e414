from support import is_good, numbered, outputs

from reflexion import AttemptFailed, Reflexion, Verdict, stop


def scored(task, attempt):
    return Verdict(False, attempt.output)


def test_a_repeated_output_changes_course_once_and_then_stalls():
    actor = outputs("same", "same \n", "same", "good")
    result = Reflexion(actor, is_good, numbered, attempts=9).run_sync("t")
    assert [brief.last_output for brief in actor.briefs] == [None, "same", None]
    assert (result.stop_reason, result.reflections) == ("stalled", ["note 1", "note 2"])


def test_going_back_to_an_earlier_output_is_a_repeat():
    assert len(Reflexion(outputs(*"ababab"), is_good, numbered, attempts=6).run_sync("t").trials) == 4


def test_a_repeated_reflection_changes_course_once_and_then_stalls():
    actor, notes = outputs(*"abcdef"), ["Use a set.", "use a  set", "Use a set!"]
    result = Reflexion(actor, is_good, lambda trials: notes[len(trials) - 1], attempts=6).run_sync("t")
    assert [brief.last_output for brief in actor.briefs] == [None, "a", None]
    assert result.stop_reason == "stalled"


def test_the_same_advice_is_no_stall_while_the_score_rises():
    result = Reflexion(outputs(0.1, 0.2, 0.3, 0.4, 0.5), scored, lambda t: "more", attempts=5).run_sync("t")
    assert result.stop_reason == "attempts"


def test_an_output_that_scores_worse_than_an_earlier_one_is_not_revised():
    actor = outputs(0.5, 0.2, 0.6, 0.7)
    Reflexion(actor, scored, numbered, attempts=4).run_sync("t")
    assert [brief.last_output for brief in actor.briefs] == [None, "0.5", None, "0.6"]


def test_attempts_without_an_output_are_not_repeats():
    actor = outputs(*(AttemptFailed("out of turns") for _ in range(3)), "good")
    assert Reflexion(actor, is_good, numbered, attempts=4).run_sync("t").passed


def test_no_progress_counts_from_the_best_attempt():
    loop = Reflexion(outputs(0.1, 0.5, 0.4, 0.5, 0.9), scored, numbered, attempts=5, stop=[stop.NoProgress(2)])
    result = loop.run_sync("t")
    assert (len(result.trials), result.stop_reason) == (4, "stalled")


def test_rules_compose_and_a_function_is_one():
    rules = [stop.NoProgress(5), lambda trials: "too long" if len(trials[-1].attempt.output) > 3 else None]
    result = Reflexion(outputs("a", "long one", "b"), is_good, numbered, stop=rules).run_sync("t")
    assert (len(result.trials), result.stop_reason) == (2, "too long")


def test_without_rules_the_cap_on_attempts_still_holds():
    assert Reflexion(outputs(*"aaaa"), is_good, numbered, attempts=4, stop=()).run_sync("t").stop_reason == "attempts"
