"""From a spec to a tool for each operation. A flawed operation costs only itself."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from toolsift import limits
from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.openapi import outputs, swagger
from toolsift.openapi.api import Api, Operation, SpecError, is_true
from toolsift.openapi.credentials import schemes_of
from toolsift.openapi.inputs import Inputs
from toolsift.openapi.naming import names_for
from toolsift.openapi.prose import plain
from toolsift.openapi.references import Spec
from toolsift.openapi.schemas import Schemas
from toolsift.openapi.styles import TOKEN
from toolsift.openapi.urls import declared_server
from toolsift.text import first_sentence, one_line

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_MOST_WARNINGS = 10
_SAYS_NOTHING = re.compile(r"|api|rest|v?[\d.]+|v\d\w*|.*[{?#].*")


@dataclass(frozen=True)
class Converted:
    """A spec as a server: what it lists, and the `Api` to call it by."""

    api: Api
    tools: list[Json] = field(default_factory=list)
    instructions: str = ""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Route:
    method: str
    path: str
    item: Json
    operation: object

    def __str__(self) -> str:
        return one_line(f"{self.method} {self.path}", 300)


def convert(spec: Spec, header_names: Collection[str] = ()) -> Converted:
    """`header_names` are the headers that the user's config sends, which are then no tool's arguments."""
    return _Converter(spec, header_names).converted()


class _Converter:
    """Converts one spec, gathering its warnings and counting its subschemas against the limits."""

    def __init__(self, spec: Spec, header_names: Collection[str]) -> None:
        self._spec = spec
        self._schemas = Schemas(spec)
        self._outlines = outputs.Outlines(spec)
        self._api = Api(
            swagger.server(spec.root) if spec.is_swagger else declared_server(spec.root), {}, schemes_of(spec)
        )
        self._configured = {("header", name.lower()) for name in header_names}
        self._warnings: list[str] = []
        self._subschemas = 0

    def converted(self) -> Converted:
        routes = list(self._routes())
        if len(routes) > limits.TOOLS_PER_SERVER:
            raise SpecError(f"it has more operations than the limit of {limits.TOOLS_PER_SERVER:,}")
        names = names_for([(as_text(as_object(r.operation).get("operationId")), r.method, r.path) for r in routes])
        tools = []
        for name, route, category in zip(names, routes, _categories(routes), strict=True):
            try:
                tools.append(self._tool(name, route, category))
            except SpecError as error:
                self._warnings.append(f"Left out {route}: {error}.")
            if self._subschemas > limits.SPEC_SCHEMA_PARTS:
                raise SpecError(f"its schemas expand past the limit of {limits.SPEC_SCHEMA_PARTS:,} subschemas")
        if not routes:
            self._warnings.append('The spec has no operations under "paths".')
        if (more := len(self._warnings) - _MOST_WARNINGS) > 0:
            self._warnings[_MOST_WARNINGS:] = [f"The spec has {more:,} more flaws."]
        info = as_object(self._spec.root.get("info"))
        return Converted(self._api, tools, _joined(info.get("title"), info.get("description")), self._warnings)

    def _routes(self) -> Iterator[_Route]:
        for path, declared in as_object(self._spec.root.get("paths")).items():
            if path.startswith("x-"):
                continue
            try:
                item = self._spec.follow(declared)
            except SpecError as error:
                self._warnings.append(f"Left out {one_line(path, 300)}: {error}.")
                continue
            operations = as_object(item.get("additionalOperations")) | {
                m.upper(): item[m] for m in item if m in _METHODS
            }
            yield from (_Route(method, path, item, operation) for method, operation in operations.items())

    def _tool(self, name: str, route: _Route, category: str) -> Json:
        if not isinstance(route.operation, dict) or not TOKEN.fullmatch(route.method) or not route.path.isprintable():
            raise SpecError("it is not an operation")
        declared = self._spec.follow(route.operation)
        security = _security(declared.get("security", self._spec.root.get("security")))
        inputs = self._inputs(route, declared, security)
        schema, flaws = inputs.schema()
        self._subschemas += inputs.usage.subschemas
        if inputs.usage.subschemas > limits.SCHEMA_PARTS:
            raise SpecError(f"its schema is over the limit of {limits.SCHEMA_PARTS:,} subschemas")
        self._warnings += [f"Some arguments of {route} go unchecked: {flaw}." for flaw in flaws[:1]]
        answer = outputs.success_of(declared, self._spec)
        server = declared_server(declared) or declared_server(route.item)
        self._api.operations[name] = operation = Operation(
            route.method, route.path, inputs.parameters, inputs.body, outputs.accept_header(answer), server, security
        )
        tool = {
            "name": name,
            "description": _description(route, declared),
            "inputSchema": schema,
            "outputSchema": self._outlines.of(answer),
            "annotations": _annotations(operation, declared, category),
        }
        return {key: value for key, value in tool.items() if value}

    def _inputs(self, route: _Route, operation: Json, security: list[dict[str, list[str]]] | None) -> Inputs:
        listed = [*as_list(route.item.get("parameters")), *as_list(operation.get("parameters"))]
        followed = list(map(self._spec.follow, listed))
        if not all(as_text(parameter.get("name")) and as_text(parameter.get("in")) for parameter in followed):
            raise SpecError('one of its parameters has no "name" or no "in"')
        declared = list({(parameter["in"], parameter["name"]): parameter for parameter in followed}.values())
        if self._spec.is_swagger:
            declared, body = swagger.inputs(declared, operation, self._spec.root)
        else:
            body = self._spec.follow(operation.get("requestBody"))
        schemes = self._api.schemes
        used = schemes if security is None else {name for option in security for name in option if name in schemes}
        keys = {(schemes[name].kind, schemes[name].name.lower()) for name in used}
        inputs = Inputs(self._spec, self._schemas)
        inputs.add_parameters(declared, route.path.partition("#")[0], self._configured | keys)
        inputs.add_body(body)
        return inputs


def _categories(routes: list[_Route]) -> list[str]:
    """Each one's first tag. In a spec with no tags, the first part of its path that names something."""
    tags = [next(filter(as_text, as_list(as_object(route.operation).get("tags"))), "") for route in routes]
    if any(tags):
        return tags
    parts = [[part for part in route.path.split("/") if not _SAYS_NOTHING.fullmatch(part)] for route in routes]
    return [own[0].replace("_", " ") if own else "" for own in parts]


def _security(declared: object) -> list[dict[str, list[str]]] | None:
    if not isinstance(declared, list):
        return None
    return [{name: list(map(str, as_list(scopes))) for name, scopes in as_object(o).items()} for o in declared]


def _description(route: _Route, operation: Json) -> str:
    about = operation if operation.get("summary") or operation.get("description") else route.item
    text = _joined(about.get("summary"), about.get("description"))
    mark = "Deprecated: " * is_true(operation.get("deprecated"))
    return mark + "\n\n".join(filter(None, [text, str(route)]))


def _joined(summary: object, description: object) -> str:
    """Search results show only a first sentence, which is therefore the summary."""
    short, long = " ".join(plain(summary).split()), plain(description)
    if not short or first_sentence(long, 500).rstrip(".").casefold() == short.rstrip(".").casefold():
        return long
    # One as short as "Get Details" says too little by itself.
    joint = ":" if long and len(short.split()) <= 2 else "."
    return f"{short}{joint * short[-1].isalnum()} {long}".rstrip()


def _annotations(operation: Operation, declared: Json, category: str) -> Json:
    """Annotations are hashed and scanned, so a tool that comes to mean another route is held like any changed one."""
    hints: Json = {"readOnlyHint": operation.reads, "route": f"{operation.method} {operation.path}"}
    if operation.method == "DELETE":
        hints["destructiveHint"] = True
    if category:
        hints["category"] = one_line(category, 60)
    if is_true(declared.get("deprecated")):
        hints["deprecated"] = True
    return hints
