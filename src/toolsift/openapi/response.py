"""An HTTP response as a tool's result. It is never checked against the spec: the API has the last word."""

import base64
import json
import re
from collections.abc import Collection
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

import httpx2

from toolsift.catalog.results import text_block, with_note
from toolsift.catalog.tool import Json
from toolsift.masking import MASK
from toolsift.openapi.api import BINARY, Operation, essence, is_text
from toolsift.openapi.urls import absolute
from toolsift.text import clip, compact_json

_SHOWN_HEADERS = ("Retry-After", "Location", "X-Total-Count", "X-Next-Page", "X-Next-Cursor")
_SHOWN_WITHOUT_BODY = ("Content-Type", "Content-Length", "Last-Modified", "ETag", "Allow")
_ADVICE = {401: 'The user should check this server\'s "credentials" or "headers" in toolsift\'s config.'}
_HEADER_CHARS = 1_000


def result_of(operation: Operation, response: httpx2.Response, data: bytes, secrets: Collection[str] = ()) -> Json:
    """`data` is the body. Wherever the API repeats one of `secrets`, it is masked."""
    code = response.status_code
    status = f"HTTP {code} {httpx2.codes.get_reason_phrase(code)}".strip()
    # After a write, these two send a browser on to its outcome.
    failed = not (200 <= code < 300 or code == 304 or (code in (302, 303) and not operation.reads))
    block = _block(response, data) if data else None
    if block and code < 300:
        result: Json = {"content": [block]}
    elif block and "text" in block:
        result = {"content": [text_block(f"{status}\n{block['text']}")]}
    else:
        result = {"content": [text_block(status), *filter(None, [block])]}
    if notes := _notes(operation, response):
        result = with_note(result, "\n".join(notes))
    for part in result["content"]:
        if "text" in part:
            part["text"] = _masked(part["text"], secrets)
    return result | {"isError": True} if failed else result


def failed_status(result: Json) -> int | None:
    """`result_of` begins each error with its status."""
    status = result.get("isError") and re.match(r"HTTP (\d+)", result["content"][0].get("text", ""))
    return int(status[1]) if status else None


def _block(response: httpx2.Response, data: bytes) -> Json:
    declared = response.headers.get("Content-Type", "")
    kind = essence(declared)
    if is_text(kind) or response.charset_encoding or (not kind and b"\0" not in data):
        try:
            return text_block(data.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff"))
        except (LookupError, UnicodeError):  # Python has codecs, such as hex, that are not for text.
            pass
    encoded, family = base64.b64encode(data).decode(), kind.partition("/")[0]
    if family in ("image", "audio"):
        return {"type": family, "data": encoded, "mimeType": kind}
    uri = str(response.request.url.copy_with(query=None, userinfo=b""))
    return {"type": "resource", "resource": {"uri": uri, "mimeType": kind or BINARY, "blob": encoded}}


def _notes(operation: Operation, response: httpx2.Response) -> list[str]:
    names = [*_SHOWN_HEADERS, *(_SHOWN_WITHOUT_BODY if operation.method in ("HEAD", "OPTIONS") else ())]
    if any(parameter.name.lower() in ("if-match", "if-none-match") for parameter in operation.parameters.values()):
        names.append("ETag")
    notes = [
        f"{name}: {clip(text, _HEADER_CHARS)}" for name in dict.fromkeys(names) if (text := response.headers.get(name))
    ]
    following = next((link for link in response.links.values() if "next" in link.get("rel", "").lower().split()), None)
    if following and (url := absolute(following["url"], str(response.request.url.copy_with(userinfo=b"")))):
        changes = _changed_arguments(operation, response.request.url, url)
        notes.append(f"Next page: {clip(url, _HEADER_CHARS)}" + (f" (call again with {changes})" if changes else ""))
    if response.has_redirect_location:
        notes.append("toolsift follows a redirect only for a read, and only within the API's own origin.")
    return notes + [_ADVICE[code] for code in _ADVICE if code == response.status_code]


def _changed_arguments(operation: Operation, sent: httpx2.URL, link: str) -> str:
    """A model cannot follow a link, but it can call again."""
    arguments = {p.name: name for name, p in operation.parameters.items() if p.place == "query"}
    pairs = [(name, text) for name, text in parse_qsl(urlsplit(link).query) if text not in sent.params.get_list(name)]
    changes = {arguments[name]: _number_or_text(text) for name, text in pairs if name in arguments}
    return clip(compact_json(changes), _HEADER_CHARS) if changes else ""


def _number_or_text(text: str) -> int | str:
    return int(text) if len(text) < 10 and text.isdecimal() and str(int(text)) == text else text


def _masked(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        in_json = json.dumps(secret)[1:-1]
        for form in (secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(form, MASK)
    return text
