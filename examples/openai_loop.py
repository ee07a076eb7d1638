"""The OpenAI SDK's own loop, as a chat: each argument is one message.

OPENAI_BASE_URL=http://localhost:8080/v1 OPENAI_API_KEY=none MODEL=NAME python openai_loop.py "a message" ...
"""

import asyncio
import os
import sys

from openai import AsyncOpenAI

from toolsift import Toolbox


def to_fahrenheit(celsius: float) -> float:
    """Convert a temperature from Celsius to Fahrenheit."""
    return celsius * 9 / 5 + 32


async def main(turns: list[str]) -> None:
    async with Toolbox() as box, AsyncOpenAI() as client:
        box.add("app", [to_fahrenheit], read_only=True)
        tools, messages = await box.definitions("openai"), []
        for turn in turns:
            # The suggestions stay in the history, so "yes, do it" still has those of the turn before.
            messages.append({"role": "user", "content": turn + await box.suggest(turn)})
            while True:
                answer = await client.chat.completions.create(model=os.environ["MODEL"], messages=messages, tools=tools)
                messages.append(reply := answer.choices[0].message)
                if not reply.tool_calls:
                    break
                for call in reply.tool_calls:
                    result = await box.call(call.function.name, call.function.arguments)
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
            print(reply.content)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
