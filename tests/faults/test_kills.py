import random
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from faults.rig import (
    SEEDS,
    Customers,
    assert_on_record,
    audit,
    batch_of,
    results,
    served,
    signing,
    skip_the_hold,
    started,
    write_job,
)
from support import eventually

from reflexion import events, reflectors
from reflexion.background import Background
from reflexion.core.threads import wait_for
from reflexion.reflectors.auto.stored import StoredHistory
from reflexion.store import Store


@pytest.mark.parametrize("seed", SEEDS)
def test_a_batch_that_is_killed_at_random_keeps_each_result_and_counts_nothing_twice(seed, cli):
    chance, written = random.Random(seed), []
    write_job(tasks=40)
    for _ in range(2):
        enough = min(len(written) + chance.randint(1, 10), 40)
        with started(*batch_of("s.db")):
            eventually(lambda enough=enough: len(results()) >= enough)
            time.sleep(chance.uniform(0, 0.03))
        assert results()[: len(written)] == written
        written = results()
    assert cli(*batch_of("s.db")).returncode == 0
    assert (results()[: len(written)], sorted(int(line["id"]) for line in results())) == (written, [*range(1, 41)])
    assert_on_record(Store("s.db"), results())
    audit(Store("s.db"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_server_that_is_killed_at_random_keeps_what_it_acknowledged(seed):
    chance, customers, store = random.Random(seed), Customers(), Store("s.db")
    write_job()
    with served(store, "s.db") as (process, client), customers.calling(client):
        customers.wait_for(chance.randint(10, 25))
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
    skip_the_hold(store)
    with served(store, "s.db"):
        customers.check(store)
    audit(store)


def test_a_run_that_is_killed_just_after_learning_teaches_once():
    code = """
import asyncio, os
from reflexion import Reflexion, Verdict, reflectors
from reflexion.background import Background
from reflexion.journal import Journal
from reflexion.memory import Lessons
class Fatal(Lessons):
    def learn(self, result):
        os.kill(os.getpid(), 9 * len(super().learn(result)))
actor = lambda brief: "Hello. -- Support" if brief.feedback else "Hello."
check = lambda task, attempt: Verdict("Support" in attempt.text, feedback='The reply must end with "-- Support".')
loop = Reflexion(actor, check, reflectors.Feedback(), memory=Fatal("s.db", embedder=None), sinks=[Journal("s.db")])
asyncio.run(Background(loop).run("Greet the customer."))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    loop = signing(store := Store("s.db"))
    skip_the_hold(store)
    with Background(loop) as background:
        [learned] = background.wait(loop.sinks[0].runs()[0].run_id, 60).learned
    assert (loop.memory.get(learned.id).count, len(loop.memory.history(learned.id))) == (1, 1)
    audit(store)


def test_a_move_that_a_resumed_run_makes_again_is_on_record_once(shared_location):
    store, heard = Store(shared_location), []
    loop = replace(signing(store), reflector=reflectors.Auto(store=store), memory=None, sinks=[heard.append])
    loop.run_sync("Greet the customer.")
    judged = next(place for place, event in enumerate(heard) if isinstance(event, events.Judged))
    assert wait_for(loop.resume(heard[0].task, heard[: judged + 1])).warnings == ()
    assert sum(tally.tries for _, _, tally in StoredHistory(store).tallies()) == 1
