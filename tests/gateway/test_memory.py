"""What a large message takes is given back. `benchmarks/soak.py heavy` measures the whole of that."""

import gc

import anyio
import pytest
from support.core import answer, client_of, gateway_in
from support.servers.misbehaving_control import stdio_server


@pytest.mark.anyio
async def test_a_servers_last_result_is_not_held(home):
    rows = 40_003
    home.configure({"s": stdio_server(home, "s")}, approval="off", search={"semantic": False})
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        assert "stored as r_" in await answer(client, "s.read", do="rows", count=rows)
        await anyio.wait_all_tasks_blocked()
        gc.collect()
        assert not [len(each) for each in gc.get_objects() if type(each) is list and len(each) == rows]
