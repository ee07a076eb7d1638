"""Where an API's requests go."""

import re
from urllib.parse import urljoin, urlsplit

from toolsift.catalog.tool import Json, as_list, as_object, as_text
from toolsift.openapi.api import Api, Operation

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """Its scheme, host and port in one spelling. Empty if it is no web address."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return ""
    if parts.scheme not in _PORTS or not host or not url.isprintable() or re.search(r"[\\{} ]", parts.netloc):
        return ""
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")


def absolute(url: str, base: str) -> str:
    """A web address, or nothing if the two do not make one."""
    try:
        # A host with no scheme gets plain HTTP only if that is how the same host is reached already.
        is_there = origin_of(base) and urlsplit(url).hostname in (None, urlsplit(base).hostname)
        joined = urljoin(base if is_there else "https:", url)
    except ValueError:
        return ""
    return joined if origin_of(joined) else ""


def declared_server(holder: Json) -> str:
    """The first of `servers`, with its variables at their defaults."""
    server = as_object(next(iter(as_list(holder.get("servers"))), None))
    variables = as_object(server.get("variables"))
    return PLACEHOLDER.sub(
        lambda match: str(as_object(variables.get(match[1])).get("default", match[0])), as_text(server.get("url"))
    ).strip()


def base_of(api: Api, operation: Operation | None, location: str, configured: str) -> str:
    """The URL that a path is added to. `location` is the spec's, and `configured` is the user's `baseUrl`."""
    own = operation.server if operation else ""
    if not configured:
        return absolute(own or api.server or "/", location)
    # With a baseUrl, nothing goes to a host that the spec names. An operation may still have a path of its own there.
    stand_in = absolute(api.server or "/", configured)
    there = absolute(own, stand_in) if own else stand_in
    if there.rstrip("/") == stand_in.rstrip("/") or origin_of(there) != origin_of(stand_in):
        return configured
    return urlsplit(configured)._replace(path=urlsplit(there).path).geturl()
