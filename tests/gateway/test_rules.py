"""`effect`, `readOnly` and `confirm`."""

import json
import os
import subprocess

import mcp_types as types
import pytest
from support.helpers import TOOLSIFT, ask, refusal, require, tool

pytestmark = pytest.mark.anyio


def test_read_only_says_what_it_hides_for_want_of_a_hint_and_its_advice_works(home):
    names = ["get_a", "get_b", "list_c", "list_and_delete", "drop_all"]
    entry = home.replay("s", list(map(tool, names))) | {"readOnly": True}
    home.configure({"s": entry})
    advice = home.run("refresh").stderr
    assert "hides 5 tools with no read-only hint" in advice

    home.configure({"s": entry | {"tools": json.loads(advice.partition('add "tools": ')[2].splitlines()[0])}})
    assert [hit["name"] for hit in home.json("search", "--server", "s")["hits"]] == names[:3]


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_the_user_is_asked_on_every_route_and_only_a_yes_runs_the_call(home, era):
    merge = tool("merge", "", {"number": {"type": "integer"}}, read_only=True)
    home.configure({"s": home.replay("s", [merge, tool("other")]) | {"confirm": ["mer*"]}})
    questions, answers = [], []

    async def elicit(context, params):
        questions.append(params.message)
        return answers.pop()

    async with home.client(mode=era, elicitation_callback=elicit) as client:
        await ask(client, "s.other")
        for route in ("call_tool", "call_readonly_tool", "s__merge"):
            arguments = {"number": "7"} | ({"name": "merge"} if "call" in route else {})
            for action in ("decline", "cancel"):
                answers.append(types.ElicitResult(action=action))
                assert "did not allow" in await refusal(client, route, **arguments)
            answers.append(types.ElicitResult(action="accept", content={}))
            await ask(client, route, **arguments)
        if era == "legacy":
            answers.append(types.ErrorData(code=-32603, message="broken dialog"))
            assert "nothing was run" in await refusal(client, "s.merge", number=7)

    assert all("s.merge" in question and '"number": 7' in question for question in questions)
    assert [call["name"] for call in home.events("s", "call")] == ["other", "merge", "merge", "merge"]


async def test_a_confirmed_call_can_go_on_to_ask_its_own_question(home):
    home.configure({"s": home.chatty("s", "modern") | {"confirm": ["ask"]}})
    questions = []

    async def elicit(context, params):
        questions.append(params.message.split()[0])
        return types.ElicitResult(action="accept", content={})

    async with home.client(elicitation_callback=elicit) as client:
        await ask(client, "s.ask")
    assert questions == ["Allow", "Colour?"]


async def test_where_nobody_can_be_asked_the_call_is_refused(home):
    home.configure({"s": home.replay("s", [tool("merge")]) | {"confirm": "*"}})
    async with home.client() as client:
        assert "cannot ask" in await refusal(client, "s.merge")
        forged = {"confirm": types.ElicitResult(action="accept")}
        assert (await client.session.call_tool("s.merge", {}, input_responses=forged)).is_error
    assert "no terminal" in home.run("call", "s.merge", stdin="y\n", code=1).stderr
    assert not home.events("s", "call")


def test_at_a_terminal_the_command_asks(home):
    require(os.name == "posix", "a pseudo-terminal")
    home.configure({"s": home.replay("s", [tool("merge")]) | {"confirm": "*"}})
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n")
    done = subprocess.run([*TOOLSIFT, "call", "s.merge"], env=home.env, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Allow a call to s.merge" in done.stderr and len(home.events("s", "call")) == 1


def test_a_misspelt_rule_is_never_ignored(home):
    home.configure({"s": home.replay("s", [tool("t")]) | {"tools": {"t": {"efect": "write"}}}})
    assert 'Did you mean "effect"' in home.run("call", "s.t", code=1).stderr
    home.configure({}, aproval="strict")
    assert 'Did you mean "approval"' in home.run("list", code=1).stderr


def test_a_rule_works_by_a_listed_name_and_one_in_the_wrong_place_is_pointed_out(home):
    entry = home.replay("s", [tool("put"), tool("get_a")]) | {"confirm": ["s__put"]}
    home.configure({"s": entry}, readOnly=True, profiles={"safe": {"readOnly": True}})
    said = home.run("call", "s.put", code=1).stderr
    assert "no terminal" in said and '"readOnly" is ignored here' in said
    assert '"readOnly" in the profile safe hides 2 tools' in home.run("list").stdout
