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
from toolsift.gateway.calls import call
from toolsift.gateway.client import Request
from toolsift.metatools.describe import describe, within_budget
from toolsift.metatools.filters import Search
from toolsift.metatools.search import search
from toolsift.results.reading import Part
from toolsift.sandbox.host import Script
from toolsift.scripting.run import execute
from toolsift.text import quoted
from toolsift.view.meta_tools import META_TOOLS
from toolsift.view.servers import ServerView


async def dispatch(request: Request, name: str, arguments: Json) -> Json:
    if handler := _HANDLERS.get(name):
        return await handler(request, arguments)
    view = request.view
    listed = view.tool_list.direct.get(name)
    return await call(request, view.names.unambiguous(listed) if listed else name, arguments)


async def _search(request: Request, arguments: Json) -> Json:
    given = _checked("search_tools", arguments)
    if given.get("limit", 0) < 0 or given.get("offset", 0) < 0:
        raise RequestError('"limit" and "offset" cannot be negative.')
    texts = {key: given.get(key, "").strip() for key in ("query", "server", "category", "tag")}
    answer = await search(
        request, Search(**texts, limit=int(given.get("limit", 0)), offset=int(given.get("offset", 0)))
    )
    for name in request.view.servers:
        request.workspace.server(name).list_if_stale()
    return text_result(answer.text)


async def _describe(request: Request, arguments: Json) -> Json:
    names = arguments.get("names", arguments.get("name"))
    if isinstance(names, str) and not names.lstrip().startswith("["):
        arguments = {"names": re.split(r"\s*,\s*", names, maxsplit=100)}
    found = await describe(request.client, _checked("describe_tools", arguments)["names"])
    all_failed = all(isinstance(item, ToolsiftError) for item in found)
    held = request.view.held_note(item for item in found if isinstance(item, ServerView))
    return (error_result if all_failed else text_result)(f"{await within_budget(request, found)}\n{held}".rstrip())


async def _call(request: Request, envelope: Json, *, read_only: bool) -> Json:
    if envelope.keys() == {"arguments"} and (inner := from_envelope(envelope)).keys() == {"name", "arguments"}:
        envelope = inner  # the whole request was put inside "arguments"
    name = envelope.get("name")
    if not isinstance(name, str) or not name.strip():
        raise RequestError('"name" should be a tool\'s id from search_tools, as in {"name": "a.b", "arguments": {}}.')
    if isinstance(server := envelope.get("server"), str) and server in request.view.servers:
        name, envelope = await _on_server(request, name, server, envelope)
    arguments = from_envelope(envelope)
    if name in META_TOOLS and not request.view.names.matches(name):
        raise RequestError(f"{quoted(name)} is a tool of its own. Call it directly.")
    return await call(request, name, arguments, read_only=read_only)


async def _read_result(request: Request, arguments: Json) -> Json:
    given = _checked("read_result", arguments)
    numbers = {key: int(given[key]) for key in ("offset", "limit", "context") if key in given}
    part = Part(given.get("path", "").strip(), given.get("grep", ""), **numbers, wording=request.client.wording)
    return await request.gateway.results.read(given["id"].strip(), request.client.may_read, request.budget, part)


async def _execute_code(request: Request, arguments: Json) -> Json:
    given = _checked("execute_code", arguments)
    fenced = re.fullmatch(r"\s*```(\w*)[ \t]*\r?\n(.*)```\s*", given["code"], re.DOTALL)
    language = given.get("language") or ("lua" if fenced and fenced[1] == "lua" else "python")
    script = Script(fenced[2] if fenced else given["code"], given.get("timeout") or limits.SCRIPT_SECONDS)
    return await execute(request, language, script)


async def _on_server(request: Request, name: str, server: str, envelope: Json) -> tuple[str, Json]:
    """A server's name beside `name` says where the tool is, unless the tool has a parameter called `server`."""
    await request.client.wait_for_catalogs([server])
    found = request.view.names.matches(name)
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


_HANDLERS: dict[str, Callable[[Request, Json], Awaitable[Json]]] = {
    "search_tools": _search,
    "describe_tools": _describe,
    "call_readonly_tool": partial(_call, read_only=True),
    "call_tool": partial(_call, read_only=False),
    "read_result": _read_result,
    "execute_code": _execute_code,
}
