"""Put an HTTP response that holds no result into words, the server's own among them. No I/O."""

import re

import httpx2

from toolsift.masking import masked
from toolsift.text import one_line
from toolsift.upstream.http_client import PROXY
from toolsift.upstream.interface import HttpStatusError

_REFUSED_UNREAD = (401, 403, 405, 407, 408, 413, 415, 429)
"""These turn a request away before it reaches a tool. Any other status may be the tool's own doing."""
_ADVICE = {
    401: '. Check the credentials in its "headers"',
    403: '. Check the credentials in its "headers", and what they are allowed to do',
    404: '. Check its "url"; most end in /mcp',
    405: '. Check its "url" and "type"',
    407: ". Check the credentials in the proxy's URL",
}
_MARKUP = re.compile(r"<(script|style)\b.*?(</\1\s*>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_WORDS_CHARS, _PAGE_CHARS = 2_000, 300
_READ_BYTES = 2**16


def error_for(response: httpx2.Response, body: bytes = b"", *, in_session: bool = False) -> HttpStatusError:
    status, words = response.status_code, words_in(response, body)
    who = f"it, or {proxy}," if (proxy := response.extensions.get(PROXY)) else "it"
    reason = f"{who} answered HTTP {status}"
    reason += f" ({phrase})" if (phrase := httpx2.codes.get_reason_phrase(status)) else ""
    reason += " with no MCP message" if status < 400 else ""
    said = f": {words.removesuffix('.')}" if words else ""
    wait = advice_on_waiting(response)
    advice = wait or ("" if in_session and status == 404 else _ADVICE.get(status, ""))
    return HttpStatusError(
        reason + said + advice,
        status,
        may_have_run=status not in _REFUSED_UNREAD,
        transient=status >= 500 and not wait,
        summary=reason + advice if said else "",
    )


def words_in(response: httpx2.Response, body: bytes) -> str:
    text = masked(body[:_READ_BYTES].decode(errors="replace"))
    is_page = "html" in response.headers.get("content-type", "")
    return one_line(_MARKUP.sub(" ", text), _PAGE_CHARS) if is_page else one_line(text, _WORDS_CHARS)


def advice_on_waiting(response: httpx2.Response) -> str:
    if when := one_line(response.headers.get("retry-after", ""), 40):
        return f". Wait {f'{when} s' if when.isdecimal() else f'until {when}'} before the next call"
    return ". Wait before the next call" if response.status_code == 429 else ""
