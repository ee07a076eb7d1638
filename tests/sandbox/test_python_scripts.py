"""The Python engine, with real workers and a small host."""

import asyncio
import json
import subprocess
import sys

import anyio
import psutil
import pytest
from data.model_scripts import API, SCRIPTS
from support.helpers import DEADLINE, eventually, require

from toolsift.errors import RequestError, ScriptError
from toolsift.sandbox import python
from toolsift.sandbox.host import Script

pytestmark = pytest.mark.anyio
LONG_ERROR = "No module named 'x' " + "and so on " * 3000


class Host:
    def __init__(self):
        self.servers = {server: {tool: f"{server}.{tool}" for tool in tools} for server, tools in API.items()}
        self.servers["lab"] = {tool: f"lab.{tool}" for tool in ("echo", "meet", "hang", "fail", "odd", "bug")}
        self.servers["time_"] = {"now": "time.now"}
        self.calls, self.notes, self.printed = [], [], ""
        self.running = self.most_running = 0
        self.everyone_came = asyncio.Event()

    def unknown_tool(self, server, function):
        return f"{server} has no {function}."

    async def call(self, name, arguments):
        self.calls.append(name)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            return await self.answer(name, arguments)
        finally:
            self.running -= 1

    async def answer(self, name, arguments):
        server, tool = name.split(".")
        match tool:
            case "echo":
                return arguments
            case "meet":
                if self.running == arguments["of"]:
                    self.everyone_came.set()
                await self.everyone_came.wait()
                return 1
            case "hang":
                await asyncio.Event().wait()
            case "fail":
                raise RequestError(LONG_ERROR)
            case "odd":
                return ["\ud800", 2**70, "😀", None]
            case "bug":
                raise ZeroDivisionError("ours")
        try:
            return API[server][tool](**arguments)
        except LookupError as error:
            raise RequestError(str(error)) from None

    async def load_result(self, result_id):
        return {"id": result_id}

    async def progress(self, message):
        self.notes.append(message)

    def note(self, text):
        self.notes.append(text)

    def print(self, text):
        self.printed += text
        if len(self.printed) > 100_000:
            raise ScriptError("Too much was printed.")

    async def run(self, code, seconds=30, **workflow):
        with anyio.fail_after(DEADLINE):
            return await python.run(Script(code, seconds, **workflow), self)

    async def error(self, code, **options):
        with pytest.raises(ScriptError) as caught:
            await self.run(code, **options)
        return str(caught.value)


@pytest.fixture
def host():
    return Host()


def workers(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if is_alive(child) and child.name().startswith("monty")]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("name", SCRIPTS)
async def test_scripts_as_models_write_them(host, name):
    code, answer, printed = SCRIPTS[name]
    assert await host.run(code) == answer
    assert host.printed == printed


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ('row = {"id": 1}\nf"{row["id"]} {"\\n".join("ab")}"', "1 a\nb"),
        ("def f():\n    lab = lab.echo(a=1)\n    return lab.get('a')\nf()", 1),
        ("import lab\nawait lab.echo({'from': 1}, name=2, arguments={})", {"from": 1, "name": 2, "arguments": {}}),
        ("await call('lab.echo', arguments={'a': 1})", {"a": 1}),
        ("async def main():\n    return lab.echo(a=1)['a']\nif __name__ == '__main__':\n    main()", 1),
        ("list(map(lambda n: lab.echo(n=n)['n'], [1, 2]))", [1, 2]),
        ("a = [0, 1, 2, 3]\ndel a[1:3], a[-1]\na", [0]),
        (
            "def f():\n    yield 1\n    yield from [2]\n    return\n    yield 3\ng = f()\nnext(g), next(g), next(g, 0)",
            [1, 2, 0],
        ),
        (
            "re.compile('a').sub(lambda m: m.group().upper(), 'aba', count=1), re.sub('(a)', r'\\1\\1', 'a')",
            ["Aba", "aa"],
        ),
        ("from datetime import datetime, UTC\ndatetime.utcnow().year == datetime.now(UTC).year", True),
        (
            "from __future__ import annotations\nfrom typing import TypedDict\nclass A(TypedDict):\n    a: int\nA(a=1)",
            {"a": 1},
        ),
        ("try:\n    import numpy\nexcept ImportError:\n    numpy = None\nnumpy", None),
        ("import sys\nsys.exit(0)\n1", None),
        ("try:\n    await asyncio.wait_for(lab.hang(), 0.01)\nexcept asyncio.TimeoutError:\n    'late'", "late"),
        ("async with asyncio.TaskGroup() as g:\n    t = g.create_task(lab.echo(a=1))\nt.result()", {"a": 1}),
        ("import io\nout = io.StringIO()\ncsv.writer(out).writerow([1, 'a,b'])\nout.getvalue()", '1,"a,b"\r\n'),
        ("from urllib.parse import quote\nquote('a é/')", "a%20%C3%A9/"),
        ("await load_result('r_1'), load_result('r_2')", [{"id": "r_1"}, {"id": "r_2"}]),
        ("await lab.odd()", ["?", 2**70, "😀", None]),
        (
            "{(1, 2): {3, 1}, None: float('nan'), 1: b'a', 2: b'\\xff'}",
            {"[1, 2]": [1, 3], "null": None, "1": "a", "2": "/w=="},
        ),
        ("{'k': {1: 2}.keys(), 'r': range(2), 'f': filter(None, [0, 1])}", {"k": [1], "r": [0, 1], "f": [1]}),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\n[P(1)]", [{"x": 1}]),
        ("await lab.echo(day=datetime.date(2024, 1, 2), ids={2, 1})", {"day": "2024-01-02", "ids": [1, 2]}),
        ("type, id, len = 'bug', 1, 2\nasync with asyncio.Lock():\n    lab.echo(a=type)", {"a": "bug"}),
        (
            "from itertools import islice\nislice([1, 2], 1), datetime.datetime.utcfromtimestamp(0)",
            [[1], "1970-01-01T00:00:00"],
        ),
        ("", None),
        ("n = 1\nresult = {'n': n}", {"n": 1}),
        ("if True:\n    result: int = 2", 2),
    ],
)
async def test_gaps_and_values(host, code, answer):
    assert await host.run(code) == answer


@pytest.mark.parametrize(
    "code",
    [
        "sum(await asyncio.gather(*[lab.meet(of=5) for _ in range(5)]))",
        "tasks = []\nfor _ in range(5):\n    tasks.append(lab.meet(of=5))\nsum(await asyncio.gather(*tasks))",
        "async def one():\n    return await lab.meet(of=5)\nsum(await asyncio.gather(*(one() for _ in range(5))))",
        "gate = asyncio.Semaphore(5)\nasync def one(job):\n    async with gate:\n        return await job\n"
        "sum(await asyncio.gather(*[one(lab.meet(of=5)) for _ in range(20)])) // 4",
        "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor(5) as pool:\n"
        "    sum(pool.map(lambda _: lab.meet(of=5), range(20))) // 4",
    ],
)
async def test_calls_overlap_as_far_as_the_script_allows(host, code):
    assert await host.run(code) == 5
    assert host.most_running == 5


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("await shop.list_order()", "shop has no list_order."),
        ("await shop.get_customer(1)", "by name"),
        ("await lab.echo(from=1)", "pass a dict"),
        ("await gitlab.list_issues()", "search_tools"),
        ("import pandas", "csv"),
        ("import requests", "use a tool"),
        ("open('notes.txt')", "use a tool"),
        ("import os; os.environ", "use a tool"),
        ("await call_tool('lab.echo')", 'call("server.tool"'),
        ("spare = lab.echo()", "Put `await`"),
        ("from heapq import merge", "plain Python"),
        ("class Rows(list): pass", "dict or dataclass"),
        ("time.now()", "write time_.now"),
        ("def f(): x = yield", "plain functions"),
    ],
)
async def test_what_cannot_work_is_refused_before_any_call(host, code, advice):
    message = await host.error(f"await lab.echo()\n\n# next\n{code}")
    assert message.startswith("Line 4: ")
    assert advice in message
    assert host.calls == []


async def test_errors_give_the_users_line_and_a_tools_whole_message(host):
    code = (
        '"""Two\nlines."""\n\ndef pick(row):\n    # why\n    del row["a"]; x = 1\n\n    return row["b"]\npick({"a": 1})'
    )
    assert (await host.error(code)).startswith("Line 8: KeyError")
    assert (await host.error("\nx = 1 / 0")).startswith("Line 2: ZeroDivisionError")
    assert "Put `await`" in await host.error("jobs = [lab.echo(), lab.echo()]\nawait jobs[0]\njobs[1]['a']")
    failing = "async def job():\n    await lab.echo()\n    raise Gone('x')\nclass Gone(Exception): pass\n"
    assert await host.error(f"{failing}await asyncio.gather(job())") == "Line 3: Gone: x"
    assert await host.error("\n\nlab.fail()") == f"Line 3: {LONG_ERROR}"
    assert await host.error("\n\nawait asyncio.gather(lab.hang(), lab.fail())") == f"Line 3: {LONG_ERROR}"
    await eventually(lambda: host.running == 0)


async def test_a_fault_in_the_host_is_not_the_scripts_to_catch(host):
    with pytest.raises(ZeroDivisionError):
        await host.run("try:\n    await lab.bug()\nexcept Exception:\n    await lab.echo()")
    assert host.calls == ["lab.bug"]


@pytest.mark.parametrize(
    ("code", "seconds", "expected"),
    [
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", 0.2, "endless loop"),
        ("9 ** 9 ** 8", 0.2, "endless loop"),
        ("a = []\nwhile True: a.append('x' * 50_000_000)", 30, "512 MiB"),
        ("def f(): return f()\nf()", 30, "Use a loop"),
        ("re.match(r'(a*)*\\1b', 'a' * 50)", 30, "Simplify the pattern"),
        ("while True:\n    try: print('x' * 1000)\n    except BaseException: pass", 30, "Too much was printed"),
        ("a = [1]\nfor _ in range(40): a = [a, a]\na", 30, "over 32 MiB"),
        ("a = [1]\nfor _ in range(40): a = [a, a]\nawait lab.echo(a=a)", 30, "over 32 MiB"),
        ("a = []\nfor _ in range(150): a = [a]\na", 30, "nested"),
        ("10 ** 5000", 30, "digits"),
        ("1" + " + 1" * 900, 30, "nested too deeply"),
    ],
    ids=range(11),
)
async def test_a_runaway_script_ends_and_the_next_works(host, code, seconds, expected):
    assert expected in await host.error(code, seconds=seconds)
    assert await host.run("1 + 1") == 2


async def test_files_and_host_objects_are_out_of_reach(host, tmp_path):
    file = tmp_path / "private.txt"
    file.write_text("private")
    for action in ("read_text()", "write_text('changed')"):
        assert "use a tool" in await host.error(f"from pathlib import Path\nPath({str(file)!r}).{action}")
    assert file.read_text() == "private"
    assert "AttributeError" in await host.error("lab.echo.__globals__")
    await host.run("kept = 1")
    assert "NameError" in await host.error("kept")


@pytest.mark.parametrize("rest", ["await lab.hang()", "await lab.echo()\nwhile True: pass"])
async def test_cancelling_ends_the_worker_and_its_calls(host, rest):
    async with anyio.create_task_group() as group:
        group.start_soon(host.run, rest, 300)
        await eventually(lambda: host.calls)
        before = workers()
        group.cancel_scope.cancel()
    await eventually(lambda: host.running == 0 and not all(map(is_alive, before)))
    await eventually(lambda: not workers())


async def test_waiting_for_a_call_is_not_running_time(host):
    asyncio.get_running_loop().call_later(1.5, host.everyone_came.set)
    assert await host.run("await lab.meet(of=2)", seconds=0.2) == 1
    assert host.calls == ["lab.meet"]


async def test_workers_end_when_the_gateway_is_killed():
    require(sys.platform == "linux", "Linux")
    program = (
        "import asyncio, types; from toolsift.sandbox import host, python\n"
        "fake = types.SimpleNamespace(servers={}, progress=lambda text: asyncio.to_thread(print, text, flush=True))\n"
        "asyncio.run(python.run(host.Script('progress(1)\\nwhile True: pass', 300), fake))"
    )
    async with await anyio.open_process([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as gateway:
        await gateway.stdout.receive()
        orphans = workers(gateway.pid)
        gateway.kill()
    assert orphans
    await eventually(lambda: not any(map(is_alive, orphans)))


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_workflows_function_is_called_with_its_arguments(host, kind):
    code = (
        f"{kind} name_of(id: int, end: str = '!'):\n    progress('looking')\n"
        "    return shop.get_customer(customer_id=id)['name'] + end\n"
        "if __name__ == '__main__':\n    name_of(1)"
    )
    assert await host.run(code, function="name_of", arguments={"id": 2}) == "Birch!"
    assert (host.notes, host.calls) == (["looking"], ["shop.get_customer"])
    assert await host.error(code, function="name_of", arguments={"id": 9}) == "Line 3: No customer 9"


@pytest.mark.parametrize(
    ("code", "answer", "calls"),
    [
        ("all(not lab.echo(n=n) for n in [1, 2, 3])", False, 1),
        ("all(lab.echo(n=n) for n in [1, 2, 3]), any(n for n in [])", [True, False], 3),
        ("n = [1, 2, 3]\nany((await lab.echo(n=n))['n'] == 2 for n in n)", True, 2),
        ("next(m for n in [0, 1, 2] for m in lab.echo(a=[n, n])['a'] if m), next((n for n in []), 7)", [1, 7], 2),
        ("def f(rows):\n    return any(all(lab.echo(n=n)['n'] for n in r) for r in rows)\nf([[0, 1], [1], [1]])", 1, 2),
        ("any((last := lab.echo(n=n))['n'] for n in [0, 1, 2])\nlast", {"n": 1}, 2),
        (
            "for n, row in ((n, lab.echo(n=n)) for n in range(9) if n % 2):\n    if n == 3:\n        break\nrow['n']",
            3,
            2,
        ),
    ],
)
async def test_a_generator_expression_makes_no_call_that_python_would_not(host, code, answer, calls):
    assert (await host.run(code), len(host.calls)) == (answer, calls)


async def test_tasks_that_are_never_awaited_finish_before_the_script(host):
    later = "async def later():\n    await asyncio.sleep(0.01)\n    await lab.echo()\n"
    assert await host.run(f"{later}asyncio.create_task(later())\n1") == 1
    assert "Await the task" in await host.error(f"{later}task = asyncio.create_task(later())")
    assert await host.run(f"{later}def go():\n    asyncio.create_task(later())", function="go") is None
    assert host.calls == ["lab.echo"] * 2
    assert LONG_ERROR in await host.error("asyncio.create_task(lab.fail())\n1")
    # These were dealt with.
    assert await host.run("t = asyncio.create_task(lab.fail())\ntry:\n    await t\nexcept Exception:\n    1") == 1
    assert await host.run("t = asyncio.create_task(lab.hang())\nawait asyncio.wait([t], timeout=0.01)\n1") == 1


async def test_unwrapping_a_list_again_is_explained(host):
    assert "gives the list" in await host.error("(await lab.odd())['result']")


AS_IN_PYTHON = {
    "replacements": r"""
value = [re.sub("([a-z])([A-Z])", r"\1_\2", "createdAt"), re.compile(r"(\d+)").sub(r"\1ms", "took 5"),
         re.sub(", ", r"\n", "a, b"), re.sub("(?P<x>a)", r"\g<x>\\n\\1$1", "a")]""",
    "dollar": r"""
rules = [r"\d+$", r"[$]\d", r"\$\d+$", r"(?m)\d$", r"[^]$]+$"]
value = [re.findall(rule, "a 1\nb $42\n") for rule in rules], re.findall(r"\d$", "1\n2\n", re.M), re.escape("$")""",
    "dollar in long text": r"""
text, flags, rule = "a line with words " * 400 + "error here", re.M, re.compile(r".*error.*$")
value = [rule.pattern, re.findall(r"\d$", "1\n2\n", flags), rule.match("b\n"), re.compile("a$").sub("b", "a\n")]
for text in (text, text + "\n", text.replace("error", "") + "\n"):
    found = rule.search(text)
    value += [found and found.span(), len(re.findall(r".*error.*$", text)), re.sub(r".*error.*$", "x", text)[-9:]]
value += [[m.span() for m in rule.finditer("error\n")], re.sub("a$", lambda m: "b", "a\n")]""",
    "methods named like a pattern's": """
class Index:
    def search(self, owner):
        return owner
value = [Index().search(owner="me"), list(filter(re.compile("a$").match, ["a\\n", "b"]))]""",
    "methods": """
day = datetime.date(2021, 1, 3)
value = ["a-b.c".translate(str.maketrans("a-", "x_", ".")), "ab".translate(str.maketrans({"a": "zz", "b": None})),
         "{a}".format_map({"a": 1}), day.isocalendar()[:2], day.isocalendar().week]""",
    "urls": """
from urllib.parse import parse_qs, unquote, urlencode, urlparse
urls = map(urlparse, ["HTTPS://me@Ex.org:8443/a/b?q=caf%C3%A9+x&q=2&e=#top", "/only/path", "http://[::1]/"])
value = [(u.scheme, u.netloc, u.hostname, u.port, u.path, parse_qs(u.query), u.fragment) for u in urls]
value += [unquote("a%20%ff%"), urlencode({"a b": "é&", "n": 1}), urlencode({"a": [1, 2], "b": "cd"}, doseq=True)]
value += [parse_qs("a=&b&&c=1", keep_blank_values=True), urlparse(" https://ex.org/a\\n").path]""",
    "exceptions": """
class ApiError(Exception):
    "Any."
class Missing(ApiError): pass
class Odd(ValueError): pass
def fail(kind):
    if kind is Odd:
        raise Odd
    raise kind("no")
value = []
for kind in (Missing, ApiError, Odd, ValueError, KeyError):
    try:
        try:
            fail(kind)
        except (Missing, KeyError) as error:
            value.append(["first", isinstance(error, ApiError)])
        except ValueError as error:
            value.append(["second", str(error)])
    except ApiError as error:
        value.append(["outer", type(error).__name__, str(error)])""",
    "exceptions held in variables": """
class Busy(Exception): pass
RETRIED = (Busy, TimeoutError)
value = []
for error in (Busy("b"), TimeoutError("t"), KeyError("k")):
    try:
        raise error
    except RETRIED as caught:
        value.append([type(caught) is Busy, caught.__class__.__name__, isinstance(caught, RETRIED)])
    except Exception as caught:
        value.append([type(caught).__name__, type(1) is int, isinstance(caught, RETRIED)])""",
    "cached properties": """
from functools import cached_property
from operator import attrgetter
runs = []
class Report:
    @cached_property
    def total(self):
        runs.append(1)
        return 7
    @property
    def double(self):
        return self.total * 2
report = Report()
value = [report.total, getattr(report, "double"), attrgetter("double")(report), getattr(report, "no", 0), len(runs)]
value += [hasattr(report, "double"), hasattr(report, "no")]""",
    "properties": """
from dataclasses import dataclass
@dataclass
class Line:
    price: int
    @property
    def count(self):
        return self.price * 2
@dataclass
class Other:
    count: int
value = [Line(2).count, Other(5).count, "aa".count("a"), f"{max([Line(1), Line(3)], key=lambda l: l.count).count}"]""",
    "batches": """
def batches(items):
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == 2:
            yield batch
            batch.clear()
value = [sum(batch) for batch in batches(range(6))]""",
    "star": "from datetime import *\nvalue = datetime.fromisoformat('2024-01-02T03:04').hour",
}


@pytest.mark.parametrize("name", AS_IN_PYTHON)
async def test_the_answer_is_pythons_own(host, name):
    code, names = f"import datetime, re\n{AS_IN_PYTHON[name]}", {"__name__": __name__}
    exec(code, names)
    assert await host.run(f"{AS_IN_PYTHON[name]}\nvalue") == json.loads(json.dumps(names["value"]))


PAGES = """
async def page(n):
    return await lab.echo(rows=[2 * n, 2 * n + 1])
async def rows(pages):
    for n in range(pages):
        for row in (await page(n))["rows"]:
            yield row
def odd_rows(pages):
    yield from ()
    for row in rows(pages):
        if row % 2:
            yield row
"""


@pytest.mark.parametrize(
    ("code", "answer", "calls"),
    [
        ("async for row in rows(50):\n    if row == 2:\n        break\nrow", 2, 2),
        ("def find():\n    for row in odd_rows(pages=50):\n        if row > 3:\n            return row\nfind()", 5, 3),
        ("async for row in rows(2):\n    if row < 0:\n        break\nelse:\n    row = 'none'\nrow", "none", 2),
        ("[row async for row in rows(2)], list(odd_rows(2))", [[0, 1, 2, 3], [1, 3]], 4),
        (
            "async def find(n):\n    async for row in rows(50):\n        if row == n:\n            return row\n"
            "await asyncio.gather(find(1), find(4), find(3))",
            [1, 4, 3],
            6,
        ),
        (
            "def risky():\n    yield 1\n    yield lab.fail()\nseen = []\ntry:\n    for n in risky():\n"
            "        seen.append(n)\n        if not n:\n            break\nexcept RuntimeError:\n    seen",
            [1],
            1,
        ),
        (
            "gate, log = asyncio.Lock(), []\nasync def guarded():\n    async with gate:\n        try:\n"
            "            async for row in rows(50):\n                yield row\n        except Exception:\n"
            "            log.append('no')\n        finally:\n            log.append(await lab.echo())\n"
            "for _ in range(2):\n    async for row in guarded():\n        break\nlog",
            [{}, {}],
            4,
        ),
        (
            "def stubborn():\n    for n in range(9):\n        try:\n            yield lab.echo(n=n)\n"
            "        except:\n            pass\nfor row in stubborn():\n    break\nrow",
            {"n": 0},
            2,
        ),
        (
            "async def paginate(tool):\n    for n in range(50):\n        yield await tool(n=n)\n"
            "async for row in paginate(lab.echo):\n    if row['n']:\n        break\nrow",
            {"n": 1},
            2,
        ),
    ],
)
async def test_leaving_a_loop_over_a_generator_stops_its_calls(host, code, answer, calls):
    assert (await host.run(PAGES + code), len(host.calls)) == (answer, calls)


async def test_own_exceptions_cross_tasks_and_tools_json_may_be_parsed_again(host):
    code = (
        "class Gone(Exception): pass\nasync def get():\n    await lab.echo()\n    raise Gone('x')\n"
        "try:\n    await asyncio.gather(get())\nexcept Gone:\n    json.loads(await lab.echo(a=1))"
    )
    assert await host.run(code) == {"a": 1}


async def test_large_values_take_turns_and_arrive_whole(host):
    code = "text = 'x' * 1_100_000\n[len(r['t']) for r in await asyncio.gather(*[lab.echo(t=text) for _ in range(4)])]"
    assert await host.run(code) == [1_100_000] * 4
    assert await host.run("text = 'x' * 1_100_000\nawait asyncio.gather(*[lab.meet(of=2, t=text) for _ in 'abcd'])")
    assert host.most_running == 2


async def test_a_fan_out_past_the_limit_makes_no_call(host):
    assert "1,000 calls" in await host.error("await asyncio.gather(*[lab.echo() for _ in range(1001)])")
    assert host.calls == []


async def test_a_failed_start_says_why(host, monkeypatch):
    def exhausted(**_):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr("toolsift.sandbox.python.engine.AsyncMonty", exhausted)
    assert "ulimit -Hn" in (message := await host.error("1")) and "Reinstall" not in message


async def test_cancelling_ends_a_library_function_that_runs_away(host):
    def helpers():
        return [each for each in psutil.Process().children() if is_alive(each) and "library.py" in str(each.cmdline())]

    code = "import html\nhtml.escape('')\nawait lab.echo()\nre.match('(a+)+$', 'a' * 60 + 'é', re.ASCII)"
    async with anyio.create_task_group() as group:
        group.start_soon(host.run, code, 300)
        await eventually(lambda: host.calls and helpers()[0].status() == psutil.STATUS_RUNNING)
        group.cancel_scope.cancel()
    assert not helpers()
