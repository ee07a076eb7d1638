"""An operation and its arguments as an HTTP request. No argument can change the request's shape, only fill it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import httpx2

from toolsift.catalog.tool import Json
from toolsift.errors import RequestError
from toolsift.openapi import bodies
from toolsift.openapi.api import FORM, Api, Operation, Parameter, essence, is_json
from toolsift.openapi.bodies import Content, Fields
from toolsift.openapi.styles import as_pairs, as_string, text_of
from toolsift.openapi.urls import PLACEHOLDER
from toolsift.text import compact_json, quoted, some
from toolsift.version import __version__

USER_AGENT = f"toolsift/{__version__}"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_escaped = partial(quote, safe="")
_escaped_cookie = partial(quote, safe="!#$&'()*+/:<>?@[]^`{|}")


def build(
    operation: Operation,
    arguments: Json,
    base_url: str,
    headers: Mapping[str, str] | None = None,
    credentials: Sequence[tuple[Parameter, str]] = (),
) -> httpx2.Request:
    """`headers` are the user's."""
    given = _by_place(operation, arguments)
    base = urlsplit(base_url)
    fixed_query = operation.path.partition("#")[0].partition("?")[2]
    path = base.path.rstrip("/") + _path(_template(operation), given["path"])
    keys = bodies.form_encoded([pair for pair in credentials if pair[0].place == "query"])
    own = [
        _fill(fixed_query, given["path"]),
        bodies.form_encoded(given["query"]),
        *map(_whole_query, given["querystring"]),
    ]
    query = "&".join(filter(None, [*_without_names("&".join(own), f"{base.query}&{keys}"), base.query, keys]))

    content = _content(operation, arguments, given["body"])
    sent = _headers(operation, given, content, headers or {}, credentials)
    try:
        url = base._replace(path=path, query=query, fragment="").geturl()
        return httpx2.Request(operation.method, url, headers=sent, content=content.data if content else None)
    except httpx2.InvalidURL as error:
        problem = "These arguments make no valid URL"
        raise RequestError(f"{problem}: {error}. Shorten them.", summary=f"{problem}.") from None


def refuse_other_routes(api: Api, operation: Operation, arguments: Json) -> None:
    """A path argument must not lead to another operation, which the user may have excluded or put under `confirm`.

    Many servers and proxies decode %2F before routing, and ignore case and spare slashes.
    """
    if "{" not in (template := _template(operation)):
        return
    path = _path(template, _by_place(operation, arguments)["path"])
    segments, own = _segments(path), _shape(operation)
    if not {".", ".."}.isdisjoint(segments):
        raise RequestError('A path argument cannot have "." or ".." between slashes: that would name another path.')
    for name, other in api.operations.items():
        if other.method != operation.method or len(wanted := _shape(other)) != len(segments) or wanted == own:
            continue
        if "%2F" in path:
            fits = ("{" in part or part == segment for part, segment in zip(wanted, segments, strict=True))
        else:  # Of two routes that fit, the more literal one wins, as /notes/all does over /notes/{id}.
            fits = (part in ours for part, *ours in zip(wanted, own, segments, strict=False))
        if all(fits):
            raise RequestError(f"With these arguments, the path names another operation. Call {name} for that.")


def _shape(operation: Operation) -> list[str]:
    """The segments of its path, with every placeholder spelt alike."""
    return _segments(PLACEHOLDER.sub("{}", _template(operation)))


def _segments(path: str) -> list[str]:
    return [segment for segment in unquote(path).casefold().split("/") if segment]


def _template(operation: Operation) -> str:
    return operation.path.partition("#")[0].partition("?")[0]


def _by_place(operation: Operation, arguments: Json) -> dict[str, Fields]:
    given: dict[str, Fields] = defaultdict(list)
    body = operation.body
    whole = (body.argument, body.media_type_argument) if body and body.argument else ()
    unknown = [name for name in arguments if name not in operation.parameters and name not in whole]
    if unknown and (body is None or whole):
        raise RequestError(f"This operation has no argument {some(list(map(quoted, unknown)))}. Leave it out.")
    for name, value in arguments.items():
        if name not in whole:
            parameter = operation.parameters.get(name) or Parameter(name, "body")
            _refuse_overriding_keys(operation, parameter, value)
            given[parameter.place].append((parameter, value))
    return given


def _refuse_overriding_keys(operation: Operation, parameter: Parameter, value: Any) -> None:
    """An exploded object's keys become names, and one could override an argument that the user has fixed."""
    if isinstance(value, dict) and parameter.explode and parameter.style in ("form", "cookie"):
        for name, other in operation.parameters.items():
            if other is not parameter and other.place == parameter.place and other.name in value:
                raise RequestError(
                    f"{quoted(name)} is an argument of its own. Take it out of {quoted(parameter.name)}."
                )


def _content(operation: Operation, arguments: Json, fields: Fields) -> Content | None:
    if (body := operation.body) is None:
        return None
    if body.argument:
        return bodies.of_whole(body, arguments) if body.argument in arguments else None
    return bodies.of_fields(body.media_type, fields) if fields or body.required else None


def _path(template: str, fields: Fields) -> str:
    segments = []
    for segment in template.removeprefix("/").split("/"):
        segments.append(_fill(segment, fields))
        # Escaping does not help these: servers and proxies read %2E%2E as a step up, too.
        if segments[-1] in ("", ".", "..") and (names := PLACEHOLDER.findall(segment)):
            raise RequestError(f"{quoted(names[0])} cannot be {quoted(segments[-1])}: that would name another path.")
    return "/" + "/".join(segments)


def _fill(template: str, fields: Fields) -> str:
    def filled(placeholder: re.Match[str]) -> str:
        for parameter, value in fields:
            if parameter.name == placeholder[1] and value is not None:
                return as_string(parameter, value, _escaped)
        raise RequestError(f"The argument {quoted(placeholder[1])} is missing.")

    return PLACEHOLDER.sub(filled, template)


def _whole_query(field: tuple[Parameter, Any]) -> str:
    parameter, value = field
    if essence(parameter.media_type) == FORM and isinstance(value, dict):
        return bodies.form_encoded([(Parameter(name, "query"), item) for name, item in value.items()])
    return _escaped(compact_json(value) if is_json(parameter.media_type) else text_of(value))


def _without_names(query: str, configured: str) -> list[str]:
    """The keys of an exploded object are the model's to choose, and must not stand in for a credential."""
    taken = {pair.partition("=")[0] for pair in configured.split("&")}
    return [pair for pair in query.split("&") if pair.partition("=")[0] not in taken]


def _headers(
    operation: Operation,
    given: dict[str, Fields],
    content: Content | None,
    configured: Mapping[str, str],
    credentials: Sequence[tuple[Parameter, str]],
) -> list[tuple[bytes, bytes]]:
    """Each source wins over those before it."""
    pairs = [("User-Agent", USER_AGENT), ("Accept", operation.accept), ("Accept-Encoding", "gzip")]
    pairs += [(p.name, _header(p, value)) for p, value in given["header"] if value is not None]
    pairs += [(p.name, value) for p, value in credentials if p.place == "header"]
    pairs += configured.items()
    pairs += [("Content-Type", content.media_type)] if content else []
    cookies = [value for name, value in configured.items() if name.lower() == "cookie"]
    cookies += [f"{p.name}={value}" for p, value in credentials if p.place == "cookie"]
    cookies += ["=".join(pair) for p, v in given["cookie"] if v is not None for pair in as_pairs(p, v, _escaped_cookie)]
    pairs += [("Cookie", "; ".join(cookies))] if cookies else []
    return list({name.lower(): (name.encode(), value.encode()) for name, value in pairs}.values())


def _header(parameter: Parameter, value: Any) -> str:
    text = as_string(parameter, value, str)
    if _CONTROL.search(text):
        raise RequestError(f"{quoted(parameter.name)} is sent as a header. Keep it to one line of printable text.")
    return text.strip()
