"""`toolsift eval --endpoint`, with scripted models whose right scores are known."""

import json

import pytest
from support.helpers import free_port, hit_ids, tool
from support.llama import MODEL, llama_server
from support.pages import blocks
from support.scripted_model import calls, calls_with, says, scripted_model

from toolsift.measure.choices import SETUPS, Run, Trial, recommended

NUMBER = {"number": {"type": "integer", "description": "Which one. " + "It is printed at the top. " * 60}}
TOOLS = [tool(f"{verb}_invoice", f"{verb.title()} an invoice.", NUMBER, ["number"]) for verb in ("pay", "void", "send")]
OVERFLOW = (400, {}, {"error": {"message": "This model's maximum context length is 4096 tokens."}})


def prepare(home, queries, tools=TOOLS, **rules):
    home.configure({"bills": home.replay("bills", tools) | rules}, search={"semantic": False})
    rows = [{"query": query, "expected": ["bills.pay_invoice"]} for query in queries]
    (home.folder / "q.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"query": "hello", "expected": []}])))


def evaluate(home, model, *options, code=0):
    return home.run("eval", "q.jsonl", "--endpoint", model.url, "--model", "m", *options, code=code)


def is_direct(request):
    return "call_tool" not in [own["function"]["name"] for own in request["tools"]]


def calling(request, name, **arguments):
    if is_direct(request):
        return calls(f"bills__{name}", **arguments)
    return calls("call_tool", name=f"bills.{name}", arguments=arguments)


def test_each_way_to_succeed_and_to_miss_is_scored_and_nothing_is_run(home):
    def model(request):
        if "tools" not in request:
            return says("OK")
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        right = calling(request, "pay_invoice", number=7)
        for call in (call for message in request["messages"] for call in message.get("tool_calls", ())):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
        steps = {
            "at once": [right],
            "repaired": [calling(request, "pay_invoice", number="7")],
            "corrected": [calls_with("call_tool", '{"name": '), calling(request, "pay_invoice"), right],
            "scripted": [calls("execute_code", code="await bills.pay_invoice(number=7)")],
            "wrong": [calling(request, "void_invoice", number=7), right],
            "invalid": [calling(request, "pay_invoice", number="seven"), says("I give up.")],
            "chatty": [says("Which invoice?")],
            "lost": [calls("describe_tools", names=["bills"])] * 9,
            "rambling": [says("Well") | {"finish_reason": "length"}],
            "overgrown": [calls("describe_tools", names=["bills"]), OVERFLOW],
            "unparsed": [(500, {}, {"error": "Failed to parse the model's output"})],
        }
        return steps[request["messages"][1]["content"].split("\n")[0]][turn]

    expected = {
        "at once": ("right", 1),
        "repaired": ("right", 1),
        "corrected": ("right", 3),
        "scripted": ("right", 1),
        "wrong": ("wrong tool", 1),
        "invalid": ("invalid call", 2),
        "chatty": ("no call", 1),
        "lost": ("out of turns", 6),
        "rambling": ("cut off", 1),
        "overgrown": ("overflow", 2),
        "unparsed": ("endpoint error", 1),
    }
    prepare(home, expected, confirm=["pay_*"])
    with scripted_model(model, prompt_tokens=lambda _: 1_000) as server:
        report = json.loads(evaluate(home, server, "--json").stdout)

    assert (report["queries"], report["skipped"], len(report["setups"])) == (11, 1, 4)
    for setup in report["setups"]:
        assert {trial["query"]: (trial["outcome"], trial["turns"]) for trial in setup["trials"]} == expected
        # 18 requests were answered, for ten of the queries.
        assert (setup["right"], setup["turns"], setup["promptTokens"]) == (4, pytest.approx(20 / 11), 1_800)
    assert home.events("bills", "call") == [] and len(home.events("bills", "start")) == 1 and home.json("log") == []


def test_a_list_that_overflows_has_no_score_and_the_cheapest_good_setup_is_recommended(home):
    def model(request):
        """It follows the system prompt, within a window that only the full list overflows."""
        if "tools" not in request:
            return says("OK")
        if "printed at the top" in json.dumps(request["tools"]):
            return OVERFLOW
        if is_direct(request):
            return calling(request, "void_invoice", number=1)
        if hits := hit_ids(request["messages"][-1]["content"]):
            return calls("call_tool", name=hits[0], arguments={"number": 1})
        return calls("search_tools", query="pay invoice")

    prepare(home, ["Pay the invoice", "pay an invoice"])
    with scripted_model(model) as server:
        shown = evaluate(home, server).stdout
    rows = [line.split() for line in shown.splitlines()[3:7]]

    assert rows[0] == ["direct,", "full", "-", "-", "-", "-", "does", "not", "fit"]
    assert [rows[1][2:5], rows[1][-3:]] == [["0/2", "0%", "1.0"], ["2", "wrong", "tool"]]
    assert [rows[2][1:4], rows[3][2:5]] == [["2/2", "100%", "2.0"], ["2/2", "100%", "1.0"]]
    assert '"search, suggested" takes the fewest' in shown and '{"mode": "search"}' in shown
    assert "overflows the window" in shown and len(server.requests) == 1 + 1 + 2 + 4 + 2
    assert len({json.dumps(request["tools"]) for request in server.requests[4:]}) == 1
    assert ("local-models", server.requests[-1]["messages"][0]["content"] + "\n") in blocks("text")


def test_an_endpoint_that_fails_or_cuts_is_not_blamed_on_the_model(home):
    def model(request):
        if "tools" in request and is_direct(request):
            return 400, {}, {"error": "Too many tools."}
        return None if "may fit" in request["messages"][-1]["content"] else says("No.")

    prepare(home, ["pay invoice"] * 4)
    (home.folder / "bills.json").write_text(json.dumps(TOOLS))
    with scripted_model(model, prompt_tokens=lambda _: 20) as server:
        done = evaluate(home, server, "--json", "--catalog", "bills.json")
    report = json.loads(done.stdout)
    assert [setup["status"] for setup in report["setups"]] == ["failed", "failed", "scored", "failed"]
    assert "Too many tools" in report["setups"][0]["reason"] and "No answer" in report["setups"][3]["reason"]
    assert report["recommended"] is None and "far fewer tokens" in done.stderr and not home.events("bills", "start")

    with scripted_model(lambda _: (401, {}, {})) as server:
        assert "TOOLSIFT_ENDPOINT_KEY" in evaluate(home, server, code=1).stderr
    nobody = f"http://127.0.0.1:{free_port()}"
    assert "is running" in home.run("eval", "q.jsonl", "--endpoint", nobody, "--model", "m", code=1).stderr
    assert "go together" in home.run("eval", "q.jsonl", "--model", "m", code=2).stderr


@pytest.mark.parametrize(
    ("rights", "counted", "best"),
    [
        ((20, 19, 18, 18), (9_000, 3_000, 1_500, 800), "direct, lite"),
        ((20, 10, 10, 10), (9_000, 3_000, 1_500, 800), "direct, full"),
        ((20, 20, 20, 10), (100, 3_000, 1_500, 800), "search"),  # The first count is of a list that was cut.
        ((20, 20, 20, 10), (None, None, None, None), "search"),
    ],
)
def test_accuracy_comes_before_tokens(rights, counted, best):
    runs = [
        Run(
            setup,
            size,
            [Trial(1, "", [], "right" if n < right else "no call", turns=1, prompts=[tokens]) for n in range(20)],
        )
        for setup, size, right, tokens in zip(SETUPS, (9_000, 3_000, 600, 600), rights, counted, strict=True)
    ]
    assert recommended(runs).setup.label == best


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_real_llama_server_takes_the_requests_and_reports_an_overflow(home):
    wordy = tool("pay_invoice", "Pay an invoice. " + "It is paid at once. " * 600, NUMBER, ["number"])
    prepare(home, ["Pay invoice 7"], [wordy])
    # The bias ends each answer at once. Left alone, this model writes until its window is full.
    with llama_server("--logit-bias", "2+100", context=2048) as url:
        report = home.json("eval", "q.jsonl", "--endpoint", url, "--model", MODEL)

    assert [setup["status"] for setup in report["setups"]] == ["overflow", "scored", "scored", "scored"]
    lite, search, suggested = (setup["promptTokens"] for setup in report["setups"][1:])
    assert 100 < lite < search < suggested and home.events("bills", "call") == []


def test_a_busy_endpoint_is_asked_again_when_it_says(home):
    busy = [(status, {"Retry-After": "0"}, {"error": "busy"}) for status in (429, 502)]

    def model(request):
        if "tools" not in request:
            return says("OK")
        return busy.pop() if busy else calling(request, "pay_invoice", number=7)

    prepare(home, ["pay"])
    with scripted_model(model) as server:
        report = json.loads(evaluate(home, server, "--json").stdout)
    assert not busy and [setup["right"] for setup in report["setups"]] == [1] * len(SETUPS)
