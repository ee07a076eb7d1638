"""The docs' references, held against the code, and their links."""

import ast
import inspect
import json
import re
from itertools import cycle

import click
import pytest
from support.helpers import ROOT, shared
from support.pages import PAGES, code_in, headings, inline, page, rows

from toolsift import Toolbox, ToolIndex, limits
from toolsift.catalog import token_count
from toolsift.cli import main
from toolsift.clients.known import CLIENTS
from toolsift.config import settings
from toolsift.view.meta_tools import META_TOOLS

SOURCE = ROOT / "src" / "toolsift"
KEY_TABLES = {
    settings.Settings: ("config", "Top-level keys"),
    settings.ServerSettings: ("config", "Server keys"),
    settings.ToolSettings: ("config", "Tool keys"),
    settings.ProfileSettings: ("config", "Profile keys"),
    settings.OAuthSettings: ("logins", "Issuers that need a registered application"),
}
# The constants of limits.py that each row states, in its order.
LIMIT_ROWS = {
    "A client's config file": "CLIENT_FILE_BYTES",
    "Config or env file": "CONFIG_BYTES NESTING",
    "Search query": "QUERY_CHARS",
    "A message for `Toolbox.suggest`": "SUGGESTED_FROM_CHARS",
    "One query of `eval --endpoint`": "EVAL_TURNS EVAL_ANSWER_TOKENS",
    "A tool's example requests": "EXAMPLES_PER_TOOL EXAMPLE_CHARS",
    "What `teach` shows of a tool": "TAUGHT_DESCRIPTION_CHARS TAUGHT_PARAMETERS",
    "A model's answers to `teach`": "TAUGHT_ANSWER_TOKENS UNUSABLE_ANSWERS",
    "A page of `search_tools`": "SEARCH_HITS PAGE_TOKENS",
    "Names per `describe_tools`": "DESCRIBED_NAMES",
    "Arguments": "NESTING",
    "Arguments that are checked and repaired": "CHECKED_VALUES",
    "Tool name": "NAME_CHARS",
    "Tools per server": "TOOLS_PER_SERVER LIST_PAGES",
    "An OpenAPI spec": "SPEC_BYTES SPEC_FILES NESTING SPEC_VALUES",
    "A spec's expanded schemas": "SCHEMA_PARTS SPEC_SCHEMA_PARTS",
    "A message from a server or client": "MESSAGE_BYTES",
    "Calls in flight to one server": "CALLS_PER_SERVER",
    "Progress and log lines that a client has not read": "UNREAD_NOTICE_SECONDS UNREAD_NOTICE_BYTES",
    "Replies that a client has not read": "UNREAD_REPLY_BYTES",
    "One token, on one replica": "CALLS_PER_TOKEN SESSIONS_PER_TOKEN",
    "A legacy client's HTTP session": "HTTP_SESSION_IDLE_SECONDS",
    "A call that reports progress": "TIMEOUT_EXTENSION",
    "A token's own connection, with no `idleTimeout`": "OWN_CONNECTION_IDLE_SECONDS",
    "Tokens, while the store is away": "STORE_GRACE_SECONDS",
    "Rounds of questions in one call": "ROUNDS",
    "Calls waiting for a modern client's answer": "WAITING_CALLS ANSWER_SECONDS",
    "Arguments shown for confirmation": "CONFIRMED_CHARS",
    "One text in a definition": "SCANNED_CHARS",
    "Logged arguments, reason, query": "LOGGED_ARGUMENT_CHARS LOGGED_REASON_CHARS",
    "The log": "LOG_ENTRIES",
    "A script": "SCRIPT_CHARS SCRIPT_SECONDS LONGEST_SCRIPT_SECONDS SCRIPT_MEMORY_BYTES",
    "A script's calls": "SCRIPT_CALLS SCRIPT_PARALLEL_CALLS SCRIPT_BACKLOG_BYTES",
    "A `grep` pattern": "GREP_REPEATS COUNTED_MATCHES",
    "A script's output": "SCRIPT_PRINT_CHARS SCRIPT_VALUE_BYTES",
    "Scripts at once": "PARALLEL_SCRIPTS",
    "The preview of a large result": "PREVIEW_TOKENS",
    "Stored results": "STORED_RESULT_HOURS STORED_RESULTS_BYTES",
    "One `path` or `grep`": "QUERY_CHARS READ_SECONDS",
    "Subscriptions per client": "SUBSCRIPTIONS",
    "The daemon with no client": "DAEMON_IDLE_SECONDS",
    "A shell session with no command": "SESSION_IDLE_SECONDS",
    "Waiting for the daemon": "DAEMON_ANSWER_SECONDS DAEMON_START_SECONDS",
    "Waiting for the keyring": "KEYRING_SECONDS",
    "The daemon's log": "DAEMON_LOG_BYTES",
}
UNITS = {"": 1, " MiB": 2**20, " minutes": 60}


def options_by_command(group=main, prefix=""):
    found = {}
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            found |= options_by_command(command, f"{name} ")
        else:
            found[prefix + name] = {word for option in command.params for word in option.opts if word.startswith("--")}
    return found


def options_in(usage):
    return set(re.findall(r"--[a-z][a-z-]*", usage))


def test_the_command_reference_has_every_command_and_option_and_no_other():
    documented = {}
    for usages, _ in rows("commands", "Commands"):
        for usage in code_in(usages):
            name = re.match(r"[a-z]+( [a-z]+(?= |$))?", usage)[0]
            documented.setdefault(name, set()).update(options_in(usage))
    assert documented == {name: options - {"--config"} for name, options in options_by_command().items()}


def test_commands_named_in_passing_exist():
    known = options_by_command() | {"--version": {"--version"}, "--help": {"--help"}}
    spans = [span.content for tokens in PAGES.values() for span in inline(tokens, "code_inline")]
    mentions = [span.removeprefix("toolsift ") for span in spans if span.startswith("toolsift ")]

    def exists(mention):
        return any(f"{mention} ".startswith(f"{name} ") and options_in(mention) <= known[name] for name in known)

    assert mentions and [mention for mention in mentions if not exists(mention)] == []


def defaults_of(model, prefix=""):
    """By key. A section that has no table of its own is spelt out, as in log.days."""
    found = {}
    for name, field in model.model_fields.items():
        key, default = prefix + settings.spellings_of(model, name)[0], field.get_default(call_default_factory=True)
        if type(default) in KEY_TABLES:
            found[key] = None
        elif isinstance(default, settings.Section):
            found |= defaults_of(type(default), f"{key}.")
        else:
            found[key] = (list(default) if isinstance(default, tuple) else default) or None
    return found


def stated_default(written):
    """A blank, or words such as "detected", stand for an empty default. So do false and 0."""
    try:
        return json.loads(written.strip("`")) or None
    except ValueError:
        return written.strip("`") if written.startswith("`") else None


@pytest.mark.parametrize("model", KEY_TABLES)
def test_the_config_reference_has_every_key_with_its_default_and_no_other(model):
    documented = {}
    for keys, *default, _ in rows(*KEY_TABLES[model]):
        documented |= zip(code_in(keys), cycle(map(stated_default, "".join(default).split(", "))))
    assert documented == defaults_of(model) | ({"mcpServers": None} if model is settings.Settings else {})


def test_other_clients_spellings_are_all_listed():
    table = " ".join(theirs for theirs, _ in rows("config", "Other clients' spellings"))
    theirs = {key for m in KEY_TABLES for name in m.model_fields for key in settings.spellings_of(m, name)[1:]}
    assert theirs and theirs <= set(code_in(table))


def test_the_table_of_meta_tools_has_their_arguments():
    documented, arguments = {}, []
    for name, cell, _ in rows("tools", "What the model sees"):
        arguments = code_in(re.sub(r"\(.*?\)", "", cell)) or arguments  # "the same"
        documented[name.strip("`")] = arguments
    schemas = {name: definition["inputSchema"] for name, definition in META_TOOLS.items()}
    assert documented == {
        name: [key if key in schema.get("required", ()) else f"{key}?" for key in schema["properties"]]
        for name, schema in schemas.items()
    }


def test_the_table_of_clients_has_each_one():
    assert [name.strip("`") for name, *_ in rows("clients", "Where the files are")] == list(CLIENTS)


@pytest.mark.parametrize("kind", [Toolbox, ToolIndex])
def test_the_library_reference_has_every_method_and_parameter(kind):
    calls = [re.fullmatch(r"`(?:await )?(\w+)\((.*)\)`", call).groups() for call, _ in rows("library", kind.__name__)]
    documented = {name: re.findall(r"(?:^|, )(\w+)", parameters) for name, parameters in calls if name != "len"}
    public = {name: member for name, member in vars(kind).items() if not name.startswith("_")}
    assert documented == {
        name: list(inspect.signature(method).parameters)[1:]
        for name, method in (public | {kind.__name__: kind.__init__}).items()
    }


def test_the_limits_page_states_each_limit():
    assert set(" ".join(LIMIT_ROWS.values()).split()) == set(filter(str.isupper, vars(limits)))
    cells = {what: limit for what, limit, _ in rows("limits", "Limits")}
    for what, names in LIMIT_ROWS.items():
        numbers = re.findall(r"(\d[\d,]*)( MiB| minutes|)", cells[what])
        stated = iter(int(number.replace(",", "")) * UNITS[unit] for number, unit in numbers)
        assert all(getattr(limits, name) in stated for name in names.split()), what


def strings_in(file):
    """With … for what an f-string fills in. Docstrings are left out."""
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value


def test_troubleshooting_headings_are_real_messages():
    messages = "\n".join(string for file in SOURCE.rglob("*.py") for string in strings_in(file))
    quoted = headings(page("troubleshooting"), "h3")
    assert quoted and [heading for heading in quoted if heading not in messages] == []


def test_the_demo_says_truly_what_a_real_server_costs():
    tools = json.loads(shared("servers/github.json").read_bytes())["tools"]
    tokens = sum(token_count.exact(map(token_count.definition_text, tools)))
    said = " ".join(strings_in(SOURCE / "demo" / "tour.py"))
    assert f"GitHub's {len(tools)} tools take about {round(tokens, -3):,} tokens" in said


def test_the_architecture_page_names_every_package_and_only_real_files():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("## Working on it")[0]
    named = set(re.findall(r"\b(?:\w+/)*\w+\.py|\b\w+/(?!\w)", text))
    assert {f"{file.parent.name}/" for file in SOURCE.glob("*/__init__.py")} <= named
    assert [name for name in named if not (SOURCE / name).exists()] == []


def links_of(path):
    """Each link within the repository, as a file and an anchor."""
    for link in inline(PAGES[path], "link_open", "image"):
        file, _, anchor = (link.attrs.get("href") or link.attrs["src"]).partition("#")
        if "://" not in file:
            yield (path.parent / file if file else path).resolve(), anchor


def test_links_and_anchors_resolve():
    anchors = {
        path.resolve(): {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings(tokens)}
        for path, tokens in PAGES.items()
    }
    broken = [
        f"{path.name}: {file.name}#{anchor}"
        for path in PAGES
        for file, anchor in links_of(path)
        if not file.exists() or (anchor and anchor not in anchors[file])
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(path.name for path in ROOT.glob("docs/*.md"))
