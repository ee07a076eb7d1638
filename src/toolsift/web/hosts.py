"""The checks on Host and Origin. A web page can make a browser call any address, under a name of the page's own."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from toolsift.text import quoted

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def why_foreign(host: str, origin: str | None, allowed_hosts: Sequence[str], bound_to: str) -> tuple[int, str] | None:
    """The status and the message to refuse a request with, if any."""
    name, port = _name_and_port(f"//{host}")
    loopback = (*_LOOPBACK_NAMES, bound_to) if bound_to.startswith("127.") else _LOOPBACK_NAMES
    if name not in loopback and not _is_listed(name, port, allowed_hosts):
        return 421, f'The host {quoted(host)} is not allowed. Add it to "allowedHosts" in the config.'
    if origin is None or origin in allowed_hosts:
        return None
    from_name, from_port = _name_and_port(origin) if origin.startswith(("http://", "https://")) else ("", None)
    # Another port on this machine is another program.
    if (from_name in loopback and from_port == port) or _is_listed(from_name, from_port, allowed_hosts):
        return None
    return 403, f'The origin {quoted(origin)} is not allowed. Add it to "allowedHosts" in the config.'


def _name_and_port(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return ("" if parts.username is not None else parts.hostname or ""), parts.port
    except ValueError:
        return "", None


def _is_listed(name: str, port: int | None, allowed_hosts: Sequence[str]) -> bool:
    return bool(name) and any(
        fnmatchcase(form, entry.lower()) for entry in allowed_hosts for form in (name, f"{name}:{port}")
    )
