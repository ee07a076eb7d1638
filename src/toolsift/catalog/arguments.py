"""Arguments as models really send them. A repair is made only where the value is invalid as sent, and loses nothing."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from toolsift import limits
from toolsift.catalog.schema import alternatives, parameters
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.catalog.validation import Checker
from toolsift.errors import RequestError
from toolsift.text import quoted

_WRAPPERS = ("arguments", "arguments_json", "args", "parameters", "params", "input")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_ATTEMPTS = 20_000


@dataclass
class Repaired:
    arguments: Json
    dropped: list[str] = field(default_factory=list)
    """The blank optional parameters that were left out."""
    problems: list[str] = field(default_factory=list)
    """What is still wrong."""


def from_envelope(envelope: Json) -> Json:
    """The arguments in a request to a call tool: `arguments`, `arguments_json`, and whatever stands beside them."""
    beside = {key: value for key, value in envelope.items() if key not in ("name", "arguments", "arguments_json")}
    merged: Json = {}
    for part in (_as_arguments(envelope, "arguments"), _as_arguments(envelope, "arguments_json"), beside):
        for key, value in part.items():
            if merged.setdefault(key, value) != value:
                raise RequestError(f'{quoted(key)} was sent twice with different values. Send it once, in "arguments".')
    return merged


def repair(arguments: Json, checker: Checker, names_this_tool: Callable[[str], bool]) -> Repaired:
    _refuse_deep_nesting(arguments)
    arguments = _unwrapped(arguments, checker, names_this_tool)
    if checker.accepts(arguments):
        return Repaired(arguments)
    fixed, dropped = _Repairer(checker).value(arguments, checker.enforced, "")
    _refuse_deep_nesting(fixed)
    return Repaired(fixed, dropped, checker.problems(fixed))


def _as_arguments(envelope: Json, key: str) -> Json:
    value = envelope.get(key)
    try:
        for _ in range(2):  # sometimes the JSON is quoted twice
            if isinstance(value, str):
                value = _parse(value) if value.strip() else None
    except ValueError as error:
        raise RequestError(f'"{key}" is not valid JSON: {error}. Send an object, like {{"key": "value"}}.') from None
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise RequestError(f'"{key}" should be an object, like {{"key": "value"}}, not {quoted(value)}.')
    return value


def _unwrapped(arguments: Json, checker: Checker, names_this_tool: Callable[[str], bool]) -> Json:
    """Take off a second `{name, arguments}` envelope, once, unless those could be the tool's own parameters."""
    wrappers = arguments.keys() - {"name"}
    if len(wrappers) != 1 or (wrapper := wrappers.pop()) not in _WRAPPERS:
        return arguments
    declared = {parameter.name for parameter in parameters(checker.schema, checker.schema)}
    if wrapper in declared:
        return arguments
    try:
        inner = _as_arguments(arguments, wrapper)
    except RequestError:
        return arguments
    if "name" in arguments:
        doubled = isinstance(arguments["name"], str) and names_this_tool(arguments["name"])
    else:
        is_envelope = bool(inner) or arguments[wrapper] == {}
        doubled = (is_envelope and inner.keys() <= declared) or not checker.accepts(arguments)
    return inner if doubled else arguments


class _Repairer:
    def __init__(self, checker: Checker) -> None:
        self.checker = checker
        self.attempts_left = _MOST_ATTEMPTS

    def value(self, value: Any, schema: object, path: str) -> tuple[Any, list[str]]:
        """A reading of `value` that fits, or else the nearest miss; and the paths dropped from it."""
        if self.attempts_left <= 0 or self.fits(value, schema):
            return value, []
        attempts = [
            self.inside(reading, shape, path)
            for reading in _readings(value)
            for shape in alternatives(schema, self.checker.enforced) or [{}]
        ]
        attempts.sort(key=lambda attempt: len(attempt[1]))
        return next((attempt for attempt in attempts if self.fits(attempt[0], schema)), attempts[0])

    def inside(self, value: Any, shape: Json, path: str) -> tuple[Any, list[str]]:
        if path.count(".") + path.count("[") > limits.NESTING:
            return value, []
        if isinstance(value, dict):
            return self.members(value, shape, path)
        if isinstance(value, list):
            positions = as_list(shape.get("prefixItems")) or as_list(shape.get("items"))
            schemas = [*positions, *[as_object(shape.get("items"))] * len(value)]
            items = [self.value(item, schemas[index], f"{path}[{index}]") for index, item in enumerate(value)]
            return [item for item, _ in items], [name for _, names in items for name in names]
        return value, []

    def members(self, value: Json, shape: Json, path: str) -> tuple[Json, list[str]]:
        declared, required = as_object(shape.get("properties")), as_list(shape.get("required"))
        fixed, dropped = {}, []
        for name, item in value.items():
            where = f"{path}.{name}" if path else name
            schema = declared.get(name, as_object(shape.get("additionalProperties")))
            repaired, names = self.value(item, schema, where)
            if name not in required and item in (None, "", [], {}) and not self.fits(repaired, schema):
                dropped.append(where)
            else:
                fixed[name] = repaired
                dropped += names
        return fixed, dropped

    def fits(self, value: object, schema: object) -> bool:
        self.attempts_left -= 1
        return self.checker.accepts(value, schema)


def _readings(value: object) -> Iterator[object]:
    """The value itself, then what it may have been before it was wrongly quoted or unquoted."""
    yield value
    if isinstance(value, str):
        try:
            yield _parse(value.lower() if value.strip().lower() in ("true", "false") else value)
        except ValueError:
            return
    elif isinstance(value, int) and not isinstance(value, bool):
        yield str(value)


def _parse(text: str) -> object:
    """Parse JSON, refusing whatever would not come out the same again."""
    try:
        value = json.loads(text, strict=False, parse_float=_exact, parse_constant=_exact, object_pairs_hook=_unique)
        if _LONE_SURROGATE.search(json.dumps(value, ensure_ascii=False)):
            raise ValueError("it holds half of a character")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def _exact(digits: str) -> float:
    number = float(digits)
    try:
        if Decimal(digits).is_finite() and Decimal(repr(number)) == Decimal(digits):
            return number
    except ArithmeticError:
        pass
    raise ValueError(f"the number {quoted(digits)} cannot be passed on exactly")


def _unique(pairs: list[tuple[str, object]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _refuse_deep_nesting(arguments: object) -> None:
    level: list[Any] = [arguments]
    for _ in range(limits.NESTING):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return
    raise RequestError(f"The arguments are nested more than {limits.NESTING} deep, which is the limit. Flatten them.")
