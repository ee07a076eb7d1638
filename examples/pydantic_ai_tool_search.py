"""toolsift's ranking as the strategy of pydantic-ai's own tool search. It takes the variables of openai_loop.py."""

import asyncio
import os
import sys
from collections.abc import Sequence

from pydantic_ai import Agent, RunContext, ToolDefinition
from pydantic_ai.capabilities import ToolSearch

from toolsift import ToolIndex


def get_forecast(city: str) -> str:
    """Get the weather forecast for a city."""
    return f"Rain in {city}."


def create_event(title: str, start: str) -> str:
    """Put a meeting in the calendar."""
    return f"{title} is booked for {start}."


async def main(message: str) -> None:
    index = ToolIndex()

    def search(context: RunContext, queries: Sequence[str], tools: Sequence[ToolDefinition]) -> list[str]:
        index.replace("agent", tools)
        return list(dict.fromkeys(hit.name for query in queries for hit in index.search(query)))

    agent = Agent(
        f"openai-chat:{os.environ['MODEL']}",
        tools=[create_event, get_forecast],
        capabilities=[ToolSearch(strategy=search, tools="all")],
    )
    print((await agent.run(message)).output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
