"""The standard library's pure functions that Monty lacks, run by real CPython so that their answers are exact.

Run as a script, this file is the process that does so for one script. It only ever gets data and a name from the lists
below, never code. It imports nothing of toolsift's, to start quickly.
"""

import builtins
import calendar
import datetime
import io
import pickle
import pkgutil
import string
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_OFFERED = {
    "ast": "literal_eval",
    "calendar": "monthrange isleap weekday monthcalendar timegm",
    "datetime": "datetime timedelta",
    "datetime.datetime": "now fromtimestamp combine replace astimezone dst",
    "difflib": "SequenceMatcher get_close_matches unified_diff context_diff ndiff",
    "html": "escape unescape",
    "operator": "add sub",
    "pprint": "pformat",
    "re": "compile subn",
    "shlex": "quote split join",
    "string": "Template capwords",
    "textwrap": "dedent fill indent shorten wrap",
    "urllib.parse": "parse_qs parse_qsl quote quote_plus unquote unquote_plus urldefrag urlencode urljoin urlparse "
    "urlsplit urlunparse urlunsplit",
    "uuid": "UUID uuid4 uuid5",
    "yaml": "safe_load safe_load_all safe_dump dump",
    "zoneinfo": "ZoneInfo",
}
FUNCTIONS = frozenset(f"{module}.{name}" for module, names in _OFFERED.items() for name in names.split())
CONSTANTS: dict[str, object] = {f"string.{name}": getattr(string, name) for name in string.__all__ if name.islower()}
del CONSTANTS["string.capwords"]
CONSTANTS |= {
    f"{module}.{name}": name
    for module in ("asyncio", "concurrent.futures")
    for name in ("FIRST_COMPLETED", "FIRST_EXCEPTION", "ALL_COMPLETED")
}
_NAMES = ("month_name", "month_abbr", "day_name", "day_abbr")
CONSTANTS |= {f"calendar.{name}": list(getattr(calendar, name)) for name in _NAMES}
_MEMBERS = {
    "Match": "group groups groupdict span start end expand lastgroup lastindex a b size",
    "Pattern": "search match fullmatch findall finditer split",
    "SequenceMatcher": "ratio quick_ratio get_opcodes get_matching_blocks find_longest_match set_seq1 set_seq2",
    "Template": "substitute safe_substitute template",
    "UUID": "hex int version",
    "ZoneInfo": "key utcoffset tzname dst",
    "datetime": "tzinfo",
    **dict.fromkeys(
        ["ParseResult", "SplitResult", "DefragResult"],
        "scheme netloc path params query fragment username password hostname port url geturl _replace",
    ),
}
"""All that a script can reach of the objects that those functions give."""
_DATA = (type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset, complex)
_DATES = (datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone)


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        for kind in _DATES:
            if (module, name) == ("datetime", kind.__name__):
                return kind
        raise TypeError(f"{name} is not plain data")


def loads(data: bytes) -> Any:
    return _DataOnly(io.BytesIO(data)).load()


class _Session:
    def __init__(self) -> None:
        self.objects: list[Any] = []

    def answer(self, name: str, given: list[Any], named: dict[str, Any]) -> object:
        given, named = list(map(self.received, given)), {key: self.received(value) for key, value in named.items()}
        if name in FUNCTIONS:
            return self.sent(pkgutil.resolve_name(name)(*given, **named))
        if name not in _MEMBERS.get(type(given[0]).__name__, "").split():
            raise NotImplementedError(f"{name} is not available here")
        member = getattr(given[0], name)
        return self.sent(member(*given[1:], **named) if callable(member) else member)

    def received(self, value: Any) -> Any:
        return self.objects[value["$object"]] if isinstance(value, dict) and "$object" in value else value

    def sent(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.sent, value))
        if isinstance(value, Iterator):
            return {"$iterator": self.sent(list(value))}
        if type(value) in _DATA + _DATES and not hasattr(getattr(value, "tzinfo", None), "key"):
            return value
        self.objects.append(value)
        if isinstance(value, datetime.datetime):
            offset = datetime.timezone(value.utcoffset() or datetime.timedelta(), value.tzname() or "")
            return {"$zoned": len(self.objects) - 1, "fixed": value.replace(tzinfo=offset, fold=0)}
        members = {}
        for name in _MEMBERS[type(value).__name__].split():
            with suppress(AttributeError, ValueError):
                members[name] = getattr(value, name)
        items: Any = list(value) if isinstance(value, tuple) else None
        if hasattr(value, "groupdict"):
            items = dict(enumerate([value.group(), *value.groups()])) | value.groupdict()
        return {
            "$object": len(self.objects) - 1,
            "methods": [name for name, member in members.items() if callable(member)],
            "attributes": {name: member for name, member in members.items() if not callable(member)},
            "items": items,
            "str": str(value),
            "repr": repr(value),
        }


def _serve(seconds: int, memory_bytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    session, requests, replies = _Session(), sys.stdin.buffer, sys.stdout.buffer
    while size := int.from_bytes(requests.read(8)):
        try:
            reply = pickle.dumps([None, session.answer(*loads(requests.read(size)))])
        except Exception as error:
            # Scripts know only the built-in errors.
            kind = next(kind for kind in type(error).__mro__ if hasattr(builtins, kind.__name__))
            reply = pickle.dumps([kind.__name__, str(error.args[0] if kind is KeyError else error)])
        replies.write(len(reply).to_bytes(8) + reply)
        replies.flush()


if __name__ == "__main__":
    _serve(int(sys.argv[1]), int(sys.argv[2]))
