"""Route a client's tool call: to a meta-tool, or else to the hidden tool that it names."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cache, partial

from toolsift import limits
from toolsift.catalog.apps import shows_apps
from toolsift.catalog.arguments import from_envelope, repair
from toolsift.catalog.results import apart_from_notes, error_result, needs_input, text_result, with_note
from toolsift.catalog.signature import signature
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError, StoreError, ToolsiftError
from toolsift.fairness import in_thread
from toolsift.gateway.calls import call, within_limit
from toolsift.gateway.client import Request
from toolsift.gateway.log import Record
from toolsift.gateway.resources import read_as_result
from toolsift.metatools.describe import describe, within_budget
from toolsift.metatools.filters import Search
from toolsift.metatools.search import search
from toolsift.results.reading import Part
from toolsift.sandbox.host import Script
from toolsift.scripting.run import execute
from toolsift.text import compact_json, quoted
from toolsift.view.meta_tools import META_TOOLS
from toolsift.view.servers import ServerView
from toolsift.view.view import View

_NAME_ALIASES = ("tool_name", "toolName", "tool_id", "toolId", "tool", "id")
_ALIASES: dict[str, dict[str, tuple[str, ...]]] = {
    "search_tools": {"query": ("q",)},
    "describe_tools": {"names": ("name", "ids", "tools", "tool_names", *_NAME_ALIASES)},
    "read_result": {"id": ("result_id", "uri"), "grep": ("pattern",)},
    "execute_code": {"code": ("script",)},
}
"""What models write in place of a parameter. The first one that is present stands in, if the parameter is absent."""
_QUICK_CHARS = 50_000


async def dispatch(request: Request, name: str, arguments: Json) -> Json:
    if handler := _HANDLERS.get(name):
        for own, aliases in _ALIASES.get(name, {}).items():
            arguments = _with_alias(arguments, own, aliases)
        return await handler(request, arguments)
    view = request.view
    if name in view.tool_list.for_apps and shows_apps(request.capabilities):
        return await call(request, name, arguments, by_app=True)
    listed = view.tool_list.direct.get(name)
    return await call(request, view.names.unambiguous(listed) if listed else name, arguments)


def _with_alias(arguments: Json, own: str, aliases: Iterable[str]) -> Json:
    alias = None if own in arguments else next(filter(arguments.__contains__, aliases), None)
    return {own if key == alias else key: value for key, value in arguments.items()} if alias else arguments


def _instructions_note(view: View, tools: Iterable[Tool], shown: Iterable[str] = ()) -> str:
    """Connected directly, a model would have read its servers' instructions before its first call."""
    names = {tool.server for tool in tools} - set(shown)
    told = [name for name, server in view.servers.items() if name in names and server.instructions.strip()]
    return f"Server instructions: describe_tools(names={compact_json(told)})" if told else ""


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
    return text_result(f"{answer.text}\n{_instructions_note(request.view, answer.tools[:1])}".rstrip())


async def _describe(request: Request, arguments: Json) -> Json:
    names = arguments.get("names")
    if isinstance(names, str) and not names.lstrip().startswith("["):
        arguments = {"names": re.split(r"\s*,\s*", names, maxsplit=100)}
    found = await describe(request.client, _checked("describe_tools", arguments)["names"])
    all_failed = all(isinstance(item, ToolsiftError) for item in found)
    servers, tools = [i for i in found if isinstance(i, ServerView)], [i for i in found if isinstance(i, Tool)]
    notes = request.view.held_note(servers), _instructions_note(request.view, tools, (s.name for s in servers))
    text = "\n".join(filter(None, [await within_budget(request, found), *notes]))
    return (error_result if all_failed else text_result)(text)


async def _call(request: Request, envelope: Json, *, read_only: bool) -> Json:
    if envelope.keys() == {"arguments"} and (inner := await _arguments_in(envelope)).keys() == {"name", "arguments"}:
        envelope = inner  # The whole request was put inside "arguments".
    envelope = _with_alias(envelope, "name", _NAME_ALIASES)
    name = envelope.get("name")
    if not isinstance(name, str) or not name.strip():
        raise RequestError('"name" should be a tool\'s id from search_tools, as in {"name": "a.b", "arguments": {}}.')
    if isinstance(server := envelope.get("server"), str) and server in request.view.servers:
        name, envelope = await _on_server(request, name, server, envelope)
    with request.gateway.recorder.recording(request.author, Record("call", name, arguments=envelope)) as record:
        arguments = await _arguments_in(envelope)
        record.outcome = ""  # Only a refusal is logged here. The call logs itself.
    if name in META_TOOLS and not request.view.names.matches(name):
        raise RequestError(f"{quoted(name)} is a tool of its own. Call it directly.")
    result = await call(request, name, arguments, read_only=read_only)
    if not arguments and result.get("isError") and apart_from_notes(result)[1]:
        return with_note(result, request.client.wording["arguments_json"].strip())
    return result


async def _arguments_in(envelope: Json) -> Json:
    is_large = any(isinstance(value, str) and len(value) > _QUICK_CHARS for value in envelope.values())
    return await in_thread(from_envelope, envelope) if is_large else from_envelope(envelope)


async def _read_result(request: Request, arguments: Json) -> Json:
    given = _checked("read_result", arguments)
    numbers = {key: int(given[key]) for key in ("offset", "limit", "context") if key in given}
    part = Part(given.get("path", "").strip(), given.get("grep", ""), **numbers, wording=request.client.wording)
    wanted, results = str(given["id"]).strip(), request.gateway.results
    if ":" in wanted:  # Every URI has a colon, and no stored result's id does.
        if needs_input(resource := await read_as_result(request, wanted)):
            return resource
        if not (part.path or part.grep or part.offset or part.limit):
            return await within_limit(request, resource)
        if not (wanted := await results.keep(resource, request.client.results_owner) or ""):
            raise StoreError('The resource could not be stored, so no part of it can be selected. Give only "id".')
    return await results.read(wanted, request.client.may_read, request.budget, part)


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
    """Stricter than the listed schema: `text` for `query` should be an error, not a request to browse."""
    return Checker({**META_TOOLS[meta_tool]["inputSchema"], "additionalProperties": False})


_HANDLERS: dict[str, Callable[[Request, Json], Awaitable[Json]]] = {
    "search_tools": _search,
    "describe_tools": _describe,
    "call_readonly_tool": partial(_call, read_only=True),
    "call_tool": partial(_call, read_only=False),
    "read_result": _read_result,
    "execute_code": _execute_code,
}
