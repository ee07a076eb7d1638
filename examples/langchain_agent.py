"""A LangChain agent over the servers of your config. It takes the same variables as openai_loop.py."""

import asyncio
import os
import sys

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from toolsift import Toolbox


def as_tool(box: Toolbox, definition: dict) -> StructuredTool:
    async def call(**arguments) -> str:
        return (await box.call(definition["name"], arguments)).text

    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["inputSchema"],
        coroutine=call,
    )


async def main(message: str) -> None:
    async with Toolbox() as box:
        tools = [as_tool(box, definition) for definition in await box.definitions("mcp")]
        agent = create_agent(f"openai:{os.environ['MODEL']}", tools)
        state = await agent.ainvoke({"messages": [("user", message + await box.suggest(message))]})
        print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
