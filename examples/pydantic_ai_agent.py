"""A pydantic-ai agent over the servers of your config. It takes the same variables as openai_loop.py."""

import asyncio
import os
import sys

from pydantic_ai import Agent, Tool

from toolsift import Toolbox


def as_tool(box: Toolbox, definition: dict) -> Tool:
    async def call(**arguments) -> str:
        return (await box.call(definition["name"], arguments)).text

    tool = Tool.from_schema(call, definition["name"], definition["description"], definition["inputSchema"])
    tool.strict = False  # A strict schema cannot have an open object, such as call_tool's "arguments".
    return tool


async def main(message: str) -> None:
    async with Toolbox() as box:
        tools = [as_tool(box, definition) for definition in await box.definitions("mcp")]
        agent = Agent(f"openai-chat:{os.environ['MODEL']}", tools=tools)
        print((await agent.run(message + await box.suggest(message))).output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
