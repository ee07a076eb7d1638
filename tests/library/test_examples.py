"""The agents in examples/ and in the README, with the real libraries and a scripted model."""

import json
import subprocess
import sys

import pytest
from support.helpers import DEADLINE, ROOT, hit_ids, require, tool
from support.pages import blocks
from support.scripted_model import calls, says, scripted_model

pytestmark = pytest.mark.slow

FRAMEWORKS = ROOT / ".tools" / "frameworks"
TOOLS = [
    tool("get_forecast", "Get the weather forecast for a city.", {"city": {"type": "string"}}, ["city"]),
    tool("list_stations", "List the measuring stations."),
]


def run(home, reply, *arguments):
    """Gives what the program printed, and the requests that the model got."""
    with scripted_model(reply) as model:
        ours = {name: value for name, value in home.env.items() if name.startswith(("TOOLSIFT", "HF_", "PYTHON_KEY"))}
        variables = ours | {
            "HOME": str(home.folder),
            "PYTHONPATH": str(FRAMEWORKS),
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "a-dummy",
            "MODEL": "scripted",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
            "PYDANTIC_AI_NO_BANNER": "1",
        }
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=variables, cwd=home.folder, capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout, model.requests


def in_turn(*steps):
    """A model that makes each step of the message before it."""
    remaining = iter(steps)
    return lambda request: next(remaining)(request["messages"][-1]["content"])


def needs_the_frameworks():
    require(FRAMEWORKS.exists(), "the libraries in .tools/frameworks, as .ci/run installs them")


@pytest.fixture
def weather(home):
    home.configure({"weather": home.replay("weather", TOOLS)}, search={"semantic": False})
    return home


def test_the_readmes_agent_uses_a_server_and_its_own_function(weather):
    [code] = [code for name, code in blocks("python") if name == "README"]
    assert len(code.splitlines()) <= 15
    (weather.folder / "agent.py").write_text(code)
    model = in_turn(
        lambda asked: calls("call_tool", name=hit_ids(asked)[0], arguments={"celsius": 10}),
        lambda _: calls("search_tools", query="forecast"),
        lambda found: calls("call_tool", name=hit_ids(found)[0], arguments={"city": "Oslo"}),
        says,
    )
    printed, requests = run(weather, model, "agent.py")
    assert requests[1]["messages"][-1]["content"] == "50.0"
    assert json.loads(printed) == {"city": "Oslo"}
    assert [call["arguments"] for call in weather.events("weather", "call")] == [{"city": "Oslo"}]


@pytest.mark.parametrize("example", ["openai_loop", "pydantic_ai_agent", "langchain_agent", "openai_agents"])
def test_after_a_wrong_suggestion_and_a_bad_call_the_model_still_gets_there(weather, example):
    needs_the_frameworks()
    model = in_turn(
        lambda _: calls("search_tools", query="forecast"),
        lambda found: calls("call_tool", name=hit_ids(found)[0], arguments={}),
        lambda refusal: calls("call_tool", name=hit_ids(refusal)[0], arguments={"city": "Oslo"}),
        says,
    )
    printed, requests = run(weather, model, ROOT / "examples" / f"{example}.py", "List the stations")

    assert json.loads(printed) == {"city": "Oslo"} and len(weather.events("weather", "call")) == 1
    assert hit_ids(requests[0]["messages"][-1]["content"]) == ["weather.list_stations"]
    assert all(request["tools"] == requests[0]["tools"] for request in requests)
    # A framework that closed this object would leave a constrained model no way to send arguments.
    [call_tool] = [own["function"] for own in requests[0]["tools"] if own["function"]["name"] == "call_tool"]
    assert call_tool["parameters"]["properties"]["arguments"]["additionalProperties"] and not call_tool.get("strict")


def test_do_it_keeps_the_last_turns_tools_and_the_prompt_only_grows(weather):
    def model(request):
        first, *_, last = [*request["messages"], request["messages"][-1]]
        if last["content"] == "yes, do it":
            return calls("call_tool", name=hit_ids(first["content"])[0], arguments={"city": "Oslo"})
        return says(last["content"] if last["role"] == "tool" else "Shall I?")

    printed, requests = run(weather, model, ROOT / "examples" / "openai_loop.py", "Weather forecast?", "yes, do it")
    assert printed == 'Shall I?\n{"city": "Oslo"}\n'
    assert all(own["messages"] == requests[-1]["messages"][: len(own["messages"])] for own in requests)


def test_the_index_is_pydantic_ais_search_strategy(semantic_home):
    needs_the_frameworks()
    model = in_turn(
        lambda _: calls("search_tools", queries=["will it rain"]), lambda _: calls("get_forecast", city="Oslo"), says
    )
    printed, requests = run(semantic_home, model, ROOT / "examples" / "pydantic_ai_tool_search.py", "An umbrella?")

    assert printed == "Rain in Oslo.\n"
    assert [own["function"]["name"] for own in requests[0]["tools"]] == ["search_tools"]
    found = str(requests[1]["messages"][2:])
    assert found.index("get_forecast") < found.index("create_event")


FRAMEWORKS_TOOLS = '''
import agents, langchain_core.tools, pydantic_ai, sqlite3
from toolsift import ToolIndex

def find(postcode: str) -> str:
    """Find a place."""

def near(context: pydantic_ai.RunContext[None], postcode: str) -> str:
    """Find what is near."""

with_context = pydantic_ai.Tool(near)
for own in (near, with_context, with_context.tool_def, langchain_core.tools.tool(find), agents.function_tool(find)):
    index = ToolIndex(semantic=False)
    index.add("maps", [own])
    print(*(hit.name for hit in index.search("postcode") if hit.definition is own))

def ask(database: sqlite3.Connection) -> str:
    """Query the warehouse."""

index.add("data", [langchain_core.tools.tool(ask)])
print(index.search("warehouse")[0].name)
'''


def test_an_index_reads_the_parameters_of_each_frameworks_tools(home):
    needs_the_frameworks()
    assert run(home, says, "-c", FRAMEWORKS_TOOLS)[0].split() == ["near", "near", "near", "find", "find", "ask"]
