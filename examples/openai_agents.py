"""An agent of the OpenAI Agents SDK, over the servers of your config. It takes the variables of openai_loop.py."""

import asyncio
import os
import sys

from agents import Agent, FunctionTool, OpenAIChatCompletionsModel, RunConfig, Runner
from openai import AsyncOpenAI

from toolsift import Toolbox


def as_tool(box: Toolbox, definition: dict) -> FunctionTool:
    async def call(context: object, arguments: str) -> str:
        return (await box.call(definition["name"], arguments)).text

    # A strict schema cannot have an open object, such as call_tool's "arguments".
    name, description, schema = definition["name"], definition["description"], definition["inputSchema"]
    return FunctionTool(name, description, schema, call, strict_json_schema=False)


async def main(message: str) -> None:
    async with Toolbox() as box, AsyncOpenAI() as client:
        tools = [as_tool(box, definition) for definition in await box.definitions("mcp")]
        agent = Agent("assistant", tools=tools, model=OpenAIChatCompletionsModel(os.environ["MODEL"], client))
        # By default the SDK sends each run's trace to OpenAI, wherever the model is.
        run = await Runner.run(agent, message + await box.suggest(message), run_config=RunConfig(tracing_disabled=True))
        print(run.final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
