"""The real Gemini CLI on a scripted model, with nothing of the user's and no network."""

import json
import os
import shutil
import subprocess
import sys

import npm
from support import lacking

BAD = "import os\nfrom datetime import datetime\n\n\ndef receipt():\n    print(datetime.now())\n"
GOOD = "from datetime import UTC, datetime\n\n\ndef receipt():\n    return datetime.now(UTC)\n"
SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
# This runs within the network namespace: it brings loopback up, and serves the model there.
MODEL_AND_AGENT = """
import fcntl, json, os, socket, struct, subprocess, sys, threading
from http.server import BaseHTTPRequestHandler, HTTPServer

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))
parts, requests = iter(json.loads(sys.argv[1])), []

class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("contents"))
        reply = {"candidates": [{"content": {"role": "model", "parts": [next(parts)]}, "finishReason": "STOP"}]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(reply)}\\n\\n".encode())

server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["GOOGLE_GEMINI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
subprocess.run(sys.argv[2:], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True, timeout=120)
print(json.dumps(requests))
"""


def write(name, content):
    return {"functionCall": {"name": "write_file", "args": {"file_path": name, "content": content}}}


def test_it_is_sent_back_learns_and_is_told_at_its_next_start(new_repository, tmp_path):
    apart = ["unshare", "--user", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*apart, "true"]).returncode:
        lacking("allow user namespaces, so that the agent can be run without a network")
    gemini = npm.install("@google/gemini-cli", "0.72.0") / "node_modules/.bin/gemini"
    shop = new_repository(agent="gemini")
    home = tmp_path / "its home"
    (home / ".gemini").mkdir(parents=True)
    (home / ".gemini/settings.json").write_text(json.dumps(SETTINGS))
    env = {name: os.environ[name] for name in ("PATH", "REFLEXION_HOME")}
    env |= {"HOME": str(home), "GEMINI_API_KEY": "made-up", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def converse(prompt, *parts):
        """What the model was sent, request by request."""
        agent = [gemini, "--yolo", "--model", "gemini-2.5-flash", "--prompt", prompt]
        command = [*apart, sys.executable, "-c", MODEL_AND_AGENT, json.dumps(parts), *agent]
        return [*map(json.dumps, json.loads(subprocess.check_output(command, env=env, cwd=shop.root)))]

    done = {"text": "Done."}
    first = converse("Add a receipt.", write("receipt.py", BAD), done, write("receipt.py", GOOD), done)
    second = converse("Add a refund.", write("refund.py", "AMOUNT = 1\n"), done)
    for code in ("F401", "T201", "DTZ005"):
        assert [code in request for request in (first[0], first[2], second[0])] == [False, True, True]
    assert [(run.task.prompt, run.passed, run.attempt) for run in shop.runs] == [
        ("Add a receipt.", True, 2),
        ("Add a refund.", True, 1),
    ]
