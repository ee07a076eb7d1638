# mypy: ignore-errors
# ruff: noqa: B034, F821, N801, N816
"""The part of the prelude that stands in for the standard library. `_library` has real CPython do the work.

Monty cannot wait for CPython inside a special method or an `itertools` callback. So the usual cases of patterns and
URLs, which scripts do use there, are worked out here.
"""

import copy as _copy
import datetime as _datetime
import pathlib as _pathlib
import re as _re

_zones = {}


class _Object:
    """An object that lives in CPython's process, with a copy of its attributes."""

    shown_as_text = True

    def __init__(self, facts):
        self.handle, self.facts = facts["$object"], facts
        for name, value in facts["attributes"].items():
            setattr(self, name, _received(value))
        for name in facts["methods"]:
            setattr(self, name, _library_function(name, self))

    def __getitem__(self, key):
        return self.facts["items"][key]

    def __iter__(self):
        return iter(self.facts["items"])

    def __str__(self):
        return self.facts["str"]

    def __repr__(self):
        return self.facts["repr"]

    def __eq__(self, other):
        return repr(self) == repr(other)

    def __hash__(self):
        return hash(repr(self))


def _received(value):
    if isinstance(value, (list, tuple)):
        return type(value)([_received(item) for item in value])
    if not isinstance(value, dict) or not {"$iterator", "$zoned", "$object"} & value.keys():
        return value
    if "$zoned" in value:
        _zones[id(value["fixed"])] = (value["fixed"], value["$zoned"])
        return value["fixed"]
    return _Object(value) if "$object" in value else iter(_received(value["$iterator"]))


def _library(_name, *given, **named):
    def sent(value):
        if _is_zoned(value):
            handle = _zones[id(value)][1] if id(value) in _zones else value.handle
            return tuple(value) if handle is None else {"$object": handle}
        return _whole(value)

    given, named = [sent(value) for value in given], {key: sent(value) for key, value in named.items()}
    return _received(_blocking(_host_library, _name, given, named))


def _library_function(name, *first):
    return lambda *given, **named: _library(name, *first, *given, **named)


# Monty's datetime knows only fixed offsets. One in a named zone has its offset here, and its arithmetic in CPython.


def _is_zoned(value):
    return id(value) in _zones or isinstance(value, _Object)


def _zoned(_native, _name, *given, **named):
    if [value for value in (*given, *named.values()) if _is_zoned(value)]:
        return _library(_name, *given, **named)
    return _native(*given, **named)


def _zone_of(moment):
    return _library("tzinfo", moment) if id(moment) in _zones else moment.tzinfo


# Regular expressions


class _re__Pattern:
    """Monty's engine differs from CPython's in ASCII mode, at a closing newline and around empty matches."""

    def __init__(self, pattern, flags):
        self.pattern, self.flags, self.native = pattern, flags | 32, _re.compile(pattern, flags)
        self.is_ascii = flags & _re.A or _re.search(r"\(\?[imsx]*a", pattern)
        self.has_end = _re.search(r"(?<!\\)\$", pattern) and not flags & _re.M
        without_tests = _re.sub(r"\\[bB]|(?<!\\)\(\?<?[=!](?:\\.|[^()\\])*\)", "(?:)", pattern.replace("\\\\", "x"))
        self.may_be_empty = _re.match(without_tests, "", flags)
        self.is_usual = not (self.is_ascii or self.has_end or self.may_be_empty)
        self.before_newline = None
        self.may_prefer_empty = _re.search(r"[*?}]\?|\|", pattern)
        for name in ("search", "match", "fullmatch", "findall", "finditer", "split"):
            setattr(self, name, self.method(name))

    def __repr__(self):
        return repr(self.native)

    def native_for(self, string, repeats):
        """Monty's pattern that matches this string as CPython would, if there is one."""
        native = self.native
        if not isinstance(string, str):
            return native
        if self.has_end and string[-1:] == "\n":
            # Looking ahead makes Monty backtrack, which it gives up on in a long text.
            if len(string) > 500 or _re.search(r"\(\?[a-z]*[mx]", self.pattern) or self.flags & _re__X:
                return None
            native = self.before_newline = self.before_newline or _re.compile(_anchored(self.pattern), self.flags & ~32)
        # Monty skips only an empty match that touches another match.
        if self.is_ascii or (
            repeats and self.may_be_empty and (self.may_prefer_empty or native.sub("", string) != string)
        ):
            return None
        return native

    def method(self, name):
        def match(string, *given, **named):
            if given or named or not (native := self.native_for(string, name in ("findall", "finditer", "split"))):
                return _library(name, _library("re.compile", self.pattern, self.flags & ~32), string, *given, **named)
            return iter(apply(native, string)) if name == "finditer" else apply(native, string)

        apply = eval(f"lambda pattern, string: pattern.{name}(string)")
        return match

    def subn(self, repl, string, count=0):
        if isinstance(repl, str) and ("\\" in repl or not self.native_for(string, True)):
            return _library("re.subn", self.pattern, repl, string, count=count, flags=self.flags & ~32)
        parts, end = [], 0
        for match in list(self.finditer(string))[: count or None]:
            parts += [string[end : match.start()], repl if isinstance(repl, str) else repl(match) or ""]
            end = match.end()
        return "".join(parts) + string[end:], len(parts) // 2

    def sub(self, repl, string, count=0):
        if isinstance(repl, str) and "\\\\" not in repl:
            repl = repl.replace(r"\n", "\n").replace(r"\r", "\r").replace(r"\t", "\t")
        shows_empty = repl or self.may_prefer_empty  # Otherwise an empty match is replaced by nothing.
        is_simple = isinstance(repl, str) and not _re.search(r"\\(?![1-9](?!\d)|g<[1-9]>)", repl)
        if is_simple and (native := self.native_for(string, shows_empty)):
            # Monty takes `\1_` for a group called `1_`.
            return native.sub(_re.sub(r"\\(\d)", r"\\g<\g<1>>", repl) if "\\" in repl else repl, string, count)
        return self.subn(repl, string, count)[0]


def _anchored(pattern):
    """CPython's `$` also matches before a closing newline."""
    parts = _re.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", pattern)
    return "".join([r"(?=\n?\z)" if part == "$" else part for part in parts])


_patterns = {}
_re__VERBOSE = 64
_re__X = 64


def _re__compile(pattern, flags=0):
    if not isinstance(pattern, _re__Pattern) and (pattern, flags) not in _patterns:
        _patterns[pattern, flags] = _re__Pattern(pattern, flags)
    return _patterns.get((pattern, flags), pattern)


def _re_function(name):
    def match(pattern, string, flags=0):
        rule = _patterns.get((pattern, flags)) or _re__compile(pattern, flags)
        return native(rule.native, string) if rule.is_usual and name != "finditer" else getattr(rule, name)(string)

    native = eval(f"lambda pattern, string: pattern.{name}(string)")
    return match


_re__search = _re_function("search")
_re__match = _re_function("match")
_re__fullmatch = _re_function("fullmatch")
_re__findall = _re_function("findall")
_re__finditer = _re_function("finditer")


def _re__split(pattern, string, maxsplit=0, flags=0):
    rule = _re__compile(pattern, flags)
    native = rule.native_for(string, True)
    return _re.split(native, string, maxsplit) if native else rule.split(string, maxsplit)


def _re__sub(pattern, repl, string, count=0, flags=0):
    return _re__compile(pattern, flags).sub(repl, string, count)


def _re__subn(pattern, repl, string, count=0, flags=0):
    return _re__compile(pattern, flags).subn(repl, string, count)


# URLs

_USUAL_URL = r"(?:([a-z]+)://(([A-Za-z0-9.-]+)(?::([0-9]{1,4}))?))?(/[^?#;\s]*)?(?:\?([^#\s]*))?(?:#(\S*))?"


def _url_parser(name, kind, fields):
    def parse(url, *given, **named):
        found = isinstance(url, str) and not (given or named or url.startswith("//")) and _re.fullmatch(_USUAL_URL, url)
        if not found:
            return _library(name, url, *given, **named)
        scheme, netloc, host, port, path, query, fragment = [part or "" for part in found.groups()]
        parts = {"scheme": scheme, "netloc": netloc, "path": path, "params": "", "query": query, "fragment": fragment}
        parts = {field: parts[field] for field in fields.split()}
        text = f"{kind}({', '.join([f'{field}={part!r}' for field, part in parts.items()])})"
        more = {
            "hostname": host.lower() or None,
            "port": int(port) if port else None,
            "username": None,
            "password": None,
        }
        facts = {"$object": None, "attributes": parts | more, "methods": [], "items": list(parts.values())}
        parsed = _Object(facts | {"str": text, "repr": text})
        for method in ("geturl", "_replace"):
            setattr(parsed, method, lambda method=method, **named: _library(method, _library(name, url), **named))
        return parsed

    return parse


_urllib__parse__urlparse = _url_parser(
    "urllib.parse.urlparse", "ParseResult", "scheme netloc path params query fragment"
)
_urllib__parse__urlsplit = _url_parser("urllib.parse.urlsplit", "SplitResult", "scheme netloc path query fragment")


def _urllib__parse__quote(string, safe="/", *given, **named):
    if given or named or not (isinstance(string, str) and isinstance(safe, str)):
        return _library("urllib.parse.quote", string, safe, *given, **named)
    kept = {each for each in string if each.isascii() and (each.isalnum() or each in "_.-~" + safe)}
    return "".join([chr(byte) if chr(byte) in kept else f"%{byte:02X}" for byte in string.encode()])


def _urllib__parse__quote_plus(string, safe="", *given, **named):
    return _urllib__parse__quote(string, safe + " ", *given, **named).replace(" ", "+")


def _urllib__parse__urlencode(query, *given, **named):
    if given or named or not isinstance(query, dict):
        return _library("urllib.parse.urlencode", query, *given, **named)
    pairs = [[part if isinstance(part, bytes) else str(part) for part in pair] for pair in query.items()]
    return "&".join(["=".join([_urllib__parse__quote_plus(part) for part in pair]) for pair in pairs])


def _urllib__parse__unquote(string, *given, **named):
    if given or named or not isinstance(string, str):
        return _library("urllib.parse.unquote", string, *given, **named)
    parts = _re.findall(r"(?s)((?:%[0-9a-fA-F]{2})+)|(.[^%]*)", string)
    return "".join([text or bytes.fromhex(run.replace("%", "")).decode("utf-8", "replace") for run, text in parts])


def _urllib__parse__parse_qs(qs, *given, **named):
    if given or named or not isinstance(qs, str):
        return _library("urllib.parse.parse_qs", qs, *given, **named)
    found = {}
    for key, _, value in [pair.partition("=") for pair in qs.replace("+", " ").split("&")]:
        if value:
            found.setdefault(_urllib__parse__unquote(key), []).append(_urllib__parse__unquote(value))
    return found


# Text and data. A tool's text arrives parsed if it is JSON or a Python literal, so parsing it again gives it back.


def _json__loads(text, **options):
    return text if isinstance(text, (dict, list)) else _json.loads(text, **options)


def _ast__literal_eval(text):
    return text if isinstance(text, (dict, list)) else _library("ast.literal_eval", text)


def _evaluable(text):
    return repr(text) if isinstance(text, (dict, list)) else text


def _method__maketrans(owner, old, new="", dropped=""):
    if not isinstance(old, dict) and len(old) != len(new):
        raise ValueError("the first two maketrans arguments must have equal length")
    table = old if isinstance(old, dict) else {old[at]: ord(new[at]) for at in range(len(old))} | dict.fromkeys(dropped)
    return {ord(key) if isinstance(key, str) else key: value for key, value in table.items()}


def _method__translate(owner, table):
    parts = [table.get(ord(character), character) for character in owner]
    return "".join([chr(part) if isinstance(part, int) else part or "" for part in parts])


def _method__format_map(owner, values):
    return owner.format(**{name: values[name] for name in _re.findall(r"\{(\w+)", owner.replace("{{", ""))})


def _method__isocalendar(owner):
    week = _collections.namedtuple("IsoCalendarDate", "year week weekday")
    return week(*[int(part) for part in owner.strftime("%G %V %u").split()])


def _method__relative_to(owner, other):
    start = _pathlib.Path(other).parts
    if owner.parts[: len(start)] != start or (owner.is_absolute() and not start):
        raise ValueError(f"{str(owner)!r} is not in the subpath of {str(other)!r}")
    return _pathlib.Path(*owner.parts[len(start) :])


def _of_many_sets(combine):
    def method(owner, *others):
        combined, *others = others if isinstance(owner, type) else [owner, *others]
        for other in others:
            combined = combine(combined, other)
        return combined if others else combined.copy()

    return method


_method__union = _of_many_sets(lambda one, other: one.union(other))
_method__intersection = _of_many_sets(lambda one, other: one.intersection(other))
_method__difference = _of_many_sets(lambda one, other: one.difference(other))


def _pprint__pformat(value, *given, **layout):
    """A Counter or a dataclass would reach CPython as something else. One that fits on a line is shown as it is."""
    bare = _re.sub(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"|datetime\.\w+|(?:frozen)?set\(""", "", repr(value))
    if not _re.search(r"\w\(", bare):
        return _library("pprint.pformat", value, *given, **layout)
    if given or layout or len(repr(value)) > 80 or ("{" in bare and not bare[0].isalpha()):
        raise NotImplementedError("Here pprint takes only plain data. Use print().")
    return repr(value)


def _pprint__pprint(value, **layout):
    print(_pprint__pformat(value, **layout))


def _operator__itemgetter(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple([item[key] for key in keys])


def _operator__attrgetter(*names):
    return lambda item: _operator__itemgetter(*names)({name: _builtins__getattr(item, name) for name in names})


def _operator__add(left, right):
    return left + right


def _operator__mul(left, right):
    return left * right


def _functools__wraps(wrapped):
    return lambda wrapper: wrapper  # Here a function has no name or docstring to copy.


def _heapq__nlargest(n, iterable, key=None):
    return _sorted(_whole(iterable), key=key, reverse=True)[: max(n, 0)]


def _heapq__nsmallest(n, iterable, key=None):
    return _sorted(_whole(iterable), key=key)[: max(n, 0)]


def _itertools__chain(*parts):
    return _itertools__chain__from_iterable(parts)


def _itertools__chain__from_iterable(parts):
    return _Each(iter(parts), lambda part: [part])


def _itertools__islice(items, *bounds):
    items = iter(items)  # Monty's own cannot wait for a tool, so it only counts.
    places, taken = _itertools.islice(_itertools.count(), *bounds), 0
    for place in places:
        while taken <= place:
            if (item := next(items, _END)) is _END:
                return
            taken += 1
        yield item


def _dataclasses__asdict(value):
    if isinstance(value, (list, tuple)):
        return type(value)([_dataclasses__asdict(item) for item in value])
    if hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    return {k: _dataclasses__asdict(v) for k, v in value.items()} if isinstance(value, dict) else _copy.deepcopy(value)


class _io__StringIO:
    """For reading a text, or for writing one and then reading it."""

    def __init__(self, text="", newline=""):
        self.parts = [text]
        self.seek(0)

    def seek(self, start):
        self.parts = [self.getvalue()]
        self.lines = iter(_re.findall(r"[^\n]*\n|[^\n]+", self.parts[0][start:]))
        return start

    def read(self):
        return "".join(self.lines)

    def write(self, text):
        if self.parts[0]:
            raise NotImplementedError("Write to an empty StringIO, or join strings.")
        self.parts.append(text)
        return len(text)

    def getvalue(self):
        return "".join(self.parts)

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.lines)


def _datetime__datetime__utcnow():
    return _datetime.datetime.now()  # The sandbox's clock is in UTC.


def _datetime__datetime__utcfromtimestamp(seconds):
    return _datetime.datetime.fromtimestamp(seconds)


def _timedelta(*given, **named):
    whole = not [part for part in (*given, *named.values()) if isinstance(part, float)]
    return _datetime.timedelta(*given, **named) if whole else _library("datetime.timedelta", *given, **named)


_datetime__datetime__today = _datetime__datetime__utcnow
_datetime__UTC = _datetime.timezone.utc  # noqa: UP017
_collections__OrderedDict = dict
_typing__TypedDict = dict
_typing__NamedTuple = None
_functools__cached_property = None
_pathlib__PurePosixPath = _pathlib.Path
_pathlib__PurePath = _pathlib.Path
