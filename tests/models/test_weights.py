"""Downloads, through the real client, from a hub on loopback."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import Loopback, Response, eventually

MODEL = b"GGUF" + bytes(range(256)) * 400


class Hub(Loopback):
    def __init__(self):
        self.files = {"m-f16.gguf": b"GGUF large", "m-Q4_K_M.gguf": MODEL}
        self.downloads, self.cut_off, self.go = [], False, threading.Event()
        self.go.set()

    def respond(self, handler):
        if "/acme/model/" not in handler.path:
            return Response(404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"})
        if "/tree/" in handler.path:
            return Response(body=[{"type": "file", "path": name, "size": 1, "oid": "0"} for name in self.files])
        name = handler.path.rpartition("/")[2]
        headers = {"ETag": '"abc"', "X-Repo-Commit": "0" * 40}
        if handler.command == "GET":
            self.downloads.append(name)
            self.go.wait()
        return Response(
            body=self.files[name][: 999 if self.cut_off and handler.command == "GET" else None], headers=headers
        )

    def fetch(self, repository="acme/model"):
        env = os.environ | {"HF_ENDPOINT": self.address, "HF_HOME": "hf", "REFLEXION_CACHE": "cache"}
        code = f"from reflexion.models import weights; weights.fetch({repository!r})"
        return subprocess.Popen([sys.executable, "-c", code], env=env, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def hub():
    with Hub() as running:
        yield running
        running.go.set()


def cached():
    return {path.name: path.read_bytes() for path in Path("cache/models").iterdir() if path.suffix != ".lock"}


def test_two_first_runs_at_once_download_once(hub):
    hub.go.clear()
    runs = [hub.fetch(), hub.fetch()]
    eventually(lambda: hub.downloads)
    hub.go.set()
    assert [run.communicate() and run.returncode for run in (*runs, hub.fetch())] == [0, 0, 0]
    assert (hub.downloads, cached()) == (["m-Q4_K_M.gguf"], {"acme--model.gguf": MODEL})


def test_a_cut_off_download_is_never_taken_for_the_model(hub):
    hub.cut_off = True
    assert "could not be downloaded" in hub.fetch().communicate()[1]
    assert cached() == {}
    hub.cut_off = False
    hub.fetch().communicate()
    assert cached() == {"acme--model.gguf": MODEL}


def test_a_killed_download_leaves_no_lock_and_no_litter(hub):
    hub.go.clear()
    with hub.fetch() as killed:
        eventually(lambda: hub.downloads)
        killed.kill()
    hub.go.set()
    hub.fetch().communicate()
    assert cached() == {"acme--model.gguf": MODEL}


def test_an_unknown_or_unusable_repository_is_named(hub):
    assert 'InputError: no model "acme/gone"' in hub.fetch("acme/gone").communicate()[1]
    hub.files = dict.fromkeys(("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"), b"{}")
    assert "name a repository with GGUF files" in hub.fetch().communicate()[1]
    assert "model.safetensors" not in hub.downloads
