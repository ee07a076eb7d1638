"""What a large message takes is given back. `benchmarks/soak.py heavy` measures the whole of that."""

import gc
import os
import platform
import subprocess
import sys

import anyio
import pytest
from support.core import answer, client_of, gateway_in
from support.servers.misbehaving_control import stdio_server

_POOLED = """
import sys
from toolsift import large_json, memory

def is_pooled():
    before = sys.getallocatedblocks()
    objects = [object() for _ in range(10_000)]
    return sys.getallocatedblocks() - before > len(objects) / 2

if sys.argv[1:]:
    memory.done_loading()
early = [[n] for n in range(1_000)]
rows = large_json.loads("[" + '{"tags": [1]},' * 200_000 + "{}]")
print(is_pooled())
for each in early:
    each += range(20)
for _ in range(6):
    memory.settle()
print(is_pooled())
for row in rows[:1_000]:
    row["tags"] += range(20)
assert [row["tags"][1:] for row in rows[:1_000]] == [each[1:] for each in early] == [list(range(20))] * 1_000
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc gives back free pages.")
@pytest.mark.parametrize(
    ("arguments", "allocator", "pooled"),
    [(["own"], "pymalloc", "False True"), ([], "pymalloc", "True True"), (["own"], "debug", "True True")],
    ids=["own process", "as a library", "with a hook"],
)
def test_large_values_stay_out_of_pythons_pools_where_that_is_safe(arguments, allocator, pooled):
    command, env = [sys.executable, "-c", _POOLED, *arguments], os.environ | {"PYTHONMALLOC": allocator}
    assert subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.split() == pooled.split()


@pytest.mark.anyio
async def test_a_servers_last_result_is_not_held(home):
    rows = 40_003
    home.configure({"s": stdio_server(home, "s")}, approval="off", search={"semantic": False})
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        assert "stored as r_" in await answer(client, "s.read", do="rows", count=rows)
        await anyio.wait_all_tasks_blocked()
        gc.collect()
        assert not [len(each) for each in gc.get_objects() if type(each) is list and len(each) == rows]
