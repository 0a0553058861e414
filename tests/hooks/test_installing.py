import json
from pathlib import Path

import pytest

THEIRS = {
    "model": "große",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "PreToolUse": []},
}


def test_it_keeps_all_else_can_be_run_twice_and_is_undone(new_repository, cli):
    before = (json.dumps(THEIRS, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    shop = new_repository(check=None)
    (file := Path(".claude/settings.json")).parent.mkdir()
    file.write_bytes(before)
    said = [cli("hook", "install", "claude", "--check", check).stdout for check in ("a", "a", "pytest -k 'x or y'")]
    assert [text.count(word) for text, word in zip(said, ("added", "unchanged", " changed"), strict=True)] == [3, 3, 3]
    assert "new session" in said[0]
    assert [len(groups) for groups in json.loads(file.read_bytes())["hooks"].values()] == [2, 0, 1, 1]
    assert str(shop.root.parent) not in file.read_text()
    assert "Removed" in cli("hook", "uninstall", "claude").stdout
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("agent", "file", "timeout"), [("codex", ".codex/hooks.json", 30), ("gemini", ".gemini/settings.json", 30_000)]
)
def test_each_agent_has_its_file_and_its_unit_and_no_trace_is_left(new_repository, cli, agent, file, timeout):
    shop = new_repository(agent=agent)
    assert json.loads(Path(file).read_text())["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] == timeout
    cli("hook", "uninstall", agent)
    assert (shop.git("status", "--short"), Path(file).parent.exists()) == ("", False)


@pytest.mark.parametrize("text", ['{"a": 1, // why\n}', "[]", '{"hooks": {"Stop": {}}}'])
def test_settings_that_cannot_be_kept_whole_are_left_alone(new_repository, cli, text):
    new_repository(check=None).write({".claude/settings.json": text})
    done = cli("hook", "install", "claude", "--check", "true")
    assert (done.returncode, "left as it is" in done.stderr) == (2, True)
    assert Path(".claude/settings.json").read_text() == text


@pytest.mark.parametrize(
    ("check", "warns"), [("mypyy src", True), ("true && mypyy src", True), ("cd a && echo '&& mypyy' | cat", False)]
)
def test_a_check_that_cannot_start_is_installed_with_a_warning(new_repository, cli, check, warns):
    new_repository(check=None)
    done = cli("hook", "install", "claude", "--check", check)
    assert (done.returncode, '"mypyy"' in done.stderr) == (0, warns)


def test_a_check_with_this_machines_path_and_a_folder_without_git_are_refused(new_repository, cli, monkeypatch):
    shop = new_repository(check=None)
    assert "other machines" in cli("hook", "install", "claude", "--check", f"{shop.root}/check.sh").stderr
    monkeypatch.chdir(shop.root.parent)
    assert "git init" in cli("hook", "install", "claude", "--check", "true").stderr
