# mypy: ignore-errors
# ruff: noqa: F821, N801, N816
"""The part of the prelude that stands in for the standard library. `_method__a` gets each call of a method `a`."""

import collections as _collections
import copy as _copy
import datetime as _datetime
import re as _re


def _like_python(function):
    """Python's `$` also matches before a closing newline."""

    def matching(pattern, string, flags=0):
        source, options = (pattern, flags) if isinstance(pattern, str) else (pattern.pattern, pattern.flags)
        if "$" in source and string.endswith("\n") and not options & _re.M and "(?m" not in source:
            parts = _re.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", source)
            anchored = "".join([r"(?:$|(?=\n\z))" if part == "$" else part for part in parts])
            try:
                return function(anchored, string, flags=options)
            except _re.error:
                # Looking ahead makes Monty backtrack, which it gives up on in a long text.
                string = string[:-1]
        return function(pattern, string, flags=flags)

    return matching


def _pattern_method(name, function):
    def method(_owner, *given, **named):
        if isinstance(_owner, _re.Pattern):
            return function(_owner, *given, **named)
        return getattr(_owner, name)(*given, **named)

    return method


def _template(text):
    r"""Monty takes `\1_` for a group called `1_`, and leaves `\n` as it is."""
    if "\\" not in text:
        return text
    escapes = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}
    parts = _re.findall(r"(?s)\\[1-9]\d?|\\.|.", text)
    return "".join([rf"\g<{part[1:]}>" if part[1:].isdigit() else escapes.get(part, part) for part in parts])


def _re__sub(pattern, repl, string, count=0, flags=0):
    def replace(pattern, start, flags):
        return _re.sub(pattern, _template(repl), start, count=count, flags=flags) + string[len(start) :]

    if isinstance(repl, str):
        return _like_python(replace)(pattern, string, flags)
    parts, end = [], 0
    for match in list(_re__finditer(pattern, string, flags))[: count or None]:
        parts += [string[end : match.start()], repl(match)]
        end = match.end()
    return "".join(parts) + string[end:]


_re__search = _like_python(_re.search)
_re__match = _like_python(_re.match)
_re__findall = _like_python(_re.findall)
_re__finditer = _like_python(_re.finditer)
_method__search = _pattern_method("search", _re__search)
_method__match = _pattern_method("match", _re__match)
_method__findall = _pattern_method("findall", _re__findall)
_method__finditer = _pattern_method("finditer", _re__finditer)
_method__sub = _pattern_method("sub", _re__sub)


def _method__maketrans(owner, old, new="", dropped=""):
    pairs = list(old.items() if isinstance(old, dict) else zip(old, new, strict=True))
    pairs += [(character, None) for character in dropped]
    return {ord(key) if isinstance(key, str) else key: value for key, value in pairs}


def _method__translate(_owner, *given, **named):
    if not isinstance(_owner, str):
        return _owner.translate(*given, **named)
    parts = [given[0].get(ord(character), character) for character in _owner]
    return "".join([chr(part) if isinstance(part, int) else part or "" for part in parts])


def _method__format_map(owner, values):
    return owner.format(**values)


_Week = _collections.namedtuple("IsoCalendarDate", "year week weekday")


def _method__isocalendar(owner):
    return _Week(*[int(part) for part in owner.strftime("%G %V %u").split()])


def _json__loads(text, **options):
    # A tool's JSON text arrives parsed.
    return text if isinstance(text, (dict, list)) else _json.loads(text, **options)


def _operator__itemgetter(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple(item[key] for key in keys)


def _operator__attrgetter(*names):
    return lambda item: _property(item, names[0]) if len(names) == 1 else tuple(_property(item, name) for name in names)


def _operator__add(left, right):
    return left + right


def _operator__mul(left, right):
    return left * right


def _heapq__nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _heapq__nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


def _dataclasses__asdict(value):
    if isinstance(value, (list, tuple)):
        return type(value)([_dataclasses__asdict(item) for item in value])
    if isinstance(value, dict):
        return {key: _dataclasses__asdict(item) for key, item in value.items()}
    if hasattr(value, "__dataclass_fields__"):
        return {name: _dataclasses__asdict(getattr(value, name)) for name in value.__dataclass_fields__}
    return _copy.copy(value)


class _io__StringIO:
    """Enough for the csv module."""

    def __init__(self, text="", newline=None):
        self.parts = [text]

    def write(self, text):
        self.parts.append(text)
        return len(text)

    def getvalue(self):
        return "".join(self.parts)

    def __iter__(self):
        return iter(_re.findall(r"[^\n]*\n|[^\n]+", self.getvalue()))


def _datetime__datetime__utcnow():
    return _datetime.datetime.now(_datetime__UTC).replace(tzinfo=None)


def _datetime__datetime__utcfromtimestamp(seconds):
    return _datetime.datetime.fromtimestamp(seconds, _datetime__UTC).replace(tzinfo=None)


def _pprint__pprint(value, **layout):
    print(repr(value))


def _urllib__parse__quote(string, safe="/"):
    kept = (_string__ascii_letters + _string__digits + "_.-~" + safe).encode()
    return "".join(chr(byte) if byte in list(kept) else f"%{byte:02X}" for byte in string.encode())


def _urllib__parse__quote_plus(string, safe=""):
    return _urllib__parse__quote(string, safe + " ").replace(" ", "+")


def _urllib__parse__urlencode(query, doseq=False):
    pairs = query.items() if isinstance(query, dict) else query
    if doseq:
        pairs = [(key, one) for key, value in pairs for one in (value if isinstance(value, (list, tuple)) else [value])]
    return "&".join(["=".join([_urllib__parse__quote_plus(str(part)) for part in pair]) for pair in pairs])


def _urllib__parse__unquote(string):
    def decoded(match):
        return bytes.fromhex(match.group().replace("%", "")).decode("utf-8", "replace")

    return _re__sub("(?:%[0-9a-fA-F]{2})+", decoded, string)


def _urllib__parse__parse_qs(query, keep_blank_values=False):
    found = {}
    for pair in query.replace("+", " ").split("&"):
        key, _, value = [_urllib__parse__unquote(part) for part in pair.partition("=")]
        if value or (pair and keep_blank_values):
            found.setdefault(key, []).append(value)
    return found


class _urllib__parse__urlparse:
    def __init__(self, url):
        url = _re.sub(r"^[\x00- ]+|[\t\r\n]", "", url)
        parts = _re.match(r"(?s)(?:([a-zA-Z][\w+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?", url)
        scheme, self.netloc, self.path, self.query, self.fragment = [part or "" for part in parts.groups()]
        host, port = _re.match(r"(?:.*@)?(\[.*\]|[^:]*)(?::(\d+))?", self.netloc).groups()
        self.scheme, self.hostname, self.port = scheme.lower(), host.strip("[]").lower() or None, port and int(port)


_urllib__parse__urlsplit = _urllib__parse__urlparse
_datetime__UTC = _datetime.timezone.utc  # noqa: UP017
_collections__OrderedDict = dict
_typing__TypedDict = dict
_functools__cached_property = None
_string__digits = "0123456789"
_string__ascii_lowercase = "abcdefghijklmnopqrstuvwxyz"
_string__ascii_uppercase = _string__ascii_lowercase.upper()
_string__ascii_letters = _string__ascii_lowercase + _string__ascii_uppercase
_string__punctuation = r"""!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"""
