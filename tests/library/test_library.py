"""`toolsift.ToolIndex`."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import mcp_types
import pytest
from support.helpers import tool

from toolsift import ToolIndex, ToolsiftError

SCHEMA = {"type": "object", "properties": {"postcode": {"type": "string"}}}
TOOLS = [tool("get_forecast", "Get the weather forecast."), tool("pay_invoice", "Pay a bill.")]


def names(hits):
    return [f"{hit.server}.{hit.name}" for hit in hits]


@pytest.mark.parametrize(
    "definition",
    [
        {"name": "find", "inputSchema": SCHEMA},
        {"name": "find", "input_schema": SCHEMA},
        {"type": "function", "name": "find", "parameters": SCHEMA},
        {"type": "function", "function": {"name": "find", "description": None, "parameters": SCHEMA}},
        mcp_types.Tool(name="find", input_schema=SCHEMA),
    ],
    ids=["mcp", "anthropic", "openai-responses", "openai-chat", "sdk-object"],
)
def test_every_format_is_read_and_given_back_as_it_came(definition):
    index = ToolIndex(semantic=False)
    index.add("maps", [*TOOLS, definition])
    [hit] = index.search("postcode")
    assert (hit.server, hit.name) == ("maps", "find") and hit.definition is definition and hit.score > 0


def test_add_replace_and_remove():
    index = ToolIndex(semantic=False)
    assert index.search("anything") == []
    index.add("a", TOOLS)
    index.add("b", iter(TOOLS))
    assert names(index.search("bill")) == ["a.pay_invoice", "b.pay_invoice"]
    assert names(index.search("bill", server="b")) == ["b.pay_invoice"]

    index.add("a", [tool("pay_invoice", "Settle a debt.")])
    assert len(index) == 4 and names(index.search("bill")) == ["b.pay_invoice"]
    index.replace("b", [tool("fly")], description="Travel")
    assert len(index) == 3 and names(index.search("travel")) == ["b.fly"]
    index.remove("a", "pay_invoice")
    index.remove("b")
    index.remove("never added")
    assert names(index.search("debt weather fly")) == ["a.get_forecast"]


def test_bad_input_raises_and_changes_nothing():
    index = ToolIndex(semantic=False)
    index.add("a", TOOLS)
    with pytest.raises(ValueError, match='"name"'):
        index.replace("a", [tool("fine"), {"description": "nameless"}])
    with pytest.raises(TypeError, match="list of definitions"):
        index.add("a", TOOLS[0])
    with pytest.raises(ValueError, match="0 to 1"):
        ToolIndex(semantic=False, semantic_weight=7)
    assert len(index) == 2 and index.search("   ") == [] and index.search("bill", limit=0) == []


def test_the_first_search_already_uses_the_model(model_cache):
    index = ToolIndex()
    index.add("a", TOOLS)
    assert names(index.search("is it raining"))[0] == "a.get_forecast"
    assert index.search("is it raining", semantic_weight=0) == []


def test_it_ranks_as_the_gateway_does(semantic_home):
    semantic_home.configure({"a": semantic_home.replay("a", TOOLS)}, search={"semanticWeight": 0.4})
    index = ToolIndex(semantic_weight=0.4)
    index.add("a", TOOLS)
    served = [
        (hit["name"], pytest.approx(hit["score"], abs=1e-5)) for hit in semantic_home.json("search", "pay rent")["hits"]
    ]
    assert [(hit.name, hit.score) for hit in index.search("pay rent")] == served


def test_a_cache_keeps_vectors_for_the_next_index(model_cache, tmp_path):
    def found():
        index = ToolIndex(cache=tmp_path / "vectors")
        index.add("a", TOOLS)
        return names(index.search("is it raining"))

    assert found() == ["a.get_forecast", "a.pay_invoice"]
    # Swapping the stored vectors shows that they are what the next index uses.
    with closing(sqlite3.connect(tmp_path / "vectors" / "toolsift.db")) as db, db:
        keys, vectors = zip(*db.execute("SELECT key, vector FROM vectors"), strict=True)
        db.executemany("UPDATE vectors SET vector = ? WHERE key = ?", zip(reversed(vectors), keys, strict=True))
    assert found() == ["a.pay_invoice", "a.get_forecast"]


def test_a_missing_model_raises_rather_than_falling_back(tmp_path):
    with pytest.raises(ToolsiftError, match="no search model"):
        ToolIndex(model=tmp_path)


def test_it_needs_neither_the_sdk_nor_a_model(home):
    script = (
        "import sys; from toolsift import ToolIndex; i = ToolIndex(semantic=False); i.add('s', [{'name': 't'}]);"
        "print(len(i.search('t')), {'mcp', 'mcp_types', 'onnxruntime', 'anyio'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=home.env, text=True) == "1 set()\n"
