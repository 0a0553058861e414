import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from forking import Command
from temporal import Worker

PASSWORD, KEY = "hunter2-of-the-database", "sk-key-of-the-provider-0123456789"


@dataclass
class Fleet:
    """A queue and a store of their own, and the commands that use them."""

    address: str
    store: str
    queue: str
    secrets = (PASSWORD, KEY)

    @property
    def options(self):
        return ("--temporal", self.address, "--queue", self.queue, "--store", self.store)

    def worker(self, *options, **settings):
        return Worker(*self.options, *options, **{"REFLEXION_API_KEY": KEY, **settings})

    def client(self, command, *options, **settings):
        if not Path("job.toml").exists():
            Path("job.toml").write_text('retries = 0\n[batch]\ntakeover = 4\n[lessons]\nembedder = "none"\n')
        return Command(command, "tasks.jsonl", "--job", "job.toml", *self.options, *options, **settings)

    def run(self, command, *options, **settings):
        with self.client(command, *options, **settings) as client:
            return client.wait(), client.stdout, client.stderr


@pytest.fixture(scope="session")
def new_fleet(temporal_address, new_database):
    return lambda: Fleet(temporal_address, new_database().replace("test@", f"test:{PASSWORD}@"), uuid.uuid4().hex)


@pytest.fixture(scope="session")
def fleet(new_fleet, tmp_path_factory):
    """With one worker, which the tests share and leave alone."""
    shared, folder = new_fleet(), tmp_path_factory.mktemp("worker")
    with shared.worker(cwd=folder, REFLEXION_HOME=str(folder)) as worker:
        worker.ready()
        yield shared
