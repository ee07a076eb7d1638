"""Write a request's body. A file's content comes from the arguments alone: nothing here can open one."""

import base64
import mimetypes
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2

from toolsift.catalog.tool import Json
from toolsift.errors import RequestError
from toolsift.openapi.api import BINARY, FORM, JSON, JSON_PATCH, MULTIPART, Body, Parameter, essence, is_json
from toolsift.openapi.styles import as_pairs, text_of
from toolsift.text import compact_json, quoted

Fields = list[tuple[Parameter, Any]]
_Part = tuple[str, tuple[str | None, bytes, str | None]]


@dataclass(frozen=True)
class Content:
    media_type: str
    data: bytes


def of_fields(media_type: str, fields: Fields) -> Content:
    if essence(media_type) == FORM:
        return Content(media_type, form_encoded(fields).encode())
    if essence(media_type) == MULTIPART:
        return _multipart([part for field, value in fields if value is not None for part in _parts(field, value)])
    return Content(media_type, compact_json({field.name: value for field, value in fields}).encode())


def of_whole(body: Body, arguments: Json) -> Content:
    value = arguments[body.argument]
    default = JSON_PATCH if body.takes_json_patch and isinstance(value, list) else body.media_type
    media_type = _media_type(arguments.get(body.media_type_argument) if body.media_type_argument else None, default)
    if body.is_file:
        return _file(body.argument, value, media_type)
    if essence(media_type) in (FORM, MULTIPART) and isinstance(value, dict):
        return of_fields(media_type, [(Parameter(name, "body"), item) for name, item in value.items()])
    return Content(media_type, (compact_json(value) if is_json(media_type) else text_of(value)).encode())


def form_encoded(fields: Fields) -> str:
    """For a form's body, and for a URL's query."""
    pairs = []
    for field, value in fields:
        # Even where reserved characters are allowed, those that would end the value are not.
        safe = ":/?@!$'()*,[]" if field.allow_reserved else ""
        pairs += [] if value is None else as_pairs(field, value, partial(quote, safe=safe))
    return "&".join(map("=".join, pairs))


def _parts(field: Parameter, value: Any) -> list[_Part]:
    declared = field.media_type if not {"*", ","} & {*field.media_type} else ""
    items = value if isinstance(value, list) else [value]
    if field.is_file:
        parts: list[_Part] = []
        for item in items:
            filename = text_of(item.get("filename") or field.name) if isinstance(item, dict) else field.name
            guessed = mimetypes.types_map.get("." + filename.rpartition(".")[2].lower(), BINARY)
            file = _file(field.name, item, _media_type(declared, guessed))
            parts.append((field.name, (filename, file.data, file.media_type)))
        return parts
    is_structured = not field.style and any(isinstance(item, dict | list) for item in items)
    media_type = _media_type(declared, JSON if is_structured else "") or None
    return [(name, (None, text.encode(), media_type)) for name, text in as_pairs(field, value, str)]


def _multipart(parts: list[_Part]) -> Content:
    if not parts:  # httpx would send no body at all.
        return Content(f"{MULTIPART}; boundary=empty", b"--empty--\r\n")
    encoded = httpx2.Request("POST", "/", files=parts)
    return Content(encoded.headers["Content-Type"], encoded.read())


def _file(name: str, value: Any, media_type: str) -> Content:
    if isinstance(value, str):
        return Content(media_type, value.encode())
    given = [key for key in ("text", "base64") if isinstance(value, dict) and isinstance(value.get(key), str)]
    if len(given) != 1:
        raise RequestError(
            f'Give the content of {quoted(name)} as either "text" or "base64", like '
            '{"filename": "a.txt", "text": "..."}. Files on this machine cannot be sent.'
        )
    try:
        data = (
            value["text"].encode()
            if "text" in given
            else base64.b64decode("".join(value["base64"].split()), validate=True)
        )
    except ValueError:
        raise RequestError(f'The "base64" of {quoted(name)} is not valid base64. For plain text, use "text".') from None
    return Content(_media_type(value.get("mimeType"), media_type), data)


def _media_type(given: object, default: str) -> str:
    if not given:
        return default
    if not (isinstance(given, str) and given.isascii() and given.isprintable() and "/" in given):
        problem = 'is not a media type. Write it like "image/png".'
        raise RequestError(f"{quoted(given)} {problem}", summary=f"An argument {problem}")
    return given.strip()
