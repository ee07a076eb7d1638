"""All that a program can rely on, a fact to a line. A later version may add facts, but not lose one or require more."""

import inspect
import json
import re

import anyio
import click
import httpx2
from support.helpers import post

REQUIRES = " requires "
_ROUTES = "/health /ready /metrics /ui /ui/tools /ui/tool?server=shop&name=refund /ui/review /ui/activity"
_FORMS = "/ui/switch /ui/approve"  # a GET gets 405 from these, and 404 from a route that is gone
_JSON_COMMANDS = (
    "audit",
    "call shop.refund order=1",
    "describe shop.refund",
    "doctor",
    "list",
    "log",
    "pending",
    "search refund",
    "secret list",
    "token list",
)


def facts(home, handed_out):
    """Of the toolsift that this process imports and that `home`, a saved one, runs."""
    from toolsift.cli import main

    return {
        *_commands(main, "command toolsift"),
        *_library(),
        *_schema(schema := json.loads(home.run("schema").stdout), "config $", schema),
        *(fact for command in _JSON_COMMANDS for fact in _fields(_output(home, command), f"json {command} $")),
        *anyio.run(_meta_tools, home),
        *_routes(home, handed_out["tokens"]["laptop"]),
    }


def _commands(command, name):
    yield name
    context = click.Context(command)
    for place, argument in enumerate((p for p in command.params if isinstance(p, click.Argument)), 1):
        yield from _parameter(argument, name, f"argument {place}")
    for option in (p for p in command.params if isinstance(p, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield from _parameter(option, name, flag)
            yield f"{name} {flag} takes {'no' if option.is_flag else 'a'} value"
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from _commands(command.get_command(context, word), f"{name} {word}")


def _parameter(parameter, command, name):
    yield from (f"{command} {name} may be {choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(parameter, click.Argument):
        yield f"{command} {name}"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{command} {name} may be repeated"
    if parameter.required:
        yield f"{command}{REQUIRES}{name}"


def _library():
    import toolsift

    for name in toolsift.__all__:
        yield f"library {name}"
        if not inspect.isclass(value := getattr(toolsift, name)):
            continue
        if issubclass(value, Exception):
            yield from (f"library {name} is a {base.__name__}" for base in value.__mro__[1:-1])
            continue
        yield from _signature(value, f"library {name}")
        for member in {*vars(value), *inspect.get_annotations(value)}:
            if not member.startswith("_") or member == "__len__":
                yield f"library {name}.{member}"
                if inspect.isfunction(method := getattr(value, member, None)):
                    yield f"library {name}.{member} is {'async' if inspect.iscoroutinefunction(method) else 'sync'}"
                    yield from _signature(method, f"library {name}.{member}")


def _signature(function, name):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, parameter in enumerate(parameters, 1):
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name} takes {parameter.name} by name"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} in place {place}"
        if parameter.default is parameter.empty:
            yield f"{name}{REQUIRES}{parameter.name}"


def _schema(schema, path, root):
    if not isinstance(schema, dict):
        return
    yield path
    if reference := schema.get("$ref"):
        yield from _schema(root["$defs"][reference.rpartition("/")[2]], path, root)
    for branch in (*schema.get("anyOf", ()), *schema.get("allOf", ()), *schema.get("oneOf", ())):
        yield from _schema(branch, path, root)
    kinds = schema.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield from (f"{path} may be of type {each}" for each in ([kind, "integer"] if kind == "number" else [kind]))
    yield from (f"{path} may be {json.dumps(value)}" for value in schema.get("enum", ()))
    for key, inner in schema.get("properties", {}).items():
        if f"{path}.{key}" in ("config $.servers", "config $.mcpServers.workflows"):  # a server's keys over again
            inner = {}
        yield from _schema(inner, f"{path}.{key}", root)
    yield from _schema(schema.get("additionalProperties"), f"{path}.*", root)
    yield from _schema(schema.get("items"), f"{path}[]", root)


def _output(home, command):
    return home.json(*command.split(), code=1 if command == "doctor" else 0)  # a held tool is a problem


def _fields(value, path):
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(None if key.endswith("Schema") else inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, f"{path}[]")


async def _meta_tools(home):
    found = []
    for mode in ("search", "code", "direct"):
        async with home.client("--mode", mode) as client:
            for tool in (await client.list_tools()).tools:
                found += [f"mode {mode} lists {tool.name}", *_schema(tool.input_schema, f"tool {tool.name}", {})]
                found += [f"tool {tool.name}{REQUIRES}{name}" for name in tool.input_schema.get("required", ())]
    return found


def _routes(home, token):
    with home.serving_http() as url, httpx2.Client(base_url=url.removesuffix("/mcp"), timeout=60) as http:
        for path in ("/mcp", "/mcp/reading"):
            yield f"route POST {path} answers {post(path, token=token, http=http).status_code}"
        http.get(re.findall(r"http://\S+/ui\?secret=[\w-]+", home.log)[-1])
        for path in f"{_ROUTES} {_FORMS}".split():
            yield f"route GET {path} answers {http.get(path, headers={'authorization': f'Bearer {token}'}).status_code}"
