"""Arguments as models really send them. A repair is made only where the value is invalid as sent, and loses nothing."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from toolsift import limits
from toolsift.catalog.loose_json import parse
from toolsift.catalog.names import squashed
from toolsift.catalog.parameter_names import near_misses, needs_respelling
from toolsift.catalog.schema import alternatives, needed
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.catalog.validation import STEPS, Checker, TooCostlyError, budget, spend
from toolsift.errors import RequestError
from toolsift.text import quoted

_WRAPPERS = ("arguments", "arguments_json", "args", "parameters", "params", "input")
_STEPS_PER_VALUE = 40
_CHARS_PER_VALUE = 16
"""A string may turn out to be JSON, with about so many characters for each value in it."""
_QUICK_VALUES = 2_000
_QUICK_STEPS = 500


@dataclass
class Repaired:
    arguments: Json
    dropped: list[str] = field(default_factory=list)
    """The blank optional parameters that were left out."""
    unknown: list[str] = field(default_factory=list)
    """The arguments that are no parameters of the tool, where its schema neither welcomes nor forbids such."""
    overruled: list[str] = field(default_factory=list)
    """The arguments that were taken out because they stand for a fixed parameter."""
    missing: list[str] = field(default_factory=list)
    """The absent parameters that the tool cannot do without."""
    problems: list[str] = field(default_factory=list)
    """What is still wrong."""
    checked: bool = True
    """False if the values were too many or too costly to check, and so are as they came."""


def from_envelope(envelope: Json) -> Json:
    """The arguments in a request to a call tool: `arguments`, `arguments_json`, and whatever stands beside them."""
    beside = {key: value for key, value in envelope.items() if key not in ("name", "arguments", "arguments_json")}
    merged: Json = {}
    for part in (_as_arguments(envelope, "arguments"), _as_arguments(envelope, "arguments_json"), beside):
        for key, value in part.items():
            if merged.setdefault(key, value) != value:
                raise RequestError(f'{quoted(key)} was sent twice with different values. Send it once, in "arguments".')
    return merged


def repair(
    arguments: Json,
    checker: Checker,
    names_this_tool: Callable[[str], bool],
    fixed: Collection[str] = (),
    *,
    quickly: bool = False,
) -> Repaired:
    """Whatever could stand for a `fixed` parameter is taken out. `quickly` gives up after a few milliseconds."""
    values, chars = _size(arguments, _QUICK_VALUES if quickly else None)
    weight = min(values + chars // _CHARS_PER_VALUE, limits.CHECKED_VALUES)
    if quickly and weight > _QUICK_VALUES:
        return Repaired(arguments, checked=False)
    given = _unwrapped(arguments, checker, names_this_tool)
    overruled = _standing_for(fixed, given, checker)
    arguments = _respelt({name: value for name, value in given.items() if name not in overruled}, checker)
    as_sent = Repaired(
        arguments,
        overruled=sorted(overruled),
        unknown=_unknown(arguments, checker),
        missing=[name for name in checker.needed if name not in arguments],
    )
    if values <= limits.CHECKED_VALUES:
        with suppress(TooCostlyError), budget(_QUICK_STEPS if quickly else STEPS + _STEPS_PER_VALUE * weight):
            if checker.accepts(arguments):
                return as_sent
            mended, dropped = _Repairer(checker).value(arguments, checker.enforced, "")
            _size(mended)
            unknown, problems = _unknown(mended, checker), checker.problems(mended)
            return replace(as_sent, arguments=mended, dropped=dropped, unknown=unknown, problems=problems)
    return replace(as_sent, checked=False)


def _respelt(arguments: Json, checker: Checker) -> Json:
    """With listed names and near misses under the parameters' own names."""
    if arguments.keys() <= checker.declared:
        return arguments
    listed = {name: own for name, own in checker.listed.items() if own not in arguments}
    arguments = {listed.get(name, name): value for name, value in arguments.items()}
    # Where any name is welcome, one that resembles a parameter may be meant as it is.
    targets = [n for n in checker.declared if not checker.is_open or n in checker.needed or needs_respelling(n)]
    meant = near_misses(arguments, checker.declared, targets)
    return {meant.get(name, name): value for name, value in arguments.items()}


def _standing_for(fixed: Collection[str], arguments: Json, checker: Checker) -> set[str]:
    """Some servers ignore a name's case or take aliases, so another spelling could override a fixed value."""
    if not fixed:
        return set()
    taken = set(map(squashed, fixed))
    others = checker.declared | {name for name, own in checker.listed.items() if own not in arguments}
    return {name for name in arguments.keys() - others if squashed(name) in taken}


def _unknown(arguments: Json, checker: Checker) -> list[str]:
    return [] if checker.is_open or checker.is_closed else [name for name in arguments if name not in checker.declared]


def _as_arguments(envelope: Json, key: str) -> Json:
    value = envelope.get(key)
    try:
        for _ in range(2):  # Sometimes the JSON is quoted twice.
            if isinstance(value, str):
                value = parse(value) if value.strip() else None
    except ValueError as error:
        problem = f'"{key}" is not valid JSON'
        raise RequestError(
            f'{problem}: {error}. Send an object, like {{"key": "value"}}.', summary=f"{problem}."
        ) from None
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        problem = f'"{key}" should be an object, like {{"key": "value"}}'
        raise RequestError(f"{problem}, not {quoted(value)}.", summary=f"{problem}.")
    return value


def _unwrapped(arguments: Json, checker: Checker, names_this_tool: Callable[[str], bool]) -> Json:
    """Take off a second `{name, arguments}` envelope, once, unless those could be the tool's own parameters."""
    wrappers = arguments.keys() - {"name"}
    if len(wrappers) != 1 or (wrapper := wrappers.pop()) not in _WRAPPERS:
        return arguments
    if wrapper in checker.declared:
        return arguments
    try:
        inner = _as_arguments(arguments, wrapper)
    except RequestError:
        return arguments
    if "name" in arguments:
        doubled = isinstance(arguments["name"], str) and names_this_tool(arguments["name"])
    else:
        is_envelope = bool(inner) or arguments[wrapper] == {}
        is_meant = not checker.is_open or inner.keys() <= checker.declared
        doubled = (is_envelope and is_meant) or not checker.accepts(arguments)
    return inner if doubled else arguments


class _Repairer:
    """Walks a value beside its schema, and mends the parts that do not fit."""

    def __init__(self, checker: Checker) -> None:
        self.checker = checker

    def value(self, value: Any, schema: object, path: str) -> tuple[Any, list[str]]:
        """A reading of `value` that fits, or else the nearest miss; and the paths dropped from it."""
        if self.fits(value, schema):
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
        declared, required = as_object(shape.get("properties")), needed(shape, self.checker.enforced)
        # Inside a value, names may be data. So they are respelt only where the value cannot be right as it is.
        is_closed = shape.get("additionalProperties") is False and "patternProperties" not in shape
        meant = near_misses(value, declared, declared if is_closed else required) if path else {}
        fixed, dropped = {}, []
        for given, item in value.items():
            name = meant.get(given, given)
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
        spend()
        return self.checker.accepts(value, schema)


def _readings(value: object) -> Iterator[object]:
    """The value itself, then what it may have been before it was wrongly quoted or unquoted."""
    yield value
    if isinstance(value, str):
        try:
            yield parse(value.lower() if value.strip().lower() in ("true", "false") else value)
        except ValueError:
            return
    elif isinstance(value, int):
        yield str(value).lower()


def _size(arguments: Json, enough: int | None = None) -> tuple[int, int]:
    """How many values and characters they hold, counted until there are `enough` values. Refuses deep nesting."""
    values = chars = 0
    level: list[Any] = [arguments]
    for _ in range(limits.NESTING):
        values += sum(map(len, level))
        if enough and values > enough:
            return values, chars
        children = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
        chars += sum(len(child) for child in children if isinstance(child, str))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return values, chars
    raise RequestError(f"The arguments are nested more than {limits.NESTING} deep, which is the limit. Flatten them.")
