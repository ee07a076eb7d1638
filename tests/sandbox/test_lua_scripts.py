"""The Lua engine, with real workers and a small host in place of the gateway."""

import subprocess
import sys

import anyio
import psutil
import pytest
from support.helpers import DEADLINE, eventually

from toolsift.errors import ScriptError, UpstreamError
from toolsift.results.notation import parsed
from toolsift.sandbox.host import Script
from toolsift.sandbox.lua import run

pytestmark = pytest.mark.anyio

FAILURE = 'api.fail said "no".\nfail(reason: string) ' + "é" * 5_000
SCHEMA = {
    "properties": {
        "tags": {"anyOf": [{"type": "array"}, {"type": "null"}]},
        "filter": {"type": "object"},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
    },
    "$defs": {"row": {"properties": {"cells": {"type": "array"}}}},
}


class Host:
    def __init__(self, stored=None):
        self.servers = {"api": {name: f"api.{name}" for name in ("echo", "value", "fail", "meet", "hang")}}
        self.stored = stored
        self.calls = []
        self.printed = ""
        self.reported = []
        self.has_reported = anyio.Event()
        self.all_met = anyio.Event()

    def input_schema(self, name):
        return SCHEMA

    def unknown_tool(self, server, function):
        return f"{server} has no {function}."

    async def call(self, name, arguments):
        self.calls.append((name, arguments))
        if name == "api.fail":
            raise UpstreamError(FAILURE)
        if name == "api.hang":
            await anyio.sleep_forever()
        if name == "api.meet":
            if len(self.calls) == arguments["of"]:
                self.all_met.set()
            await self.all_met.wait()
        return arguments.get("value") if name == "api.value" else arguments

    async def load_result(self, result_id):
        return self.stored

    async def progress(self, message):
        self.reported.append(message)
        self.has_reported.set()

    def print(self, text):
        self.printed += text
        if len(self.printed) > 20_000:
            raise ScriptError("Printed too much.")


async def value_of(code, host=None, **more):
    with anyio.fail_after(DEADLINE):
        return await run(Script(code, DEADLINE, **more), host or Host())


async def error_of(code, host=None):
    with pytest.raises(ScriptError) as caught:
        await value_of(code, host)
    return str(caught.value)


def workers(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if child.is_running() and "worker.py" in " ".join(child.cmdline())]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("local raw = api.echo({ id = 123 }):await()\nresult(raw)", {"id": 123}),
        ("local n = 0 for i = 1, 4 do n = n + api.value{ value = i }:await() end return n", 10),
        ("return { api:echo({ a = 1 }):await(), call('api.echo', { b = 2 }):await() }", [{"a": 1}, {"b": 2}]),
        ("result = { n = 6 / 2, third = 1 / 3 }", {"n": 3, "third": 1 / 3}),
        ("local n = await api.value({ value = 2 })\nreturn n == 2", True),
        ("result(false)", False),
        ("local x = 1", None),
        ("return api.value({ value = 0 }) == 0 and not api.value({ value = false })", True),
        (
            """api.echo():await()
            local list, text = api.value({ value = { 1, 2 } }), api.value({ value = "a" })
            local sum = 0
            for _, n in ipairs(list) do sum = sum + n end
            return { #list, sum, text:upper() .. text, type(text), api.echo({ nested = text }) }""",
            [2, 3, "Aa", "string", {"nested": "a"}],
        ),
        ("return (('ab'):gsub('.', function(c) return api.value({ value = c .. c }):await() end))", "aabb"),
        ("return coroutine.wrap(function() coroutine.yield(api.value({ value = 1 }):await()) end)()", 1),
        ("local api = { own = function() return 1 end } return api.own() -- api.missing()", 1),
        ("return { os.date('!%Y-%m-%d', 86400), utf8.len('né'), load('return 1 + 1')() }", ["1970-01-02", 2, 2]),
        (r"""return json.encode(json.decode(' {"b": [ ], "a": "\\ud83d\\ude00\\n"} '))""", '{"a":"😀\\n","b":[]}'),
        ("return { [404] = 2, half = ('é'):sub(1, 1), none = {} }", {"404": 2, "half": "\ufffd", "none": []}),
    ],
)
async def test_scripts_run_as_they_are_written(code, expected):
    assert repr(await value_of(code)) == repr(expected)


async def test_calls_overlap_until_they_are_awaited():
    code = """
    local calls, total = {}, 0
    for i = 1, 20 do calls[i] = api.meet({ of = 20, i = i }) end
    for i = 20, 1, -1 do total = total + calls[i]:await().i end
    return total"""
    assert await value_of(code) == 210


async def test_a_tools_error_arrives_whole():
    code = """
    local _, first = pcall(function() return api.fail({}):await() end)
    local _, second = pcall(api.fail, {})
    return { first, second }"""
    assert await value_of(code) == [FAILURE, FAILURE]
    assert await error_of("\nreturn api.fail({}):await()") == f"Line 2: {FAILURE}"
    assert await error_of("api.echo():await()\napi.fail()\nreturn 1") == (
        f"Line 2: a call that was never awaited failed: {FAILURE}"
    )


async def test_an_unknown_function_is_refused_before_any_call():
    host = Host()
    assert await error_of("api.echo({}):await()\napi.ehco({}):await()", host) == "Line 2: api has no ehco."
    assert host.calls == []
    assert await error_of("api['eh' .. 'co']({})") == "Line 1: api has no ehco."


async def test_prints_and_progress_reach_the_host():
    host = Host()
    await value_of("print('a', 1, nil, { b = { 2 } }) progress('half way')", host)
    assert (host.printed, host.reported) == ('a\t1\tnil\t{"b":[2]}\n', ["half way"])


async def test_values_survive_the_round_trip():
    stored = {
        "empty": [[], {}, ""],
        "floats": [0.1, 1e300, -2.5e-7],
        "integers": [2**53 + 1, 2**63 - 1, -(2**63), 2**63, -(10**30)],
        "nulls": [None, 1, None, {"only": None}],
        "tags": {},
        "text": 'né 😀 \0 \x7f \\ " \n \u2028',
    }
    host = Host(stored)
    assert repr(await value_of("return api.echo(load_result('r_1'):await()):await()", host)) == repr(stored)
    assert host.calls == [("api.echo", stored)]


async def test_rows_in_pythons_notation_are_data_and_also_text():
    host = Host(parsed(text := "[(1, 'a'), (2, None)]"))
    code = """
    local rows = load_result("r_1"):await()
    print(rows, rows[1])
    api.echo({ label = rows, items = rows }):await()
    return { #rows, rows[1][2], rows:match("%d"), tostring(rows), ("%s"):format(rows), table.concat({ rows, "" }) }"""
    host.input_schema = lambda name: {"properties": {"label": {"type": "string"}, "items": {"type": "array"}}}
    assert await value_of(code, host) == [2, "a", "1", text, text, text]
    assert host.printed == f'{text}\t[1,"a"]\n'
    assert host.calls == [("api.echo", {"label": text, "items": [[1, "a"], [2, None]]})]


async def test_null_behaves_in_conditions_and_loops():
    code = """
    local x, seen = load_result("r_1"), 0
    for _ in ipairs(x.list) do seen = seen + 1 end
    return { x.gone or "falsy", x.gone == nil, x.gone == null,
      x.list[1] == json.null, x.list[2] ~= null, seen, null }"""
    assert await value_of(code, Host({"gone": None, "list": [None, "1", None]})) == ["falsy", *[True] * 4, 3, None]


async def test_a_new_empty_table_follows_the_schema():
    code = "return api.echo({ tags = {}, filter = {}, rows = { { cells = {} } }, other = {}, marked = array() })"
    assert await value_of(code) == {"tags": [], "filter": {}, "rows": [{"cells": []}], "other": {}, "marked": []}


@pytest.mark.parametrize("ending", ["-- the end", "return report('run', 'twice')"])
async def test_a_workflow_gets_its_arguments_in_order(ending):
    host = Host()
    code = f"local function report(a, b, c)\n return api.echo({{ a = a, b = b, c = c }}):await() end\n{ending}"
    assert await value_of(code, host, function="report", arguments={"c": [], "a": 1}) == {"a": 1, "c": []}
    assert len(host.calls) == 1


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("\nif 1 != 2 then end", "Line 2: 'then' expected near '!'. Lua writes != as ~="),
        ("local o = { total = 1 }\no.total", "write return before it"),
        ("return { a: 1 }", "A table is written { name = value }"),
        ("local function f() coroutine.wrap(f)() end f()", "Line 1: C stack overflow. The recursion"),
        ("apii.echo({})", 'Did you mean "api"?'),
        ("require('cjson').encode({})\nrequire('io')", "Line 2: There are no modules to load"),
        ("api.echo(1, 2)", "one table of named arguments"),
        ("api.echo():await():await()", "only once"),
        ("error({ code = 7 })", 'Line 1: {"code":7}'),
        ("return nil, 'not found'", "not found"),
        ("return json.decode('{1}')", "invalid JSON at byte 2"),
        ("return json.decode('99999999999999999999') + 1", "does not fit in 64 bits"),
        ("return { 0 / 0 }", "NaN"),
        ("return { print }", "holds a function"),
        ("local s = 'x' while true do s = s .. s end", "A script may use 512 MiB"),
        ("local function f() return 1 + f() end f()", "Line 1: stack overflow. The recursion is too deep"),
        ("while true do pcall(print, 'flood') end", "Printed too much."),
        ("while true do api.hang() end api.echo():await()", "more than 1,000 calls"),
        ("local t = { 1 } for _ = 1, 60 do t = { t, t } end return t", "too large"),
        ("local t = {} t.self = t return t", "contains itself"),
        ("local t = {} for _ = 1, 200 do t = { t } end return t", "nested more than 128 deep"),
        ("local t, all = { ('x'):rep(2000) }, {} for i = 1, 200 do t = { t } all[i] = t end return all", "nested"),
    ],
)
async def test_mistakes_and_runaways_end_in_a_clear_error(code, expected):
    assert expected in await error_of(code)
    assert workers() == []


@pytest.mark.parametrize(
    "code",
    [
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() while true do end end)()",
        "string.find(('a'):rep(5000), ('a-'):rep(20) .. 'b')",
        "while true do progress('again') end",
        "api.hang():await()",
    ],
)
async def test_cancelling_ends_an_endless_script(code):
    host = Host()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(value_of, f"progress('started') {code}", host)
        await host.has_reported.wait()
        (worker,) = workers()
        tasks.cancel_scope.cancel()
    assert not worker.is_running()
    assert await value_of("return 1") == 1


async def test_a_spinning_worker_does_not_outlive_a_killed_gateway():
    program = """
import anyio, types
from toolsift.results.notation import parsed
from toolsift.sandbox.host import Script
from toolsift.sandbox.lua import run
host = types.SimpleNamespace(servers={}, print=lambda text: print(text, flush=True))
anyio.run(run, Script("print('started') while true do end", 120), host)"""
    async with await anyio.open_process([sys.executable, "-c", program], stdin=subprocess.DEVNULL) as gateway:
        await gateway.stdout.receive()
        (worker,) = workers(gateway.pid)
        assert set(worker.environ()) <= {"LC_CTYPE"}
        gateway.kill()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(has_ended)


async def test_the_machine_is_out_of_reach():
    code = r"""
    local found = {}
    for name in ("io debug package python dofile loadfile os.execute os.getenv os.exit os.remove "
        .. "string.dump ('').dump _G.io os.time"):gmatch("%S+") do
      if load("return " .. name)() then found[#found + 1] = name end
    end
    return { found, select(2, load("\27Lua", "bytes", "b")) }"""
    assert await value_of(code) == [["os.time"], "attempt to load a binary chunk (mode is 't')"]
