"""`Toolbox.suggest`."""

import pytest
from support.helpers import hit_ids, tool

from toolsift import Toolbox

pytestmark = pytest.mark.anyio

TOOLS = [
    tool("get_forecast", "Get the weather forecast for a city.", {"city": {"type": "string"}}, ["city"]),
    tool("pay-invoice", "Pay a bill."),
    tool("continue", "Go ahead with a paused job. Say yes to do it, or thanks to end it."),
]
PASTED = "2030-01-01 12:00:00 INFO worker 7 is idle\n" * 50_000


@pytest.mark.parametrize("semantic", [True, False])
async def test_it_suggests_for_requests_of_any_size_and_not_for_small_talk(inside, model_cache, semantic):
    config = {"mcpServers": {"a": inside.replay("a", TOOLS)}, "search": {"semantic": semantic}}
    async with Toolbox(config) as box:
        hint = await box.suggest("What is the weather forecast?")
        assert hint.startswith("\n\n") and "a.get_forecast(city: str" in hint and "search_tools" in hint
        assert await box.suggest("What is the weather forecast?") == hint
        for message in ("thanks", "yes, do it", "OK, go ahead!", "continue", "", " \n", "👍", "*", "Who wrote Hamlet?"):
            assert await box.suggest(message) == "", message
        for message in (f"Pay this bill:\n{PASTED}", f"{PASTED}\nPay this bill.", "Pay the bill \ud83d"):
            assert hit_ids(await box.suggest(message))[:1] == ["a.pay-invoice"], message[:20]
        with pytest.raises(TypeError, match="text that the user wrote"):
            await box.suggest([{"type": "text", "text": "Pay the bill"}])


async def test_small_talk_is_told_by_meaning_and_a_request_beside_it_is_kept(inside, model_cache):
    async with Toolbox({"mcpServers": {"a": inside.replay("a", TOOLS)}}) as box:
        assert hit_ids(await box.suggest("Thanks, that's great! Now pay the bill."))[:1] == ["a.pay-invoice"]
        for message in ("be right back", "take your time", "sorry for the delay"):
            assert await box.suggest(message) == "", message


async def test_it_says_how_to_call_in_the_mode_in_use(inside):
    config = {"mcpServers": {"a": inside.replay("a", TOOLS)}, "search": {"semantic": False}}
    async with Toolbox(config, mode="code") as scripting, Toolbox(config, mode="direct") as listing:
        hint = await scripting.suggest("Pay the bill")
        assert "execute_code" in hint and "in scripts: a.pay_invoice" in hint and "call_tool" not in hint
        assert await listing.suggest("Pay the bill") == ""
