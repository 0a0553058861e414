import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import ADVICE, RIGHT, TINY_MODEL, WRONG, Response, eventually, refusal


@pytest.fixture(autouse=True)
def _files(_apart_from_the_user):
    Path("t.py").write_text("assert add(2, 3) == 5\n")


def start(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | streams
    return subprocess.Popen([sys.executable, "-m", "reflexion", *arguments], **streams)


def test_the_output_goes_to_stdout_and_the_story_to_stderr(cli, server):
    server.script = [f"```python\n{WRONG}\n```", ADVICE, f"Fixed:\n```python\n{RIGHT}\n```"]
    done = cli("run", "Write add.", *server.options, "--tests", "t.py", "--no-memory", "--reflect", "critic")
    assert (done.returncode, done.stdout) == (0, RIGHT + "\n")
    assert all(
        part in done.stderr for part in ("wanted 5, found -1", ADVICE, "Passed at attempt 2.", "90 tokens in 3 calls")
    )
    assert "\x1b" not in done.stderr


def test_by_default_auto_says_why_and_stats_shows_what_it_learned(cli, server):
    server.script = [WRONG, WRONG, ADVICE, RIGHT]
    done = cli("run", "Write add.", *server.options, "--tests", "t.py")
    assert re.findall(r"next +(.*)", done.stderr) == [
        "feedback: the check says what is wrong",
        "critic: the output repeated",
    ]
    moves = cli("stats").stdout.partition("\n\n")[2]
    assert [re.split(" {2,}", line) for line in moves.strip().splitlines()] == [
        ["m: Python"],
        ["after", "move", "solved", "tokens", "per solved task"],
        ["first failure", "feedback", "0 of 1 (0% to 79%)", "30"],
        ["no progress", "critic", "1 of 1 (21% to 100%)", "60", "60"],
    ]


def test_a_run_that_does_not_pass_escalates(cli, server):
    server.script = ["a", ADVICE, "b"]
    done = cli("run", "Guess.", *server.options, "--expect", "GOLD", "--attempts", 2, "--reflect", "critic", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["passed"], result["output"], result["reflections"]) == (1, False, "a", [ADVICE])
    assert (result["stop_reason"], result["usage"]["reflector"]["calls"], len(result["trials"])) == ("attempts", 1, 2)
    assert result["escalation"] in done.stderr
    assert "GOLD" not in json.dumps(server.requests)


@pytest.mark.parametrize("arguments", [["task.txt"], ["-"], []])
def test_the_task_may_be_a_file_or_standard_input(cli, server, arguments):
    Path("task.txt").write_text("Say ök.\r\n", encoding="utf-16")
    done = cli("run", *arguments, *server.options, "--expect", "ok", stdin="Say ök.\n")
    assert (done.returncode, server.prompts) == (0, ["Say ök."])


def test_checks_combine_and_only_the_schema_is_shown(cli, server):
    Path("s.json").write_text('{"required": ["colour"]}')
    server.script = ["{}", '{"colour": "red"}', '{"colour": "blue"}']
    done = cli(
        "run", "Pick. " * 99, *server.options, "--schema", "s.json", "--check", "grep -q blue", "--reflect", "feedback"
    )
    assert (done.returncode, done.stdout) == (0, '{"colour": "blue"}\n')
    assert "colour" in server.requests[0]["messages"][0]["content"]
    assert "blue" not in json.dumps(server.requests[:3])


def test_a_job_file_gives_the_options_from_its_own_folder_and_flags_win(cli, server):
    Path("job").mkdir()
    Path("job/check.sh").write_text("grep -q yes || { echo no good; exit 1; }")
    Path("job/actor.txt").write_text("{reflections}\n\nTASK {task}")
    Path("job/j.toml").write_text(f"""task = "Agree."\nmodel = "m"\nbase_url = "{server.url}"\ncheck = "sh check.sh"
attempts = 1\nreflect = "rules"\nrules = {{"no good" = "Say yes."}}\nprompts.actor = "actor.txt"\nbudget.calls = 2""")
    done = cli("run", "--job", "job/j.toml", "--attempts", 5, "--budget-tokens", 999, "--json")
    assert (json.loads(done.stdout)["stop_reason"], server.prompts) == (
        "budget",
        ["TASK Agree.", "- Say yes.\n\nTASK Agree."],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("t --tests gone.py", "gone.py does not exist"),
        ("t --tests broken", "not valid Python"),
        ("t --schema broken", "is not JSON"),
        ("t --job broken", "is not TOML"),
        ("t --job typo.toml", 'did you mean "attempts"'),
        ("t --check no-such-program", "cannot start"),
        ("t --expect {target}", "no answer to compare with"),
        ("t --expect x --critic openai:gpt-4o", "OPENAI_API_KEY"),
        ("t --expect x --model openai:gpt-4o", "write --model gpt-4o"),
        ("t --expect x --base-url localhost:1", "is not an address"),
        ("t --expect x --attempts 0", "--attempts should be greater than 0"),
        ("t --expect x --reflect harder", "--reflect should be"),
        ("t --expect x --budget-money 1", "a money cap needs a price"),
        ("t", "no check is given"),
        ("gone.txt --expect x", "the task file gone.txt does not exist"),
        ("--expect x", "the task is empty"),
    ],
)
def test_wrong_input_gives_one_line_before_any_token_is_spent(cli, server, arguments, message):
    Path("broken").write_text("{ not (anything")
    Path("typo.toml").write_text("atempts = 2")
    done = cli("run", *server.options, *arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n"), server.requests) == (2, "", 1, [])
    assert message in done.stderr


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['xllamacpp'] = None; import reflexion.cli; reflexion.cli.main()"
    command = [sys.executable, "-c", code, "run", "t", "--model", "local", "--expect", "x"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "pip install '.[local]'" in done.stderr) == (2, 1, True)


def test_a_models_error_exits_with_3_and_keeps_what_was_done(cli, server):
    server.script = ["first", refusal(401, "bad key")]
    done = cli("run", "t", *server.options, "--expect", "x", "--reflect", "retry")
    assert (done.returncode, done.stdout) == (3, "first\n")
    assert done.stderr.endswith("401 (bad key); no key was sent; put the server's key into REFLEXION_API_KEY\n")


@pytest.mark.parametrize(
    ("stop", "status", "reason"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 130, "interrupted"), (signal.SIGKILL, -9, "unfinished")],
)
def test_an_interrupted_or_killed_run_keeps_what_was_done(cli, server, stop, status, reason):
    server.script = ["first", ADVICE, Response(delay=60)]
    # A shell's background jobs ignore SIGINT, and so would their children.
    options = (*server.options, "--expect", "x", "--reflect", "critic")
    process = start("run", "t", *options, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    eventually(lambda: len(server.requests) == 3)
    process.send_signal(stop)
    stdout, stderr = process.communicate(timeout=30)
    assert (process.returncode, stdout, "Traceback" in stderr) == (status, "first\n" if status > 0 else "", False)
    kept = json.loads(cli("runs", "show", "--json").stdout)
    assert (kept["stop_reason"], kept["output"], kept["reflections"]) == (reason, "first", [ADVICE])


def test_a_terminal_gets_a_live_view_in_which_model_text_is_only_text(server):
    server.script = ["\x1b]0;title\x07[bold]x[/oops]"]
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    process = start("run", "t", *server.options, "--check", "true", stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"tokens so far" in shown
    assert shown.count(rb"\x1b]0;title\x07[bold]x[/oops]") == 2
    assert b"\x1b]" not in shown


def test_the_embedded_model_from_the_command_line(cli):
    done = cli("run", "What is the capital of France?", "--model", TINY_MODEL, "--check", "grep -q Paris", "--seed", 1)
    assert (done.returncode, "Paris" in done.stdout) == (0, True)


def test_the_instructions_may_be_a_file_and_the_checks_file_may_be_given_an_extension(cli, server):
    Path("ins.txt").write_text("Be brief.\n")
    options = ("--instructions", "ins.txt", "--check", "echo {} | grep -q output.mjs", "--suffix", "mjs")
    assert cli("run", "Greet.", *server.options, *options, "--no-memory").returncode == 0
    assert server.requests[0]["messages"][0]["content"] == "Be brief."
    assert "instructions file" in cli("run", "Greet.", *server.options, "--instructions", "absent.txt").stderr
