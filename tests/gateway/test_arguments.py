"""Checking arguments helps a call and does not block it, while the user's rules still hold."""

import json
import re
import threading

import pytest
from support.core import answer, client_of, gateway_in, value
from support.helpers import Home, tool

from toolsift import limits
from toolsift.catalog.results import error_result
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError, UpstreamError
from toolsift.gateway.client import Request
from toolsift.metatools.dispatch import dispatch

pytestmark = pytest.mark.anyio

STR, INT = {"type": "string"}, {"type": "integer"}
FIELDS = {"repo_path": STR, "from": STR, "count": INT | {"minimum": 1}, "state": {"enum": ["open", "closed"]}}
ODD = ["page[size]", "$top", "top", "since<", "since>", "filter-query", "2fa", "名", "a" * 70 + "1", "a" * 70 + "2"]
TOOLS = [
    tool("log", "Show the log.", FIELDS, ["repo_path"], read_only=True),
    tool("strict", "Fails.", FIELDS, ["repo_path"], read_only=True),
    tool("rude", "Fails in the protocol.", FIELDS),
    tool("erase", "", FIELDS, ["repo_path"]),
    tool("shoot", "", {"scale": STR | {"default": "css"}, "note": {"type": ["string", "null"]}}, ["scale"]),
    tool("post", "", {"org_id": STR, "text": STR}),
    tool("odd", "", dict.fromkeys(ODD, STR), ["$top"]),
    tool("insert", "", {"rows": {"type": "array", "items": INT}}),
    tool("get-sum"),
]
RESULTS = {"strict": error_result("No."), "rude": {"code": -32000, "message": "Never."}}


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("arguments"))


@pytest.fixture(scope="module")
async def client(home):
    rules = {"tools": {"post": {"arguments": {"org_id": "acme"}}}, "pin": ["odd"]}
    servers = {"s": home.replay("s", TOOLS, results=RESULTS) | rules, "time": home.replay("time", [tool("get-now")])}
    home.configure(servers, search={"semantic": False})
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        await client.wait_for_catalogs()
        yield client


async def test_a_required_parameter_with_a_default_may_be_left_out(client):
    assert await answer(client, "s.shoot") == "{}"


@pytest.mark.parametrize(
    ("given", "objection"),
    [
        ({"count": "007"}, '"count" should be integer, not "007"'),
        ({"count": 0}, "minimum 1"),
        ({"state": "shut"}, '"open", "closed"'),
    ],
)
async def test_what_the_schema_objects_to_is_sent_and_noted(client, given, objection):
    sent, note = (await answer(client, "s.erase", repo_path=".", **given)).split("\n")
    assert json.loads(sent) == {"repo_path": ".", **given} and note.startswith("[toolsift]") and objection in note


async def test_if_the_server_objects_too_its_words_come_with_the_signature(client):
    said = await answer(client, "call_tool", name="s.strict")
    assert said.startswith("No.\n") and 'missing "repo_path"' in said and "s.strict(repo_path: str" in said
    assert "arguments_json" in said
    with pytest.raises(UpstreamError, match=r"(?s)Never\..*minimum 1.*s\.rude\("):
        await answer(client, "s.rude", count=0)
    assert await answer(client, "s.strict", repo_path=".") == "No."


async def test_a_write_that_lacks_a_required_parameter_is_not_sent(client, home):
    before = home.events("s", "call")
    with pytest.raises(RequestError, match=r'missing "repo_path"\. "repo" is not a parameter'):
        await answer(client, "s.erase", repo=".")
    assert home.events("s", "call") == before


async def test_an_unknown_parameter_is_mapped_or_noted_on_every_route(client):
    assert await value(client, "s.log", repoPath=".") == {"repo_path": "."}
    assert '[toolsift] "path" is not a parameter of s.log' in await answer(client, "s.log", repo_path=".", path="a")
    code = "for _ in 'ab':\n    found = await s.log(repoPath='.', from_='May', lines=1)\nsorted(found)"
    printed, note = (await answer(client, "execute_code", code=code)).split("\n")
    assert json.loads(printed) == ["from", "lines", "repo_path"] and '"lines" is not a parameter' in note


async def test_no_spelling_overrides_a_fixed_argument(client):
    for name in ("org_id", "orgId", "ORG-ID", "org_id_"):
        for given in ({name: "other", "text": "hi"}, {"arguments": {name: "other", "text": "hi"}}):
            sent, note = (await answer(client, "s.post", **given)).split("\n")
            assert json.loads(sent) == {"text": "hi", "org_id": "acme"}
            assert note.startswith(f'[toolsift] Left out "{name}"') and "acme" not in note
    assert await value(client, "s.post", text="hi") == {"text": "hi", "org_id": "acme"}


async def test_near_misses_in_the_meta_tools_are_understood(client):
    for key in ("id", "tool", "tool_name"):
        assert await value(client, "call_tool", **{key: "s.erase"}, arguments="{'repo_path': '.'}") == {
            "repo_path": "."
        }
    assert await value(client, "call_tool", tool="s.get-sum", id=7) == {"id": 7}
    with pytest.raises(RequestError, match="not marked read-only"):
        await answer(client, "call_readonly_tool", tool="s.get_sum")
    assert await answer(client, "call_tool", name="time_.get_now") == "{}"
    assert (await answer(client, "search_tools", q="show the log")).startswith("s.log(")
    assert "Show the log." in await answer(client, "describe_tools", id="s.log")


async def test_listed_parameters_have_names_that_every_api_takes_and_are_mapped_back(client):
    schema = client.view.tool_list.definitions["s__odd"]["inputSchema"]
    names = list(schema["properties"])
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name) for name in names)
    assert {"page_size", "top", "filter_query", "_2fa"} < set(names)
    received = await value(client, "s__odd", **{name: name for name in names})
    assert received.keys() == set(ODD) and received["top"] == "top" and [received["$top"]] == schema["required"]


async def test_only_large_arguments_are_checked_off_the_event_loop(client, monkeypatch):
    on_loop, accepts = [], Checker.accepts

    def watched(*given):
        on_loop.append(threading.current_thread() is loop)
        return accepts(*given)

    loop = threading.current_thread()
    monkeypatch.setattr(Checker, "accepts", watched)
    for rows in (3, 3_000):
        await dispatch(Request(client, max_tokens=0), "s.insert", {"rows": [1] * rows})
    assert on_loop == [True, False]
    assert "over 50,000 values" in await answer(client, "s.strict", count=[1] * limits.CHECKED_VALUES)
