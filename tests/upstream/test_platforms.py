"""What differs between desktops, as far as it can be tested on any of them."""

import json
import os
import shlex

import pytest
from support.helpers import require, tool

from toolsift.errors import UpstreamError
from toolsift.upstream.launch import windows_arguments


def test_launchers_are_found_despite_a_desktop_apps_short_path(home):
    require(os.name == "posix", "a POSIX shell")
    entry = home.replay("s", [tool("t")])
    for version, body in (("v9.0.0", "exit 1"), ("v22.1.0", f"exec {shlex.join([entry['command'], *entry['args']])}")):
        folder = home.folder / ".nvm/versions/node" / version / "bin"
        folder.mkdir(parents=True)
        (folder / "launcher").write_text(f"#!/bin/sh\n{body}\n")
        (folder / "launcher").chmod(0o755)
    home.configure({"s": {"command": "launcher"}})
    home.env |= {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "PYTHONIOENCODING": "cp1252"}

    assert json.loads(home.run("call", "s.t", "word=чай ✓").stdout) == {"word": "чай ✓"}
    environment = home.events("s", "start")[0]["env"]
    assert str(folder) in environment["PATH"] and environment["PYTHONUTF8"] == "1"


@pytest.mark.parametrize("argument", ["a&b", "%PATH%", 'say "hi" there', "a|b"])
def test_cmd_exe_never_gets_to_interpret_an_argument(argument):
    assert windows_arguments("node.exe", [argument]) == [argument]
    assert windows_arguments("npx.CMD", ["-y", "R & D", "100%"]) == ["-y", "R & D", "100%"]
    with pytest.raises(UpstreamError, match="argument 2"):
        windows_arguments("npx.CMD", ["-y", argument])


def test_piped_requests_are_answered_before_the_gateway_exits(home):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        "not JSON",
        '{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": ' + "[" * 300 + "]" * 300 + "}",
        json.dumps({"jsonrpc": "2.0", "id": 3, "method": "tools/list"}),
    ]
    replies = {
        reply["id"]: reply for reply in map(json.loads, home.run("serve", stdin="\r\n".join(lines)).stdout.splitlines())
    }
    assert "nested" in replies[2]["error"]["message"] and replies[3]["result"]["tools"]
