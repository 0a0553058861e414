"""Install reflexion into clean environments, and use each. It prints their sizes, and stops at a fault.

Usage: python benchmarks/installs.py [--python PATH] [--lowest] [--git] [EXTRA... | bare | all]

By default a wheel is installed bare, and then with each extra by itself. `all` is all of them in one environment.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
import postgres  # noqa: E402
import temporal  # noqa: E402
from support import ADVICE, RIGHT, TINY_MODEL, WRONG, Loopback, LoopbackServer, Response  # noqa: E402

UV = Path(sys.executable).with_name("uv")
ECHO = ("--agent", "cat", "--check", "true")


def reflexion(*arguments, status=0, program="reflexion", **env):
    command = [Path("env/bin", program).absolute(), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env, input="")
    assert done.returncode == status, (arguments, done.stderr)
    return done.stdout + done.stderr


def started(*arguments):
    return subprocess.Popen(["env/bin/reflexion", *arguments], stdout=subprocess.PIPE, text=True)


def main_job():
    """The prompts, the tests' harness, the job's template and the report's page are files within the package."""
    Path("test_add.py").write_text("def test_add():\n    assert add(2, 3) == 5")
    Path("tasks.csv").write_text("prompt\nWhen?\n")
    Path("schema.json").write_text('{"properties": {"day": {"format": "date-time"}}}')
    with LoopbackServer() as model:
        rule = "Use the plus operator for a sum."
        model.script = [WRONG, ADVICE, RIGHT, rule, '{"day": "Monday"}', '{"day": "2024-01-01T10:00:00Z"}']
        reflexion("init")
        job = ("--job", "reflexion.toml", *model.options)
        assert "a + b" in reflexion("run", "Write add(a, b).", *job, "--tests", "test_add.py", "--reflect", "critic")
        assert "plus operator" in reflexion("lessons", "list")
        assert "0 at the first try" in reflexion("batch", "tasks.csv", *job, "--schema", "schema.json")
        reflexion("compare", "tasks.csv", *job, "--schema", "schema.json", "--html", "report.html")
    assert "<svg" in Path("report.html").read_text()


def labelled_data():
    rows = [f"{verb} {count} lamps.,{verb.lower()}" for verb in ("Order", "Return") for count in range(10)]
    Path("labels.csv").write_text("\n".join(["prompt,target", *rows]))
    reflexion("learn", "labels.csv", "--playbook", "playbook")
    assert "Answer: return" in reflexion(
        "run", "Return a lamp.", "--playbook", "playbook", "--agent", "cat", "--no-check"
    )


def coding_agent():
    """The hooks' own command is run, as an agent would, with the installed reflexion on the PATH."""
    env = os.environ | {"PATH": f"{Path('env/bin').absolute()}:{os.environ['PATH']}"}
    subprocess.run(["git", "init", "-q", "shop"], check=True)
    check = "if grep -q TODO a.txt; then echo 'a.txt:1:1: T100 Leftover marker'; exit 1; fi"
    subprocess.run(
        ["reflexion", "hook", "install", "claude", "--check", check], cwd="shop", env=env, capture_output=True
    )
    command = json.loads(Path("shop/.claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    said = []
    for event, text in (("UserPromptSubmit", ""), ("Stop", "TODO"), ("Stop", "done"), ("SessionStart", "done")):
        Path("shop/a.txt").write_text(text)
        given = json.dumps({"session_id": "1", "hook_event_name": event, "prompt": "Write a.txt."})
        said.append(subprocess.check_output(command, shell=True, cwd="shop", env=env, input=given, text=True))
    assert ("block" in said[1], "T100" in said[3]) == (True, True), said


def chat_product(url, headers, model):
    def post(path, **body):
        return httpx.post(f"{url}/v1/{path}", json=body, headers=headers, timeout=60, trust_env=False).json()

    asked = {"messages": [{"role": "user", "content": "When do you open on Sundays?"}], "user": "ada"}
    post("feedback", id=post("chat/completions", **asked)["id"], correction="At eleven.")
    post("chat/completions", **asked)
    assert "At eleven." in str(model.requests[-1])


def bare():
    for command in (["serve"], ["mcp"], ["worker"], ["run", "Hi.", "--model", "local", "--expect", "hi"]):
        assert "extra" in reflexion(*command, status=2)


def server():
    headers = {"Authorization": f"Bearer {reflexion('token', 'create', '--admin').split()[0]}"}
    with LoopbackServer() as model:
        Path("chat.toml").write_text(f'model = "m"\nbase_url = "{model.url}"')
        process = started("serve", "--job", "chat.toml", "--port", "0")
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            for path in ("/", "/runs", "/lessons", "/static/style.css", "/api/runs", "/metrics", "/openapi.json"):
                httpx.get(url + path, headers=headers, timeout=60, trust_env=False).raise_for_status()
            chat_product(url, headers, model)
        finally:
            process.terminate()
            process.communicate()


def mcp():
    code = """
from reflexion import Reflexion, actors, reflectors, testing
model = testing.ScriptedModel(['Action: recall_lessons(task="Write add(a, b).")', "Answer: done"])
agent = actors.ReAct(model, [actors.MCP("env/bin/reflexion mcp --store home")])
print(Reflexion(agent, lambda task, attempt: True, reflectors.Retry()).run_sync("Go.").best.attempt.steps)"""
    assert "plus operator" in reflexion("-c", code, program="python")


def on_postgres(*, fleet=False):
    with postgres.Server(postgres.programs()) as database:
        options = ("--store", database.new_database())
        if not fleet:
            return reflexion("batch", "tasks.csv", *ECHO, *options)
        with temporal.server(temporal.program()) as address, started("worker", "--temporal", address, *options) as one:
            try:
                return reflexion("batch", "tasks.csv", *ECHO, *options, "--temporal", address)
            finally:
                one.kill()


def otel():
    class Collector(Loopback):
        def respond(self, handler):
            self.body = handler.rfile.read(int(handler.headers["Content-Length"]))
            return Response(body=b"")

    with Collector() as collector:
        reflexion("run", "Hi.", *ECHO, OTEL_EXPORTER_OTLP_ENDPOINT=collector.address)
    assert b"invoke_agent" in collector.body


def semantic():
    reflexion("lessons", "add", "Name the currency.", "--task", "What does the sofa cost?")
    assert "currency" in reflexion("lessons", "search", "Quote a couch's price.")


def provider(name, key):
    """Only the client is made: nothing is sent."""
    return lambda: reflexion(
        "-c", f"import reflexion; reflexion.models.Hosted('{name}')", program="python", **{key: "k"}
    )


USES = {
    "anthropic": provider("anthropic:claude-sonnet-4-5", "ANTHROPIC_API_KEY"),
    "encryption": lambda: reflexion("run", "Hi.", *ECHO, "--store", "locked.db", REFLEXION_KEY="a key"),
    "google": provider("google:gemini-2.5-flash", "GOOGLE_API_KEY"),
    "local": lambda: reflexion("run", "Hi.", "--model", TINY_MODEL, "--max-tokens", 200, "--check", "true"),
    "mcp": mcp,
    "otel": otel,
    "postgres": on_postgres,
    "semantic": semantic,
    "server": server,
    "temporal": lambda: on_postgres(fleet=True),
}


def install(source, extras, python, lowest):
    """Returns the count of packages, and their megabytes with bytecode."""
    subprocess.run([UV, "venv", "--quiet", "--python", python, "env"], check=True)
    wanted = [f"reflexion-loop[{','.join(extras)}] @ {source}"]
    if lowest:  # that applies to direct requirements, so ours have to be those
        wanted += [
            "--resolution",
            "lowest-direct",
            "-r",
            ROOT / "pyproject.toml",
            *(f"--extra={one}" for one in extras),
        ]
    subprocess.run([UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", "env", *wanted], check=True)
    (packages,) = Path("env/lib").glob("*/site-packages")
    return len([*packages.glob("*.dist-info")]), sum(file.stat().st_size for file in packages.rglob("*")) / 1e6


parser = argparse.ArgumentParser()
parser.add_argument("--python", default=sys.executable)
parser.add_argument("--lowest", action="store_true")
parser.add_argument("--git", action="store_true")
parser.add_argument("kinds", nargs="*", default=["bare", *USES])
options = parser.parse_args()
with tempfile.TemporaryDirectory() as dist:
    if not options.git:
        subprocess.run([UV, "build", "--quiet", "--out-dir", dist, ROOT], check=True)
    source = f"git+{ROOT.as_uri()}" if options.git else next(Path(dist).glob("*.whl")).as_uri()
    print("| Extra | Packages | MB |\n|---|---|---|")
    for kind in options.kinds:
        extras = {"bare": [], "all": [*USES]}.get(kind, [kind])
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["REFLEXION_HOME"] = str(Path("home").absolute())
            count, megabytes = install(source, extras, options.python, options.lowest)
            for use in (main_job, labelled_data, coding_agent, *([USES[extra] for extra in extras] or [bare])):
                use()
            print(f"| {kind} | {count} | {megabytes:.0f} |", flush=True)
