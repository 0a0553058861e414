"""What is past a limit is refused in plain words, before any model call and within 2 GB of memory."""

import gzip
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from serving import site_for
from support import PNG, is_good, once, outputs, verdict_on

from reflexion import InputError, Reflexion, Task, actors, reflectors
from reflexion.batch import Batch, read_tasks, results
from reflexion.core import limits
from reflexion.core.errors import StoreError
from reflexion.evaluators import Schema
from reflexion.memory import Lessons
from reflexion.parsing import records
from reflexion.testing import ScriptedModel

# Loading the libraries takes longer than a refusal, so they load once, and each command is a fork.
FORKER = """
import json, os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import jsonschema, reflexion.cli, reflexion.memory
for line in sys.stdin:
    folder, environment, sys.argv[1:] = json.loads(line)
    if not (child := os.fork()):
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        for stream in (1, 2):
            os.dup2(os.open("said", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        try:
            reflexion.cli.main()
        except SystemExit as end:
            os._exit(end.code)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
DEEP = "[" * 200_000 + "]" * 200_000
TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
TOO_LONG = f"line 1: the record is over the limit of {limits.RECORD_CHARACTERS:,} characters"
ONE, MANY, IMPORT = "run task --check true", "batch --check true --out out.jsonl", "lessons import"


def over(limit):
    return f"over the limit of {limit // limits.MB} MB"


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def chain(links, width):
    parts = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * width} for n in range(links)}
    return json.dumps({"$ref": "#/$defs/0", "$defs": parts | {str(links): {"type": "object"}}})


@pytest.fixture(scope="module")
def forker():
    with subprocess.Popen([sys.executable, "-c", FORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


@pytest.fixture
def refusal(forker, server):
    """The one line that a command says, which must end with status 2 and without a request to the server."""

    def run(command, *more):
        arguments = [*command.split(), *map(str, more), *(server.options if command != IMPORT else ())]
        forker.stdin.write(json.dumps([str(Path.cwd()), dict(os.environ), arguments]).encode() + b"\n")
        forker.stdin.flush()
        status, said = int(forker.stdout.readline()), Path("said").read_text()
        assert (status, server.requests, said.count("\n")) == (2, [], 1), said
        return said

    return run


@pytest.fixture(scope="module")
def long_line(tmp_path_factory):
    with (path := tmp_path_factory.mktemp("limits") / "line").open("wb") as file:
        file.write(b'{"prompt": "')
        file.writelines(b"x" * limits.MB for _ in range(200))
    yield path
    path.unlink()


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        (MANY, "tasks.jsonl", TOO_LONG),
        (MANY, "tasks.csv", TOO_LONG),
        (IMPORT, "lessons.txt", over(limits.HELD_FILE_BYTES)),
        ("run --check true", "task.txt", over(limits.TEXT_FILE_BYTES)),
        (f"{ONE} --schema", "schema.json", over(limits.SCHEMA_BYTES)),
        (f"{ONE} --job", "job.toml", over(limits.JOB_FILE_BYTES)),
        (f"{ONE} --image", "image.png", over(limits.IMAGE_BYTES)),
        ("batch one.txt --check true --out", "out.jsonl", f"line 1: the line is {over(limits.RESULT_LINE_BYTES)}"),
    ],
)
def test_a_line_of_200_mb_is_refused(refusal, long_line, command, name, message):
    Path("one.txt").write_text("a task")
    Path(name).hardlink_to(long_line)
    try:
        said = refusal(command, name)
    finally:
        Path(name).unlink()
    assert name in said
    assert message in said


FILES = {
    "a row": (MANY, "t.jsonl", f'{{"prompt": "a", "b": {DEEP}}}', TOO_DEEP),
    "a cell": (MANY, "t.csv", f"prompt,metadata\na,{DEEP}\n", TOO_DEEP),
    "a lesson": (IMPORT, "l.jsonl", f'{{"text": "a", "metadata": {DEEP}}}', TOO_DEEP),
    "a schema": (f"{ONE} --schema", "s.json", f'{{"const": {DEEP}}}', TOO_DEEP),
    "a job": (f"{ONE} --job", "j.toml", f"tags = {DEEP}", TOO_DEEP),
    "a job's key": (f"{ONE} --job", "j.toml", "a." * 200_000 + "a = 1", TOO_DEEP),
    "references in a row": (f"{ONE} --schema", "s.json", chain(limits.NESTING, 1), TOO_DEEP),
    "references that double": (f"{ONE} --schema", "s.json", chain(30, 2), f"{limits.SCHEMA_BRANCHES:,} branches"),
    "a reference to itself": (f"{ONE} --schema", "s.json", '{"$ref": "#"}', "leads back to itself"),
}


@pytest.mark.parametrize(("command", "name", "text", "message"), FILES.values(), ids=FILES)
def test_deep_nesting_is_refused(refusal, command, name, text, message):
    Path(name).write_text(text)
    said = refusal(command, name)
    assert name in said
    assert message in said


def test_a_gzipped_file_counts_as_what_it_unpacks_to():
    Path("t.gz").write_bytes(gzip.compress(b"a task\n" * limits.MB))
    with pytest.raises(InputError, match=f"{over(limits.MB)}; split it"):
        next(records.read_records("t.gz", "the task file", ["prompt"], [], limits.MB))


def test_an_import_of_too_many_lessons_adds_none(monkeypatch):
    monkeypatch.setattr(records.reading, "HELD_RECORDS", 3)
    Path("l.txt").write_text("Label it.\n" * 4)
    with pytest.raises(InputError, match="limit of 3 records; split it"):
        (lessons := Lessons(":memory:", embedder=None)).import_("l.txt")
    assert lessons.list() == []


def test_a_row_may_be_nested_up_to_the_limit():
    def read(levels):
        Path("t.jsonl").write_text(json.dumps({"prompt": "a", "target": nested(levels - 1)}))
        return next(iter(read_tasks("t.jsonl")))

    assert once(outputs("good"), read(limits.NESTING)).passed
    with pytest.raises(InputError, match=TOO_DEEP):
        read(limits.NESTING + 1)


def test_stray_quotes_cannot_make_a_table_be_read_again_and_again():
    Path("t.tsv").write_text("prompt\tid\n" + "".join(f'a"\t"{number}\n' for number in range(2_000)))
    with pytest.raises(InputError, match="a quote is not closed"):
        read_tasks("t.tsv")


def test_a_task_may_fill_its_limit_and_no_more():
    prompt = "x" * limits.TASK_CHARACTERS
    assert Task(prompt).prompt == prompt
    with pytest.raises(InputError, match=f"{limits.TASK_CHARACTERS:,} characters"):
        Task(prompt, target="x")


def test_a_value_counts_each_time_that_a_task_holds_it():
    with pytest.raises(InputError, match=f"{limits.TASK_VALUES:,} values"):
        Task("a task", target=[[[0] * 1_000] * 1_000] * 1_000)
    (itself := []).append(itself)
    with pytest.raises(InputError, match=TOO_DEEP):
        Task("a task", target=itself)


def test_a_tasks_images_are_limited_in_number_and_in_all():
    with pytest.raises(InputError, match=f"{limits.TASK_IMAGES} images"):
        Task("a task", images=[PNG] * (limits.TASK_IMAGES + 1))
    largest = PNG.ljust(limits.IMAGE_BYTES)
    with pytest.raises(InputError, match=over(limits.TASK_IMAGE_BYTES)):
        Task("a task", images=[largest] * (limits.TASK_IMAGE_BYTES // limits.IMAGE_BYTES + 1))


@pytest.mark.parametrize(
    ("reply", "feedback"),
    [("x" * (limits.REPLY_CHARACTERS + 1), f"{limits.REPLY_CHARACTERS:,} characters"), (DEEP, TOO_DEEP)],
    ids=["long", "deep"],
)
def test_a_reply_past_a_limit_fails_its_attempt_and_the_run_goes_on(reply, feedback):
    result = once(actors.Prompt(ScriptedModel([reply, "good"])), evaluator=is_good, attempts=2)
    assert feedback in result.trials[0].verdict.feedback
    assert result.passed


def test_a_deeply_nested_request_is_refused(server):
    with site_for(server) as site:
        reply = site.client().post("/api/runs", content=f'{{"task": "a", "metadata": {{"a": {DEEP}}}}}')
    assert (reply.status_code, TOO_DEEP in reply.text, server.requests) == (400, True, [])


@pytest.mark.parametrize(
    "schema",
    [
        '{"$ref": "URL/a.json"}',
        '{"properties": {"a": {"$dynamicRef": "URL/a.json#b"}}}',
        '{"$id": "URL/root.json", "items": {"$ref": "a.json"}}',
        '{"$ref": "#/aside", "aside": {"$ref": "URL/a.json"}}',
        '{"$schema": "http://json-schema.org/draft-07/schema#", "dependencies": {"a": {"$ref": "URL/a.json"}}}',
    ],
)
def test_a_reference_to_a_server_is_refused_without_a_request(server, schema):
    with pytest.raises(InputError, match="which is not in it"):
        Schema(json.loads(schema.replace("URL", server.url)))
    assert server.requests == []


def test_a_schemas_own_address_and_dialect_are_not_fetched(server):
    own = {"$schema": f"{server.url}/dialect", "$id": f"{server.url}/a", "$defs": {"n": {"type": "number"}}}
    schema = Schema(own | {"items": {"$ref": f"{server.url}/a#/$defs/n"}})
    assert [verdict_on(schema, output).passed for output in ("[1]", '["a"]')] == [True, False]
    assert server.requests == []


def test_a_check_that_doubles_with_each_level_of_the_output_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "SCHEMA_STEPS", 1_000)
    schema = Schema({"allOf": [{"items": {"$ref": "#"}}] * 2})
    assert verdict_on(schema, nested(3)).passed
    assert "stopped at the limit" in verdict_on(schema, nested(16)).feedback


def batch_of(*values):
    return Batch(Reflexion(outputs(*values), lambda task, attempt: attempt.text.startswith("good"), reflectors.Retry()))


@pytest.mark.parametrize(("last", "kept"), [("good", "good"), ("good" * 5_000, None)], ids=["trials", "output"])
def test_a_result_past_the_line_limit_is_written_shorter_and_can_be_resumed(monkeypatch, caplog, last, kept):
    monkeypatch.setattr(results, "RESULT_LINE_BYTES", 10_000)
    batch = batch_of("bad" * 5_000, last)
    batch.run_sync(["a task"], out="out.jsonl")
    assert "written without its trials" in caplog.text
    assert json.loads(Path("out.jsonl").read_text())["output"] == kept
    again = batch.run_sync(["a task"], out="out.jsonl")
    assert (again.resumed, again.passed, again.first_try) == (1, 1, 0)


@pytest.mark.parametrize("size", [1, 100_000], ids=["within a buffer", "beyond it"])
def test_a_result_that_finds_no_room_is_one_error_and_leaves_no_piece(size):
    batch = batch_of("good" + "." * size)
    batch.run_sync(["one"], out=(out := Path("out.jsonl")))
    before, usual = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(StoreError, match=r"out\.jsonl cannot be written: .*make room"):  # noqa: PT012
        try:
            with results.open_results(out) as file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100, usual[1]))
                file.add(json.loads(before) | {"id": "2"})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert out.read_bytes() == before
    assert batch.run_sync(["one", "two"], out=out).resumed == 1
