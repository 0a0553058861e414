"""loomflow's Reflexion. It has no place for a check, so the check poses as its evaluator's model."""

import asyncio

from loomflow import Agent, Usage
from loomflow.architecture import Reflexion
from loomflow.model.openai import OpenAIModel


def solver(url, instructions, complaints):
    class Check:
        name = "check"

        async def complete(self, messages, **options):
            output = messages[-1].content.partition("Agent output (attempt ")[2].partition("\n")[2]
            return f"score: {int(not complaints(output))}", [], Usage(), "stop"

    model = OpenAIModel("m", base_url=url, api_key="none", cost_per_mtoken=(0, 0))
    agent = Agent(instructions, model=model, architecture=Reflexion(max_attempts=3, evaluator_model=Check()))
    runner = asyncio.Runner()
    return lambda task: runner.run(agent.run(task)).output
