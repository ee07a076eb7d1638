"""`toolsift eval`."""

import json

import pytest
from support.helpers import tool

TOOLS = [
    tool("get_forecast", "Get the weather forecast."),
    tool("pay_invoice", "Pay a bill."),
    tool("list_invoices", "List what is left to pay, bill by bill."),
]
ROWS = [
    ("weather, café", ["s.get_forecast"]),
    ("pay", ["list_invoices", "s/get_forecast"]),
    ("is it raining", ["s.get_forecast"]),
]
LINES = "".join(
    json.dumps({"query": query, "tools": ["x"], "expected": expected}) + "\n"
    for query, expected in [*ROWS, ("fly", [])]
)
CSV = (
    'query,expected\n"weather, café",s.get_forecast\npay,list_invoices|s/get_forecast\n'
    "is it raining,s.get_forecast\nfly,\n"
)
SPREADSHEET = (
    "sep=;\r\nMy queries;;\r\n;;\r\nExpected tool; Query ;Notes\r\ns.get_forecast;weather, café;\r\n"
    '"list_invoices; s/get_forecast";pay;x\r\n\r\ns.get_forecast;is it raining;\r\n;fly;\r\n'
)


@pytest.fixture
def user(home):
    home.configure({"s": home.replay("s", TOOLS)})
    return home


@pytest.mark.parametrize(
    "data",
    [
        CSV.encode("cp1252"),
        LINES.encode(),
        ("\n" + LINES.replace("\n", "\r\n\r\n")).encode("utf-16"),
        json.dumps(list(map(json.loads, LINES.splitlines())), indent=2).encode(),
        CSV.encode("utf-8-sig"),
        SPREADSHEET.encode(),
        f"```jsonl\n{LINES}\n```\n".encode(),
        f"```csv\r\n{CSV}\r\n```".encode(),
        SPREADSHEET.replace(";", "\t").replace("\t s/", "; s/").encode("utf-16"),
    ],
    ids=["excel", "jsonl", "powershell", "json", "csv", "semicolons", "fenced-jsonl", "fenced-csv", "tabs"],
)
def test_scores_and_misses_from_files_as_people_save_them(user, data):
    (user.folder / "queries").write_bytes(data)
    report = user.json("eval", "queries")
    assert (report["queries"], report["skipped"], report["hybrid"]) == (3, 1, None)
    assert report["keyword"] == pytest.approx({"top1": 1 / 3, "top5": 2 / 3, "mrr": 0.5})
    assert [(m["query"], m["rank"], m["outrankedBy"]) for m in report["misses"]] == [
        ("is it raining", None, []),
        ("pay", 2, ["s.pay_invoice"]),
    ]


def test_all_three_rankings_and_a_weight_that_can_be_applied(semantic_home):
    home, servers = semantic_home, {"s": semantic_home.replay("s", TOOLS)}
    (home.folder / "q.jsonl").write_text(LINES)
    home.configure(servers, search={"semanticWeight": 0})
    before = home.json("eval", "q.jsonl")
    assert before["hybrid"] == before["keyword"] and before["semantic"]["top5"] == 1

    home.configure(servers, search={"semanticWeight": before["betterSemanticWeight"]})
    shown = home.run("eval", "q.jsonl").stdout
    assert [line.split()[2] for line in shown.splitlines()[3:6]] == ["66.7%", "100.0%", "100.0%"]
    assert "outranked by s.pay_invoice" in shown


@pytest.mark.parametrize(
    "catalog",
    [TOOLS, {"tools": TOOLS}, {"jsonrpc": "2.0", "result": {"tools": TOOLS}}, {"servers": {"s": {"tools": TOOLS}}}],
    ids=["bare", "answer", "json-rpc", "servers"],
)
def test_a_saved_catalog_stands_in_for_the_servers(user, catalog):
    (user.folder / "s.json").write_text(json.dumps(catalog))
    (user.folder / "q.jsonl").write_text(LINES)
    assert user.json("eval", "q.jsonl", "--catalog", "s.json")["keyword"]["mrr"] == 0.5
    user.configure({"s": user.replay("s", []) | {"tools": {"get_forecast": {"keywords": ["rain"]}}}})
    assert user.json("eval", "q.jsonl", "--catalog", "s.json")["keyword"]["top5"] == 1
    assert not user.events("s", "start")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("query,expected\npay,s.pay_invoise\n", 'line 2: "s.pay_invoise" names no tool. Did you mean s.pay_invoice'),
        ("query,expected\nwell, pay,s.pay_invoice\n", "line 2: this row has more cells"),
        ("pay,s.pay_invoice\n", "header"),
        (LINES + '{"query": "x"}\n', "line 5: this is not a query"),
        (LINES + '{"query": "x" "expected": []}\n', "line 5: a comma is missing"),
        ("query,expected\n", "has no queries"),
    ],
    ids=["typo", "unquoted", "no-header", "no-expected", "syntax", "empty"],
)
def test_mistakes_name_the_line_and_the_fix(user, content, message):
    (user.folder / "queries").write_text(content)
    assert message in user.run("eval", "queries", code=1).stderr
