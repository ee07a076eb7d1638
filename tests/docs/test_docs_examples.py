"""The docs' examples, run. Those in examples/ and the nginx settings run in their features' own tests."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap

import anyio
import click
import pytest
from support.helpers import DEADLINE, ROOT, ask, tool
from support.pages import PAGES, blocks

from toolsift.cli import main
from toolsift.config import secrets
from toolsift.config.load import from_text
from toolsift.demo.shop import shop
from toolsift.measure.query_files import read_questions

# These need a client, a network or a person, or do not end. Their own tests run them.
ONLY_PARSED = ("setup", "add", "login", "logout", "approve", "serve", "ui", "demo")
# One process runs all the commands, since most of a command's time goes on imports.
RUN_EACH = """
import json, sys
from click.testing import CliRunner
from toolsift.cli import main

for words in json.load(sys.stdin):
    done = CliRunner().invoke(main, words, input="a-value", catch_exceptions=False)
    assert done.exit_code == 0, (words, done.output)
    print(done.output)
"""


def commands():
    """The arguments of each `toolsift` line in a shell example, after the name of its page."""
    lines = [(name, line) for name, block in blocks("sh") for line in block.splitlines()]
    return [
        (name, shlex.split(line.partition(" > ")[0], comments=True)[1:])
        for name, line in lines
        if line.startswith("toolsift ")
    ]


def parse(words, command=main, parent=None):
    context = command.make_context(command.name, list(words), parent)
    if isinstance(command, click.Group):
        _, inner, rest = command.resolve_command(context, words)
        parse(rest, inner, context)


def test_no_example_is_in_a_language_that_goes_unchecked():
    used = {token.info for tokens in PAGES.values() for token in tokens if token.type == "fence"}
    assert used <= {"sh", "json", "jsonc", "jsonl", "csv", "python", "lua", "nginx", "ini", "text"}


def test_every_command_line_parses():
    for _, words in commands():
        parse(words)
    [(_, unit)] = blocks("ini")
    parse(shlex.split(re.search(r"ExecStart=\S*toolsift (.*)", unit)[1]))


def test_the_commands_run_in_the_order_of_their_pages(home):
    clock = home.replay("time", [tool("get_current_time", "Get the time in a city.")])
    # The demo shop's own definitions, on a server that starts faster.
    listed = [definition.model_dump(by_alias=True, exclude_none=True) for definition in anyio.run(shop.list_tools)]
    servers = {"shop": home.replay("shop", listed), "time": clock}
    home.configure(servers, profiles={"support": {}}, search={"semantic": False})
    runnable = [words for name, words in commands() if words[0] not in ONLY_PARSED and name != "benchmarks"]

    done = subprocess.run(
        [sys.executable, "-c", RUN_EACH],
        input=json.dumps(runnable),
        env=home.env,
        cwd=home.folder,
        capture_output=True,
        encoding="utf-8",
        timeout=DEADLINE,
    )

    assert done.returncode == 0, done.stderr
    assert "time.get_current_time(" in done.stdout
    orders = [call["arguments"] for call in home.events("shop", "call") if call["name"] == "place_order"]
    assert orders == [{"sku": "SENCHA", "quantity": 2}] * 2


def test_every_config_loads_without_a_warning(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "workflows", tmp_path / "workflows")
    monkeypatch.setenv("TOOLSIFT_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    for name, text in blocks("json", "jsonc"):
        for variable in re.findall(r"\$\{([A-Z_]+)\}", text):
            monkeypatch.setenv(variable, "a-value-for-the-docs")
        for secret in re.findall(r"\$\{secret:(\w+)\}", text):
            secrets.put(secret, "a-value-for-the-docs")
        config = from_text(text, tmp_path / f"{name}.json", tmp_path, os.environ)
        assert not config.warnings and not [entry.problem for entry in config.servers.values() if entry.problem]
        assert config.settings.model_extra.keys() <= {"$schema"}, name  # the loader lets a client's own keys pass


def test_both_forms_of_a_queries_file_say_the_same(tmp_path):
    for _, text in blocks("jsonl", "csv"):
        (tmp_path / "queries").write_text(text)
        [question] = read_questions(tmp_path / "queries")
        assert question.query == "list github issues"
        assert question.expected == ["github.list_issues", "github.search_issues"]


def test_the_toolbox_example_searches_the_users_servers(home):
    home.configure({"github": home.replay("github", [tool("list_issues")])}, search={"semantic": False})
    [code, _] = [code for name, code in blocks("python") if name == "library"]
    body = textwrap.indent(f"{code}print(len(tools), result.text)", "    ")
    program = f"import asyncio, toolsift\nasync def main():\n{body}\nasyncio.run(main())"
    shown = subprocess.check_output([sys.executable, "-c", program], env=home.env, cwd=home.folder, timeout=DEADLINE)
    assert shown.startswith(b"6 github.list_issues(")


def test_the_index_example_finds_its_tool(model_cache, capsys):
    [_, code] = [code for name, code in blocks("python") if name == "library"]
    exec(code, {})
    assert capsys.readouterr().out.startswith("github list_issues ")


@pytest.mark.anyio
async def test_the_scripts_and_the_search_answer_over_the_demo_shop(home):
    home.configure({"shop": home.demo_servers()["shop"]}, search={"semantic": False})
    [python] = [code for name, code in blocks("python") if name == "scripts"]
    [(_, lua)] = blocks("lua")
    [answer] = [text for name, text in blocks("text") if name == "tools"]
    home.run("refresh")

    async with home.client() as client:
        assert await ask(client, "execute_code", code=python) == "458050"
        assert await ask(client, "execute_code", code=lua, language="lua") == "4900"
        found = await ask(client, "search_tools", query="list orders", limit=10)
    assert set(answer.splitlines()) <= set(found.splitlines())
