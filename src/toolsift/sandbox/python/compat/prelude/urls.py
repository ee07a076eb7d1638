# mypy: ignore-errors
# ruff: noqa: F821
"""The common uses of `urllib.parse`. The others go to CPython."""

import re as _re

_URL = r"(?s)(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?"
# CPython refuses some hosts that are in brackets or are not ASCII. These it takes.
_SURE_HOST = r"[\x00-Z^-\x7fÀ-ɏ]*|\[(?:H(?::H){0,2})?::(?:H(?::H){0,3})?\](?::\d*)?".replace("H", "[0-9a-fA-F]{1,4}")
_HAVE_PARAMS = " ftp hdl prospero http imap https shttp rtsp rtsps rtspu sip sips mms sftp tel"


def _url_parser(name, kind):
    def parse(url, *given, **named):
        if given or named or not isinstance(url, str):
            return _library(name, url, *given, **named)
        found = _re.match(_URL, _re.sub(r"^[\x00- ]+|[\t\r\n]", "", url))
        scheme, netloc, path, query, fragment = [part or "" for part in found.groups()]
        if not _re.fullmatch(_SURE_HOST, netloc):
            return _library(name, url)
        fields = {"scheme": scheme.lower(), "netloc": netloc, "path": path}
        if kind == "ParseResult":
            at = path.find(";", path.rfind("/") + 1) if scheme.lower() in _HAVE_PARAMS.split(" ") else -1
            fields["path"], fields["params"] = (path, "") if at < 0 else (path[:at], path[at + 1 :])
        fields |= {"query": query, "fragment": fragment}
        text = f"{kind}({', '.join([f'{field}={part!r}' for field, part in fields.items()])})"
        facts = {"$object": None, "attributes": fields | _netloc_parts(netloc), "items": list(fields.values())}
        parsed = _Object(facts | {"methods": [], "str": text, "repr": text})
        for method in ("geturl", "_replace"):
            setattr(parsed, method, lambda method=method, **named: _library(method, _library(name, url), **named))
        return parsed

    return parse


def _netloc_parts(netloc):
    user, password, host, port = _re.fullmatch(r"(?:([^:]*)(?::(.*))?@)?(\[.*\]|[^:@]*):?([^@]*)", netloc).groups()
    host, percent, zone = host.strip("[]").partition("%")
    parts = {"username": user, "password": password, "hostname": host.lower() + percent + zone or None}
    # CPython raises when a bad port is read, and here reading it fails too.
    is_bad = port and not (port.isdigit() and int(port) < 2**16)
    return parts if is_bad else parts | {"port": int(port) if port else None}


_urllib__parse__urlparse = _url_parser("urllib.parse.urlparse", "ParseResult")
_urllib__parse__urlsplit = _url_parser("urllib.parse.urlsplit", "SplitResult")


def _urllib__parse__quote(string, safe="/", *given, **named):
    if given or named or not (isinstance(string, str) and isinstance(safe, str)):
        return _library("urllib.parse.quote", string, safe, *given, **named)
    kept = {each for each in string if each.isascii() and (each.isalnum() or each in "_.-~" + safe)}
    return "".join([chr(byte) if chr(byte) in kept else f"%{byte:02X}" for byte in string.encode()])


def _urllib__parse__quote_plus(string, safe="", *given, **named):
    return _urllib__parse__quote(string, safe + " ", *given, **named).replace(" ", "+")


def _urllib__parse__urlencode(query, doseq=False, *given, **named):
    def quoted(part):
        return _urllib__parse__quote_plus(part if isinstance(part, bytes) else str(part))

    pairs = list(query.items()) if isinstance(query, dict) else query
    if given or named or not isinstance(pairs, (list, tuple)):
        return _library("urllib.parse.urlencode", query, doseq, *given, **named)
    many = (list, tuple, set, frozenset, dict, range) if doseq else ()
    pairs = [(key, one) for key, value in pairs for one in (value if isinstance(value, many) else [value])]
    return "&".join([f"{quoted(key)}={quoted(value)}" for key, value in pairs])


def _urllib__parse__unquote(string, *given, **named):
    if given or named or not isinstance(string, str):
        return _library("urllib.parse.unquote", string, *given, **named)
    parts = _re.findall(r"(?s)((?:%[0-9a-fA-F]{2})+)|(.[^%]*)", string)
    return "".join([text or bytes.fromhex(run.replace("%", "")).decode("utf-8", "replace") for run, text in parts])


def _urllib__parse__parse_qs(qs, keep_blank_values=False, *given, **named):
    if given or named or not isinstance(qs, str):
        return _library("urllib.parse.parse_qs", qs, keep_blank_values, *given, **named)
    found = {}
    for key, _, value in [pair.partition("=") for pair in qs.replace("+", " ").split("&") if pair]:
        if value or keep_blank_values:
            found.setdefault(_urllib__parse__unquote(key), []).append(_urllib__parse__unquote(value))
    return found
