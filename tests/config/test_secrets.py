"""`${secret:NAME}`, and keeping secrets out of all output."""

import os
import stat
import sys

import pytest
from support.helpers import ask, refusal, tool

pytestmark = pytest.mark.anyio

KEYRING = """
import json, pathlib, keyring.backend

FILE = pathlib.Path(__file__).with_suffix(".json")

class Keyring(keyring.backend.KeyringBackend):
    priority = 1
    def get_password(self, service, name):
        return json.loads(FILE.read_text()).get(name)
    def set_password(self, service, name, value):
        FILE.write_text(json.dumps({name: value}))
    def delete_password(self, service, name):
        FILE.write_text("{}")
"""


async def test_a_secret_in_the_file_reaches_its_server_and_can_be_rotated_while_serving(home):
    home.configure({"s": home.replay("s", [tool("t")]) | {"env": {"K": "${secret:KEY}"}}})
    async with home.client() as client:
        assert "toolsift secret set KEY" in await refusal(client, "s.t")
        for value in ("first-value", "second-value"):
            home.run("secret", "set", "KEY", stdin=f"{value}\r\n")
            await ask(client, "s.t")
            assert home.events("s", "start")[-1]["env"]["K"] == value
        home.run("secret", "remove", "KEY")
        assert "toolsift secret set KEY" in await refusal(client, "s.t")
        home.run("secret", "set", "KEY", stdin="third-value")
        await ask(client, "s.t")
        home.config.write_text("{ broken")
        home.run("secret", "remove", "KEY")
        assert "toolsift secret set KEY" in await refusal(client, "s.t")
        home.run("secret", "set", "KEY", stdin="fourth-value")
    assert os.name == "nt" or stat.S_IMODE(home.config.with_name("secrets.json").stat().st_mode) == 0o600
    assert home.json("secret", "list") == [{"name": "KEY", "storedIn": "file"}]
    assert "oops" not in home.run("secret", "set", "KEY", "oops", code=2).stderr
    assert 'Did you mean "KEY"' in home.run("secret", "remove", "key", code=1).stderr


def test_a_secret_goes_to_the_keyring_where_there_is_one(home):
    (home.folder / "vault.py").write_text(KEYRING)
    home.env |= {"PYTHON_KEYRING_BACKEND": "vault.Keyring", "PYTHONPATH": str(home.folder)}
    home.configure({"s": home.replay("s", [tool("t")]) | {"env": {"K": "${secret:KEY}"}}})
    assert "keyring" in home.run("secret", "set", "KEY", stdin="hush-hush").stderr
    home.run("refresh")
    assert home.events("s", "start")[0]["env"]["K"] == "hush-hush"
    assert not any(b"hush-hush" in file.read_bytes() for file in home.config.parent.rglob("*") if file.is_file())
    home.run("secret", "remove", "KEY")
    assert (home.folder / "vault.json").read_text() == "{}"


async def test_secrets_are_masked_in_errors_logs_and_output(home):
    secrets = ['stored"hush', "exported-hush", "literal-hush", "flag-hush", "in-url-hush"]
    home.run("secret", "set", "KEY", stdin=secrets[0])
    home.env["MY_TOKEN"] = secrets[1]
    leak = (
        "import json, os, sys; sys.exit(json.dumps([*map(os.environ.get, ['A', 'B', 'API_KEY', 'MODE']), *sys.argv]))"
    )
    settings = {
        "args": ["-c", leak, "--password", secrets[3], f"postgres://me:{secrets[4]}@db/x"],
        "env": {"A": "${secret:KEY}", "B": "${MY_TOKEN}", "API_KEY": secrets[2], "MODE": "production"},
    }
    denied = {
        "content": [{"type": "text", "text": f"bad key {secrets[1]}"}],
        "structuredContent": {"k": secrets[1]},
        "isError": True,
    }
    servers = {
        "dies": {"command": sys.executable, **settings},
        "s": home.replay("s", [tool("echo"), tool("t")], results={"t": denied}),
    }
    home.configure(servers, log={"arguments": True})

    async with home.client() as client:
        said = [await refusal(client, "dies.t"), (await client.call_tool("s.t", {})).model_dump_json()]
        assert secrets[1] in await ask(client, "s.echo", value=secrets[1]), "a result passes intact"
        await ask(client, "search_tools", query=secrets[1])
    said += [home.log, home.run("refresh", code=1).stderr, home.run("call", "s.echo", f"value={secrets[1]}").stdout]
    said += [home.run(*command).stdout for command in (["list", "--json"], ["log"])]

    assert "production" in said[0] and all("***" in words and "hush" not in words for words in said)
    assert not any(b"hush" in file.read_bytes() for file in home.config.parent.glob("toolsift.db*"))
