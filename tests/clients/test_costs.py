"""What servers cost in each client. The real clients' requests are in tests/clients/real and benchmarks/clients.py."""

from support.helpers import tool

from toolsift.catalog.tool import Catalog
from toolsift.clients.costs import INSTEAD, compare

GATEWAY = Catalog([tool("search_tools", "Finds tools. " * 50)])
WORDY = [tool(f"tool{n}", "Long words. " * 100) for n in range(20)]


def test_a_client_that_defers_tools_is_not_charged_for_their_definitions():
    cursor, claude_code, codex = (
        compare(id_, {"s": Catalog(WORDY)}, GATEWAY) for id_ in ("cursor", "claude-code", "codex")
    )
    assert cursor.without > 6_000 and 100 < claude_code.without < 250 and codex.without < 10
    assert cursor.through == claude_code.through == codex.through
    assert (cursor.look_up, claude_code.look_up) == (None, cursor.without // 4)
    assert INSTEAD in codex.summary and INSTEAD not in cursor.summary


def test_claude_code_sends_a_tool_whole_if_its_server_asks():
    loaded = [{**WORDY[0], "_meta": {"anthropic/alwaysLoad": True}}]
    assert compare("claude-code", {"s": Catalog(loaded)}, GATEWAY).without > 300


def test_a_few_tools_are_said_to_cost_less_without_toolsift():
    for client in ("cursor", "codex"):
        assert "cost less without toolsift" in compare(client, {"s": Catalog([tool("one")])}, GATEWAY).summary
        assert "cost less" not in compare(client, {"s": Catalog(WORDY)}, GATEWAY).summary
    assert compare("codex", {}, GATEWAY).look_up == 0
