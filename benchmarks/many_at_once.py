"""1,000 runs at once against a server with 200 ms of latency, beside the same calls through bare pydantic-ai.

Usage: python benchmarks/many_at_once.py [ROUNDS]
"""

import asyncio
import statistics
import sys
import time

from pydantic_ai import ModelRequest
from pydantic_ai.direct import model_request
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from scripted_server import serving

from reflexion import Reflexion, Verdict, actors, models, reflectors

RUNS, TASK = 1000, "Two lamps at 30 and a desk at 120."


def ours(url):
    """Each run is an attempt, a reflection and another attempt."""
    model = models.Hosted("m", base_url=url)
    wrong = Verdict(False, feedback="The total is wrong.")
    loop = Reflexion(actors.Prompt(model), lambda task, attempt: wrong, reflectors.Critic(model), attempts=2)

    async def run():
        result = await loop.run(TASK)
        assert (result.spent.calls, result.warnings) == (3, ())

    return run


def bare(url):
    model = OpenAIChatModel("m", provider=OpenAICompatibleProvider("server", base_url=url, api_key=""))

    async def run():
        for _ in range(3):
            await model_request(model, [ModelRequest.user_text_prompt(TASK)])

    return run


async def seconds_for(run):
    await run()
    start = time.perf_counter()
    await asyncio.gather(*(run() for _ in range(RUNS)))
    return time.perf_counter() - start


times = {bare: [], ours: []}
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 3):
    for make, seconds in times.items():
        with serving(latency=0.2) as url:
            seconds.append(asyncio.run(seconds_for(make(url))))
for make, seconds in times.items():
    ratio = statistics.median(seconds) / statistics.median(times[bare])
    print(f"{make.__name__}: {ratio:.2f}, from {', '.join(f'{one:.1f} s' for one in seconds)}")
