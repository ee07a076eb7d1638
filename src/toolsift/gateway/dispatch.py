"""Route a client's tool call: to a meta-tool, or else to the hidden tool that it names."""

import re
from collections.abc import Awaitable, Callable
from functools import cache, partial

from toolsift import limits
from toolsift.catalog.arguments import from_envelope, repair
from toolsift.catalog.results import error_result, text_result
from toolsift.catalog.signature import signature
from toolsift.catalog.tool import Json, as_object
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError, ToolsiftError
from toolsift.gateway.calls import call, execute
from toolsift.gateway.describing import as_text, describe
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.meta_tools import META_TOOLS
from toolsift.gateway.scope import Search
from toolsift.gateway.searching import search
from toolsift.gateway.tool_list import tool_list
from toolsift.gateway.view import ServerView
from toolsift.sandbox.host import Script
from toolsift.text import quoted
from toolsift.upstream.caller import Caller


async def dispatch(gateway: Gateway, caller: Caller, name: str, arguments: Json) -> Json:
    if handler := _HANDLERS.get(name):
        return await handler(gateway, caller, arguments)
    view = gateway.view(caller.profile)
    listed = tool_list(view).direct.get(name)
    return await call(gateway, caller, view.names.unambiguous(listed) if listed else name, arguments)


async def _search(gateway: Gateway, caller: Caller, arguments: Json) -> Json:
    given = _checked("search_tools", arguments)
    if given.get("limit", 0) < 0 or given.get("offset", 0) < 0:
        raise RequestError('"limit" and "offset" cannot be negative.')
    texts = {key: given.get(key, "").strip() for key in ("query", "server", "category", "tag")}
    answer = await search(
        gateway, caller, Search(**texts, limit=int(given.get("limit", 0)), offset=int(given.get("offset", 0)))
    )
    gateway.refresh_stale_soon(caller.profile)
    return text_result(answer.text)


async def _describe(gateway: Gateway, caller: Caller, arguments: Json) -> Json:
    names = arguments.get("names", arguments.get("name"))
    if isinstance(names, str) and not names.lstrip().startswith("["):
        arguments = {"names": re.split(r"\s*,\s*", names, maxsplit=100)}
    found = await describe(gateway, caller, _checked("describe_tools", arguments)["names"])
    all_failed = all(isinstance(item, ToolsiftError) for item in found)
    held = gateway.view(caller.profile).held_note(item for item in found if isinstance(item, ServerView))
    return (error_result if all_failed else text_result)(f"{as_text(found)}\n{held}".rstrip())


async def _call(gateway: Gateway, caller: Caller, envelope: Json, *, read_only: bool) -> Json:
    if envelope.keys() == {"arguments"} and (inner := from_envelope(envelope)).keys() == {"name", "arguments"}:
        envelope = inner  # the whole request was put inside "arguments"
    name = envelope.get("name")
    if not isinstance(name, str) or not name.strip():
        raise RequestError('"name" should be a tool\'s id from search_tools, as in {"name": "a.b", "arguments": {}}.')
    if isinstance(server := envelope.get("server"), str) and server in gateway.view(caller.profile).servers:
        name, envelope = await _on_server(gateway, caller, name, server, envelope)
    arguments = from_envelope(envelope)
    if name in META_TOOLS and not gateway.view(caller.profile).names.matches(name):
        raise RequestError(f"{quoted(name)} is a tool of its own. Call it directly.")
    return await call(gateway, caller, name, arguments, read_only=read_only)


async def _read_result(gateway: Gateway, caller: Caller, arguments: Json) -> Json:
    given = _checked("read_result", arguments)
    if (offset := int(given.get("offset", 0))) < 0:
        raise RequestError('"offset" cannot be negative.')
    owner, budget = gateway.owner_of(caller), gateway.config.settings.results.max_tokens
    return await gateway.shelf.read(
        given["id"].strip(), owner, budget, given.get("path", "").strip(), given.get("grep", ""), offset
    )


async def _execute_code(gateway: Gateway, caller: Caller, arguments: Json) -> Json:
    given = _checked("execute_code", arguments)
    fenced = re.fullmatch(r"\s*```(\w*)[ \t]*\r?\n(.*)```\s*", given["code"], re.DOTALL)
    language = given.get("language") or ("lua" if fenced and fenced[1] == "lua" else "python")
    script = Script(fenced[2] if fenced else given["code"], given.get("timeout") or limits.SCRIPT_SECONDS)
    return await execute(gateway, caller, language, script)


async def _on_server(gateway: Gateway, caller: Caller, name: str, server: str, envelope: Json) -> tuple[str, Json]:
    """A server's name beside `name` says where the tool is, unless the tool has a parameter called `server`."""
    await gateway.wait_for_catalogs([server])
    found = gateway.view(caller.profile).names.matches(name)
    if len(found) == 1 and "server" in as_object(found[0].input_schema.get("properties")):
        return name, envelope
    own_name = next((tool.name for tool in found if tool.server == server), name)
    return f"{server}.{own_name}", {key: value for key, value in envelope.items() if key != "server"}


def _checked(meta_tool: str, arguments: Json) -> Json:
    checker = _checker(meta_tool)
    repaired = repair(arguments, checker, meta_tool.__eq__)
    if repaired.problems:
        usage = meta_tool + signature(checker.schema, 200)
        raise RequestError(f"Invalid arguments: {'; '.join(repaired.problems)}.\n{usage}")
    return repaired.arguments


@cache
def _checker(meta_tool: str) -> Checker:
    """Stricter than the listed schema: `q` for `query` should be an error, not a request to browse."""
    return Checker({**META_TOOLS[meta_tool]["inputSchema"], "additionalProperties": False})


_HANDLERS: dict[str, Callable[[Gateway, Caller, Json], Awaitable[Json]]] = {
    "search_tools": _search,
    "describe_tools": _describe,
    "call_readonly_tool": partial(_call, read_only=True),
    "call_tool": partial(_call, read_only=False),
    "read_result": _read_result,
    "execute_code": _execute_code,
}
