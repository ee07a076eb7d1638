"""Check arguments against a tool's schema, giving the call the benefit of every doubt.

The server has the last word. So where a schema is broken, points at something remote or is too costly to check, the
arguments pass: toolsift must not find fault with a call that would have worked.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry

from toolsift.catalog.parameter_names import renamed
from toolsift.catalog.schema import alternatives, flatten, is_nullable, needed, parameters, types_of, walk
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.text import clip, did_you_mean, quoted, some

STEPS = 20_000
"""What a check of a small value may spend. A step is one keyword applied to one value."""
_BEFORE_VALUE = ", not "
_PATTERN_SECONDS = 0.05
_MOST_PROBLEMS = 5
_steps_left: ContextVar[list[int]] = ContextVar("steps_left")
_root: ContextVar[Json] = ContextVar("root")
_STANDARD = Draft202012Validator.VALIDATORS
_LOOPS = ("items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems")
_PLAIN = frozenset({"type", "title", "description", "default"})
_TYPE_NAMES: dict[type, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}

Errors = Iterator[ValidationError]
Keyword = Callable[[Validator, Any, Any, Json], Any]


class TooCostlyError(Exception):
    """The checks within a `budget` have used it up."""


@contextmanager
def budget(steps: int) -> Iterator[None]:
    """All checks within the block share these steps."""
    token = _steps_left.set([steps])
    try:
        yield
    finally:
        _steps_left.reset(token)


def spend(steps: int = 1) -> None:
    left = _steps_left.get()
    left[0] -= steps
    if left[0] < 0:
        raise TooCostlyError


class Checker:
    """One input schema, made ready to check many calls."""

    def __init__(self, schema: Json) -> None:
        self.schema = schema
        # With "$schema" in place, a reference to the root would switch back to the library's strict rules.
        plain = {key: value for key, value in schema.items() if key != "$schema"}
        dialect = _dialect_of(plain)
        if dialect is None:
            dialect, plain = Draft202012Validator, _salvaged(plain)
        self.enforced = plain
        """As much of the schema as can be checked."""
        self._validator: Validator = _lenient(dialect)(plain, registry=Registry())

        wanted = parameters(schema, schema)
        self.declared = {parameter.name for parameter in wanted}
        self.listed = {name: own for own, name in renamed(self.declared).items()}
        """The own name of each parameter that is listed under another."""
        self.needed = [p.name for p in wanted if p.required and not _can_be_absent(p.schema, schema)]
        shapes = alternatives(schema, schema)
        self.is_open = not wanted or any(map(_welcomes_other_names, shapes))
        """Whether the schema says that it takes undeclared parameters, or declares none to compare with."""
        self.is_closed = all(shape.get("additionalProperties") is False for shape in alternatives(plain, plain))

    def accepts(self, value: object, subschema: object = None) -> bool:
        """Whether `value` fits the schema, or one part of it."""
        if isinstance(subschema, dict):
            subschema = {key: part for key, part in subschema.items() if key != "$schema"}
        validator = self._validator if subschema is None else self._validator.evolve(schema=subschema)
        return not self._errors(validator, value, 1)

    def problems(self, arguments: Json) -> list[str]:
        errors = self._errors(self._validator, arguments, _MOST_PROBLEMS * 4)
        return list(dict.fromkeys(_explain(best_match([error]) or error) for error in errors))[:_MOST_PROBLEMS]

    def _errors(self, validator: Validator, value: Any, most: int) -> list[ValidationError]:
        if _steps_left.get(None) is None:
            try:
                with budget(STEPS):
                    return self._errors(validator, value, most)
            except TooCostlyError:
                return []
        token = _root.set(self.enforced)
        try:
            return list(islice(validator.iter_errors(value), most))
        except TooCostlyError:
            raise
        except Exception:  # A broken schema can make the library raise nearly anything.
            return []
        finally:
            _root.reset(token)


def _can_be_absent(schema: object, root: Json) -> bool:
    """Schemas written for strict modes require everything, and mark what is optional by allowing null."""
    shapes = [flatten(schema, root), *alternatives(schema, root)]
    return "default" in shapes[0] or any(map(is_nullable, shapes))


def _welcomes_other_names(shape: Json) -> bool:
    return shape.get("additionalProperties", False) is not False or "patternProperties" in shape


def _dialect_of(schema: Json) -> type[Validator] | None:
    """The first dialect that the schema is valid in. Servers often declare one and write another."""
    dialects: tuple[Any, ...] = (Draft202012Validator, Draft7Validator)
    for dialect in dialects:
        try:
            if dialect(dialect.META_SCHEMA).is_valid(schema):
                return dialect  # type: ignore[no-any-return]
        except RecursionError:
            break
    return None


def _salvaged(schema: Json) -> Json:
    """What can still be checked of an invalid schema: the required names, and each parameter that is sound."""
    wanted = parameters(schema, schema)
    sound = [p for p in wanted if isinstance(p.schema, dict) and _dialect_of(p.schema) is Draft202012Validator]
    standalone = [p for p in sound if not any("$ref" in node for _, node in walk(p.schema))]  # type: ignore[arg-type]
    required = [p.name for p in wanted if p.required and "default" not in flatten(p.schema, schema)]
    return {"required": required, "properties": {p.name: p.schema for p in standalone}}


@cache
def _lenient(dialect: type[Validator]) -> Any:
    keywords = {
        **dialect.VALIDATORS,
        "additionalProperties": _additional_properties,
        "multipleOf": _multiple_of,
        "oneOf": _STANDARD["anyOf"],  # Generators write oneOf for unions whose members overlap.
        "pattern": _pattern,
        "patternProperties": _left_to_the_server,
        "properties": _properties,
        "required": _required,
        "unevaluatedProperties": _left_to_the_server,
        "uniqueItems": _unique_items,
    }
    counted = {name: _counted(keyword, name in _LOOPS) for name, keyword in keywords.items()}
    return validators.extend(dialect, counted)  # type: ignore[no-untyped-call]


def _counted(keyword: Keyword, loops: bool) -> Keyword:
    def apply(validator: Validator, rule: Any, value: Any, schema: Json) -> Any:
        spend(1 + len(value) // 8 if loops and isinstance(value, list | dict) else 1)
        return None if value is None and is_nullable(schema) else keyword(validator, rule, value, schema)

    return apply


def _left_to_the_server(validator: Validator, rule: Any, value: Any, schema: Json) -> Errors:
    """For keywords whose cost the library does not bound."""
    return iter(())


def _required(validator: Validator, names: Any, value: Any, schema: Json) -> list[ValidationError]:
    if not isinstance(value, dict) or value.keys() >= set(names):
        return []
    shape = {**flatten(schema, _root.get()), "required": names}
    absent = [quoted(name) for name in needed(shape, _root.get()) if name not in value]
    return [ValidationError(f"missing {some(absent)}")] if absent else []


def _properties(validator: Validator, declared: Any, value: Any, schema: Json) -> Errors:
    """Most properties have only a type, and seeing that it fits is far quicker than the library's descent."""
    if isinstance(value, dict):
        spend(len(value) // 8)
        for name, item in value.items():
            if name in declared and not _plainly_fits(item, declared[name]):
                yield from validator.descend(item, declared[name], path=name, schema_path=name)  # type: ignore[attr-defined]


def _plainly_fits(value: object, schema: object) -> bool:
    return (
        isinstance(schema, dict) and schema.keys() <= _PLAIN and schema.get("type") == _TYPE_NAMES.get(type(value), "")
    )


def _additional_properties(validator: Validator, rule: Any, value: Any, schema: Json) -> Errors:
    if "patternProperties" not in schema:
        yield from _STANDARD["additionalProperties"](validator, rule, value, schema)


def _unique_items(validator: Validator, rule: Any, value: Any, schema: Json) -> Errors:
    if len(as_list(value)) <= 200:  # The check is quadratic.
        yield from _STANDARD["uniqueItems"](validator, rule, value, schema)


def _multiple_of(validator: Validator, unit: Any, value: Any, schema: Json) -> Errors:
    # In decimal, as it was written: 0.07 is no multiple of 0.01 in binary.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(unit)):
        yield ValidationError(f"is not a multiple of {unit}")


def _pattern(validator: Validator, pattern: Any, value: Any, schema: Json) -> Errors:
    try:
        matches = not isinstance(value, str) or regex.search(pattern, value, timeout=_PATTERN_SECONDS)
    except regex.error:  # The pattern has JavaScript syntax that Python lacks.
        return
    except TimeoutError:
        raise TooCostlyError from None
    if not matches:
        yield ValidationError(f"does not match {pattern}")


def _explain(error: ValidationError) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path).lstrip(".")
    schema: Any = error.schema
    rule: Any = error.validator_value
    value: Any = error.instance
    inside = f" in {quoted(path)}" if path else ""
    match error.validator:
        case "required":
            return error.message + inside
        case "additionalProperties":
            known = schema.get("properties", {})
            extra = [name for name in value if name not in known]
            hint = did_you_mean(extra[0], known).strip()
            return f"unknown {some([quoted(name) for name in extra], 5)}{inside}" + (f" ({hint})" if hint else "")
        case "type":
            wanted = " or ".join(sorted(types_of(schema)))
        case "enum":
            wanted = f"one of {some([quoted(option, 40) for option in rule], 30)}"
        case "anyOf" | "oneOf" if all(cause.validator == "type" and not cause.path for cause in error.context):
            wanted = " or ".join(
                sorted({kind for cause in error.context for kind in types_of(as_object(cause.schema))})
            )
        case "anyOf" | "oneOf":
            wanted = "of a shape that its schema allows"
        case keyword:
            wanted = f"within {keyword} {quoted(rule, 160)}" if keyword else "left out"
    return clip(
        f"{quoted(path) if path else 'the arguments'} should be {wanted}{_BEFORE_VALUE}{quoted(value, 60)}", 600
    )


def without_value(problem: str) -> str:
    return problem.partition(_BEFORE_VALUE)[0]
