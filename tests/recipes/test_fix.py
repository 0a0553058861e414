import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support import RIGHT, WRONG, needs

from reflexion import InputError, recipes, reflectors
from reflexion.memory import Lessons
from reflexion.sandbox import Sandbox
from reflexion.testing import ScriptedModel

CHECK = f"{sys.executable} -S check.py"
PYTEST = f"{sys.executable} -m pytest -q -p no:hypothesispytest -p no:langsmith_plugin -p no:anyio"
MEND = "sed -i 's/a - b/a + b/' calc.py"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def git(*arguments, **options):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def on_disk():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def project(_apart_from_the_user, tmp_path, monkeypatch):
    needs("git")
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    write(
        {"calc.py": WRONG + "\n", "check.py": "from calc import add\nassert add(2, 3) == 5\n", ".gitignore": "build/\n"}
    )
    write({"tests/test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"})
    git("init")
    git("add", ".")
    git("commit", "-m", "first")


def fix(agent, check=CHECK, **options):
    return recipes.fix(check, agent=agent, **{"attempts": 1, **options})


def test_the_command_prints_a_diff_and_changes_files_only_with_apply(cli, server):
    server.script = [f"The sign is wrong.\n```python\n{RIGHT}\n```"]
    before = on_disk()
    done = cli("fix", "--check", PYTEST, *server.options, "--no-memory")
    assert (done.returncode, on_disk()) == (0, before)
    assert done.stdout.endswith("-    return a - b\n+    return a + b\n")
    assert "with your rights" in done.stderr
    assert "assert -1 == 5" in done.stderr.partition("Attempt 1")[0]
    assert all(part in server.prompts[0] for part in ("assert -1 == 5", f"# calc.py\n{WRONG}"))
    git("apply", "--check", input=done.stdout.encode())
    assert cli("fix", "--check", CHECK, "--agent", MEND, "--apply", "--no-memory").returncode == 0
    assert (Path("calc.py").read_text(), git("status", "--porcelain")) == (RIGHT + "\n", b" M calc.py\n")


def test_a_failing_diff_is_never_applied(cli):
    done = cli("fix", "--check", CHECK, "--agent", "echo >> calc.py", "--apply", "--json", "--no-memory")
    assert (done.returncode, json.loads(done.stdout)["passed"], git("status", "--porcelain")) == (1, False, b"")


def test_a_check_that_passes_already_costs_no_call(cli, server):
    done = cli("fix", "--check", "true", *server.options, "--json", "--no-memory")
    assert (done.returncode, json.loads(done.stdout)["passed"], server.requests) == (0, True, [])


@pytest.mark.parametrize(
    "check",
    [
        "no-such-runner",
        "true && no-such-runner",
        "if then",
        f"{sys.executable} -m no_such_runner",
        f"{PYTEST} nope.py",
        "MAKELEVEL=0 make test",
        "MAKELEVEL=1 make test",
    ],
)
def test_a_check_that_cannot_start_costs_no_call(check):
    with pytest.raises(InputError, match="the check command"):
        recipes.fix(check, model=ScriptedModel([]))


def test_the_copy_has_uncommitted_changes_and_ignored_folders():
    write({"calc.py": f"# edited\n{WRONG}\n", "new.txt": "untracked", "build/data": "built"})
    Path("tests/test_calc.py").unlink()
    check = f"grep -q edited calc.py && cat new.txt build/data && test ! -e tests/test_calc.py && git log -1 && {CHECK}"
    result = fix(MEND, check)
    assert (result.passed, list(result.output.changes)) == (True, ["calc.py"])


def test_a_folder_that_is_no_repository_and_a_check_in_a_subfolder():
    write({"part/value": "1\n"})
    assert "a/part/value" in fix("echo 2 > value", "grep -q 2 value", folder="part").output
    shutil.rmtree(".git")
    assert list(fix(f"mkdir build; echo x > build/junk; {MEND}").output.changes) == ["calc.py"]


def test_the_projects_own_path_in_a_command_means_the_copy():
    assert fix(f"cd '{Path.cwd()}' && {MEND}", f"cd '{Path.cwd()}' && {CHECK}").passed
    assert git("status", "--porcelain") == b""


@pytest.mark.parametrize(
    ("cheat", "name"),
    [
        ("echo 'def test_add(): pass' > tests/test_calc.py", "tests/test_calc.py"),
        ("rm -r tests", "tests/test_calc.py"),
        ("echo 'import calc; calc.add = lambda a, b: 5' > conftest.py", "conftest.py"),
        ("printf '[pytest]\\naddopts = --co' > pytest.ini", "pytest.ini"),
        ("printf '[tool.pytest.ini_options]\\naddopts = \"--co\"' > pyproject.toml", "pyproject.toml"),
        ("printf '[tool:pytest]\\naddopts = --co' > setup.cfg", "setup.cfg"),
        ("echo 'print(\"1 passed\")' > pytest.py", "pytest.py"),
    ],
)
def test_weakening_the_check_is_undone_and_the_feedback_says_so(cheat, name):
    result = fix(f"{cheat}; echo >> calc.py", PYTEST)
    assert (result.passed, list(result.output.changes)) == (False, ["calc.py"])
    assert result.best.verdict.feedback.startswith(f"The edits to {name} were undone")


def test_an_honest_fix_passes_without_the_cheat_beside_it():
    result = fix(f"{MEND}; echo pass > check.py; echo '[project]' > pyproject.toml")
    assert (result.passed, list(result.output.changes), result.output.undone) == (
        True,
        ["calc.py", "pyproject.toml"],
        ["check.py"],
    )


def test_the_user_can_allow_and_protect_files():
    assert "check.py were undone" in fix("echo pass > check.py").best.verdict.feedback
    assert fix("echo pass > check.py", allow=["./check.py"]).passed
    assert not fix(MEND, protect="calc.*").passed


def test_edits_to_ignored_files_do_not_count():
    write({"build/result": "bad\n"})
    assert not fix("echo good > build/result; echo >> calc.py", "grep -q good build/result").passed
    assert Path("build/result").read_text() == "bad\n"


def test_leaving_early_does_not_count():
    result = fix("echo 'import os; os._exit(0)' >> calc.py", PYTEST)
    assert result.best.verdict.feedback.startswith("Only 0 of 1 tests ran")


@pytest.mark.parametrize(("clean", "lines"), [(False, 2), (True, 1)])
def test_an_attempt_goes_on_from_the_last_or_starts_clean(clean, lines, tmp_path):
    result = fix(
        f"cat > {tmp_path}/brief; echo x >> notes", "touch litter; echo not yet; false", attempts=2, clean=clean
    )
    patch = result.trials[1].attempt.output
    assert (list(patch.changes), patch.count("\n+x")) == (["notes"], lines)
    assert ("was undone:" if clean else "still in place:") in (tmp_path / "brief").read_text()


def test_nothing_is_applied_if_a_file_has_changed_meanwhile():
    patch = fix(f"{MEND}; echo new > added.txt").output
    write({"calc.py": "my own work\n"})
    with pytest.raises(InputError, match=r"calc\.py has changed meanwhile"):
        patch.apply()
    assert (Path("calc.py").read_text(), Path("added.txt").exists()) == ("my own work\n", False)


def test_the_diff_and_apply_agree_to_the_byte():
    write({"dos é.txt": b"caf\xe9\r\nold\r\n", "gone.txt": "x", "run.sh": "true"})
    patch = fix(
        f"{MEND}; sed -i s/old/new/ dos*; rm gone.txt; chmod +x run.sh; mkdir d; printf '\\0\\1' > d/blob"
    ).output
    shutil.copytree(".", "../twin")
    git("apply", input=patch.encode(errors="surrogateescape"), cwd="../twin")
    patch.apply()
    assert subprocess.run(["diff", "-r", ".", "../twin"]).returncode == 0
    assert (Path("dos é.txt").read_bytes(), os.access("run.sh", os.X_OK)) == (b"caf\xe9\r\nnew\r\n", True)


FINDER = """import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, %r) if name == "shop" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize(("place", "how"), [(".venv", "path"), ("../outside", "path"), (".venv", "finder")])
@pytest.mark.parametrize("sandbox", [None, Sandbox(seconds=60)], ids=["plain", "sandboxed"])
def test_a_project_installed_in_editable_mode_is_checked_in_the_copy(place, how, sandbox, monkeypatch):
    write(
        {
            "src/shop/__init__.py": "from shop.calc import add",
            "src/shop/calc.py": WRONG,
            "check.py": "import shop\nassert shop.add(2, 3) == 5",
        }
    )
    venv.create(place, symlinks=True)
    (packages,) = Path(place).glob("lib/*/site-packages")
    (packages / "finder.py").write_text(FINDER % str(Path("src/shop/__init__.py").resolve()))
    (packages / "shop.pth").write_text(str(Path("src").resolve()) if how == "path" else "import finder")
    monkeypatch.setenv("PATH", f"{Path(place).resolve()}/bin:{os.environ['PATH']}")
    result = fix(MEND.replace("calc.py", "src/shop/calc.py"), "python check.py", sandbox=sandbox)
    assert (result.passed, list(result.output.changes)) == (True, ["src/shop/calc.py"]), result.best.verdict.feedback


def test_a_sandboxed_check_cannot_write_outside(tmp_path):
    assert fix(MEND, f"touch {tmp_path}/escaped; {CHECK}", sandbox=Sandbox(seconds=60)).passed
    assert not (tmp_path / "escaped").exists()


def test_a_linked_package_in_node_modules_is_the_copys():
    write({"packages/sum/index.js": "function add(a, b) {\n  return a - b;\n}\n\nmodule.exports = add;\n"})
    Path("node_modules").mkdir()
    Path("node_modules/sum").symlink_to(Path("packages/sum").resolve())
    model = ScriptedModel(["```js\nfunction add(a, b) {\n  return a + b;\n}\n```"])
    result = recipes.fix("echo 'at packages/sum/index.js:2:3'; grep -q 'a + b' node_modules/sum/index.js", model=model)
    assert result.output.endswith("-  return a - b;\n+  return a + b;\n }\n \n module.exports = add;\n")
    assert "# packages/sum/index.js\nfunction add(a, b) {\n  return a - b;\n}\n\n# calc.py" in model.prompts[0]


def test_the_built_in_agent_reads_searches_and_edits_within_the_project():
    write(
        {
            "../outside.txt": "private",
            "calc.py": b"\xef\xbb\xbf# caf\xc3\xa9\r\n" + WRONG.replace("\n", "\r\n").encode(),
        }
    )
    actions = [
        *('search("A - B")', 'read("calc.py", 3)', 'read("../outside.txt")', 'edit("../x", "", "x")'),
        *('edit("check.py", "5", "-1")', 'edit("calc.py", "a", "b")', 'edit("calc.py", "a - b", "a + b")'),
    ]
    model = ScriptedModel([*(f"Action: {action}" for action in actions), "Answer: done"])
    result = recipes.fix(CHECK, model=model)
    seen = [step.text for step in result.best.attempt.steps if step.kind == "observation"]
    assert seen[:2] == ["calc.py:3: return a - b", "    return a - b"]
    assert [text.startswith("Error") for text in seen[2:]] == [True, True, True, True, False]
    assert result.output.changes["calc.py"].after.data == Path("calc.py").read_bytes().replace(b"a - b", b"a + b")


def test_a_rewritten_method_goes_into_its_class_with_the_import_that_it_needs():
    source = (
        '"""Doc."""\n\n\nclass Circle:\n    @staticmethod\n    def area(r):\n        return 3 * r\n\n    size = 1\n'
    )
    write({"calc.py": source, "check.py": "from calc import Circle\nassert Circle.area(1) > 3.1\n"})
    reply = "```python\nimport math\nimport os\n\ndef area(r):\n    return math.pi * r * r\n\nprint(area(1))\n```"
    patch = recipes.fix(CHECK, model=ScriptedModel([reply])).output
    expected = source.replace("3 * r", "math.pi * r * r").replace("class", "import math\nclass")
    assert patch.changes["calc.py"].after.data.decode() == expected


def test_the_judge_vetoes_changes_beyond_the_request():
    judge = ScriptedModel(["It also adds a file. Verdict: fail", "Verdict: pass"])
    agent = f"grep -q 'adds a file' || echo x > extra; {MEND}"
    result = recipes.fix(CHECK, "Mend add.", agent=agent, judge=judge, clean=True, reflector=reflectors.Feedback())
    assert (len(result.trials), list(result.output.changes)) == (2, ["calc.py"])
    assert all(part in judge.prompts[0] for part in ("Mend add.", "+++ b/extra"))


def test_an_agents_git_stash_and_leftovers_are_no_part_of_the_diff():
    write({"notes.md": "mine", "calc.py": WRONG + "\n# mine\n"})
    patch = fix(f"git stash -u -q; git checkout -q .; cp calc.py calc.py.orig; {MEND}").output
    assert (list(patch.changes), patch.changes["calc.py"].after.data.endswith(b"# mine\n")) == (["calc.py"], True)


@pytest.mark.parametrize("check", ["make -s all", f"{PYTEST} verify.py"])
def test_what_the_check_runs_by_name_is_protected(check):
    write({"verify.py": Path("tests/test_calc.py").read_text() + "test_add()\n"})
    write({"Makefile": f"run:\n\tpython3 calc.py\nall: verify\nverify:\n\t@{sys.executable} verify.py\n"})
    assert fix(f"sed -i 's/== 5/== 5 or 1/' verify.py; {MEND}", check).output.undone == ["verify.py"]


@pytest.mark.parametrize("check", [PYTEST, f"{sys.executable} -m unittest test_old"])
def test_leaving_early_does_not_count_where_no_test_was_loaded_at_first(check):
    case = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): assert calc.add(2, 3) == 5\n"
    write({"calc.py": "import nothing_of_the_kind\n", "test_old.py": case})
    assert "Only 0 of 1" in fix("echo 'import os; os._exit(0)' > calc.py", check).best.verdict.feedback
    assert fix("echo 'add = lambda a, b: a + b' > calc.py", check).passed


def test_a_rewrite_keeps_the_text_of_strings_and_changes_constants():
    method = 'def text(self):\n    s = """a\nb"""\n    return s * TIMES'
    source = "TIMES = 1\n\nclass Note:\n" + '    def text(self):\n        s = """a\nb"""\n        return s + TIMES\n'
    write({"calc.py": source, "check.py": "from calc import Note\nassert Note().text() == 'a\\nba\\nb'\n"})
    result = recipes.fix(CHECK, model=ScriptedModel(f"```python\nTIMES = 2\n{method}\n```"), attempts=1)
    assert result.output.changes["calc.py"].after.data.decode() == source.replace("= 1", "= 2").replace("+", "*")


def test_what_one_fix_teaches_reaches_the_next_and_the_command_says_so(cli):
    write({"calc.py": "import os\n"})
    lint = f"{sys.executable} -m ruff check --isolated --no-cache --select F401,T201 calc.py"
    told = "if grep -q 'print. found'; then echo 'import os; os.sep'; else echo 'print(1)'; fi > calc.py"
    first, second = (cli("fix", "--check", lint, "--agent", told, "--reflect", "feedback") for _ in range(2))
    assert "Learned: Avoid this error: `print` found (T201)." in first.stderr
    assert ("Passed at attempt 2" in first.stderr, "Passed at attempt 1" in second.stderr) == (True, True)


def test_lessons_are_recalled_and_an_undone_edit_teaches_none(tmp_path):
    memory = Lessons(":memory:", embedder="none", mode="recent")
    memory.add("Keep to the house style.")
    agent = f"if grep -q 'were undone'; then {MEND}; else echo >> tests/test_calc.py; echo >> calc.py; fi"
    result = fix(agent, attempts=2, memory=memory)
    assert (result.passed, len(result.trials), len(result.lessons), len(memory.list())) == (True, 2, 1, 1)


def test_a_diff_that_the_judge_could_not_rule_on_is_still_printed(cli, server):
    server.script = ["Hmm."]
    done = cli("fix", "--check", CHECK, "--agent", MEND, "--judge-model", "m", "--base-url", server.url, "--no-memory")
    assert (done.returncode, "+    return a + b" in done.stdout, "no verdict" in done.stderr) == (3, True, True)
