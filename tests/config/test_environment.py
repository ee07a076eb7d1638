"""A config is resolved for the environment that it is given, and never for the process's own."""

import json
import sys

import pytest

from toolsift.config.load import from_text
from toolsift.masking import masked
from toolsift.text import command_line


def entry_of(folder, entry, environment, **settings):
    text = json.dumps({"mcpServers": {"s": entry}, **settings})
    return from_text(text, folder / "config.json", folder, environment).servers["s"]


def test_each_window_has_its_own_values_and_launch_but_one_catalog(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "the process's")
    (tmp_path / ".local" / "bin").mkdir(parents=True)
    window = {"HOME": str(tmp_path), "PATH": "/first", "WHO": "one", "OTHER": "x"}
    own = entry_of(tmp_path, {"command": "~/run", "args": ["${userHome}"], "env": {"A": "${WHO}"}}, window).address
    assert (own.program, own.args) == (f"{tmp_path}/run", (str(tmp_path),))
    assert own.environment.keys() == {"PYTHONUTF8", "HOME", "PATH", "A"}
    assert own.environment["PATH"].startswith(f"/first:{tmp_path}/.local/bin:")
    assert "DISPLAY is not set" in entry_of(tmp_path, {"command": "${DISPLAY}"}, window).problem

    for entry, in_folder in (({"command": "uvx", "args": ["git"]}, True), ({"url": "https://a.example/mcp"}, False)):
        first = entry_of(tmp_path, entry, window).address
        same = entry_of(tmp_path, entry, window | {"OTHER": "y"}).address
        proxied = entry_of(tmp_path, entry, window | {"https_proxy": "http://proxy"}).address
        moved = entry_of(tmp_path / ".local", entry, window).address
        assert first.key == proxied.key == moved.key
        assert first.launch == same.launch != proxied.launch
        assert (first.launch != moved.launch) == in_folder
        assert proxied.environment["https_proxy"] == "http://proxy"


def test_more_variables_are_inherited_on_request_but_not_toolsifts_own(tmp_path):
    window = {"AWS_PROFILE": "staging", "AWS_SECRET": "inherited-secret", "PWD": str(tmp_path), "MAX_TOKENS": "128000"}
    window |= {"TOOLSIFT_ENDPOINT_KEY": "ours", "DATABASE": "postgresql://db/x"}

    def names(wanted):
        address = entry_of(tmp_path, {"command": "x", "inheritEnv": wanted}, window, store="${DATABASE}").address
        return address.environment.keys() & window.keys()

    assert names(False) == set()
    assert names(["AWS_*", "DATABASE"]) == {"AWS_PROFILE", "AWS_SECRET", "DATABASE"}
    assert names(True) == {"AWS_PROFILE", "AWS_SECRET", "PWD", "MAX_TOKENS"}
    assert masked(f"inherited-secret staging 128000 {tmp_path}") == f"*** staging 128000 {tmp_path}"


def test_the_variables_of_an_env_file_hold_throughout_the_entry(tmp_path):
    (tmp_path / "vars").write_text("X=from-file")
    entry = {"url": "https://a.example", "envFile": "vars", "tools": {"t": {"arguments": {"x": "${X}"}}}}
    config = from_text(json.dumps({"mcpServers": {"s": entry}}), tmp_path / "config.json", tmp_path, {})
    assert config.servers["s"].settings.for_tool("t").arguments == {"x": "from-file"}
    assert config.variables("s").expand("${X}") == "from-file"


@pytest.mark.parametrize(
    "uri", ["https://localhost:1/a", "http://example.com:1/a", "http://localhost/a", "http://localhost:x/a", "http://["]
)
def test_a_redirect_uri_has_to_be_a_port_of_this_machine(tmp_path, uri):
    assert (
        "on this machine" in entry_of(tmp_path, {"url": "https://a.example", "oauth": {"redirectUri": uri}}, {}).problem
    )


def test_a_servers_name_unmasks_only_its_own_configs_secret(tmp_path):
    def read(file, server):
        entry = {"command": "x", "env": {"PASSWORD": "warehouse"}}
        from_text(json.dumps({"mcpServers": {server: entry}}), tmp_path / file, tmp_path, {})
        return masked("warehouse")

    assert [read("a.json", "warehouse"), read("b.json", "db"), read("a.json", "warehouse")] == [
        "warehouse",
        "***",
        "***",
    ]
    assert read("b.json", "warehouse") == "warehouse"


def test_a_tools_settings_may_be_keyed_by_its_id_or_listed_name(tmp_path):
    tools = {"s.peek": {"effect": "write"}, "peek": {"category": "c"}, "s__get_*": {"arguments": {"a": "${A}"}}}
    settings = entry_of(tmp_path, {"command": "x", "tools": tools}, {"A": "1"}).settings
    assert (settings.for_tool("peek").effect, settings.for_tool("peek").category) == ("write", "c")
    assert settings.for_tool("get_it").arguments == {"a": "1"} and settings.for_tool("other").effect is None


def test_a_command_for_windows_has_quotes_that_cmd_takes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = ["toolsift", "--config", r"C:\a\b.json", "C:\\R&D\\", "it's here", 'a"b', ""]
    assert command_line(words) == r'''toolsift --config C:\a\b.json "C:\R&D\\" "it's here" "a""b" ""'''
