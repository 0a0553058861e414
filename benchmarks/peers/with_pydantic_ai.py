"""No loop at all: the same five calls through the library that we call models with. It is the least we could cost."""

import asyncio

from pydantic_ai import ModelRequest
from pydantic_ai.direct import model_request
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider


def solver(url, instructions, complaints):
    model = OpenAIChatModel("m", provider=OpenAICompatibleProvider("server", base_url=url, api_key=""))

    async def solve(task):
        for call in range(5):
            response = await model_request(model, [ModelRequest.user_text_prompt(task, instructions=instructions)])
            if call % 2 == 0:
                complaints(response.text)

    runner = asyncio.Runner()
    return lambda task: runner.run(solve(task))
