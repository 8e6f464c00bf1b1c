"""The same calls as a sweep makes, through other clients, with no bookkeeping at all.

Usage: python clients.py bare|inspect|litellm URL PROMPTS.json DIALOGUES CONCURRENCY
It imports nothing of sagebench, so it runs in the rivals' own environment.
"""

import asyncio
import gc
import json
import os
import resource
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

TURNS = 5
JUDGES = ("judge0", "judge1", "judge2")

Messages = list[dict[str, str]]
Ask = Callable[[str, Messages], Awaitable[str]]


async def dialogue(ask: Ask, prompts: dict[str, str]) -> None:
    user = [{"role": "system", "content": prompts["user"]}]
    service = [{"role": "system", "content": prompts["service"]}]
    reply, lines = "(The chat has opened. Write your first message.)", []
    for _ in range(TURNS):
        user.append({"role": "user", "content": reply})
        text = await ask("user", user)
        user.append({"role": "assistant", "content": text})
        service.append({"role": "user", "content": text})
        answer = await ask("service", service)
        service.append({"role": "assistant", "content": answer})
        reply = answer.rpartition('"chat": ')[2]
        lines += [f'Customer: "{text}"', f"Agent: {reply}"]
    judged = [{"role": "system", "content": prompts["judge"]}, {"role": "user", "content": "\n".join(lines)}]
    for judge in JUDGES:
        await ask(judge, judged)


async def sweep(ask: Ask, prompts: list[dict[str, str]], dialogues: int, concurrency: int) -> None:
    numbers = iter(range(dialogues))

    async def worker() -> None:
        for number in numbers:
            await dialogue(ask, prompts[number % len(prompts)])

    await asyncio.gather(*(worker() for _ in range(concurrency)))


async def bare(url: str, prompts: list[dict[str, str]], dialogues: int, concurrency: int) -> None:
    import aiohttp
    import orjson

    gc.freeze()
    gc.set_threshold(100_000)  # the same help that our actors get
    headers = {"Content-Type": "application/json"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def ask(model: str, messages: Messages) -> str:
            body = orjson.dumps(
                {"model": model, "temperature": 0.1, "max_tokens": 4096, "messages": messages}
            )
            async with session.post(f"{url}/chat/completions", data=body, headers=headers) as response:
                return orjson.loads(await response.read())["choices"][0]["message"]["content"]

        await sweep(ask, prompts, dialogues, concurrency)


async def litellm(url: str, prompts: list[dict[str, str]], dialogues: int, concurrency: int) -> None:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or it downloads its prices
    from litellm import acompletion

    async def ask(model: str, messages: Messages) -> str:
        answer = await acompletion(
            f"openai/{model}", messages, api_base=url, api_key="x", temperature=0.1, max_tokens=4096
        )
        return answer.choices[0].message.content

    await sweep(ask, prompts, dialogues, concurrency)


def inspect(url: str, prompts: list[dict[str, str]], dialogues: int, concurrency: int) -> None:
    from inspect_ai import Task, eval
    from inspect_ai import model as models
    from inspect_ai.dataset import Sample
    from inspect_ai.solver import solver

    os.environ |= {"LAB_BASE_URL": url, "LAB_API_KEY": "x"}
    config = models.GenerateConfig(max_connections=concurrency, temperature=0.1, max_tokens=4096)
    kinds = {
        "system": models.ChatMessageSystem,
        "user": models.ChatMessageUser,
        "assistant": models.ChatMessageAssistant,
    }

    async def ask(model: str, messages: Messages) -> str:
        typed = [kinds[message["role"]](content=message["content"]) for message in messages]
        return (await models.get_model(f"openai-api/lab/{model}", config=config).generate(typed)).completion

    @solver
    def converse():
        async def solve(state, generate):
            await dialogue(ask, prompts[state.sample_id % len(prompts)])
            return state

        return solve

    with tempfile.TemporaryDirectory() as logs:
        task = Task([Sample("-", id=number + 1) for number in range(dialogues)], solver=converse())
        eval(task, "openai-api/lab/service", max_samples=concurrency, log_dir=logs, display="none")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    name, url, prompts_file, *sizes = sys.argv[1:]
    arguments = (url, json.loads(Path(prompts_file).read_text()), *map(int, sizes))
    if name == "inspect":
        inspect(*arguments)
    else:
        asyncio.run({"bare": bare, "litellm": litellm}[name](*arguments))
