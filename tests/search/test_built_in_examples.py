"""The data that ships as built-in example requests."""

import json
from importlib.resources import files

from toolsift.catalog.tool import Tool
from toolsift.search.examples import built_in_for, usable

SERVERS = json.loads(files("toolsift.search").joinpath("data/examples.json").read_bytes())


def test_each_server_has_its_source_and_three_requests_for_a_tool():
    assert len(SERVERS) >= 80 and all(server["source"] for server in SERVERS.values())
    assert {len(usable(requests)) for server in SERVERS.values() for requests in server["tools"].values()} == {3}


def test_servers_that_share_names_are_told_apart():
    """Those with fewer than three tools are recognised by their descriptions too, which do not ship."""
    for label, server in SERVERS.items():
        if len(server["tools"]) >= 3:
            found = built_in_for([Tool("mine", {"name": name}) for name in server["tools"]])
            assert {tool.name: requests for tool, requests in found.items()} == server["tools"], label
