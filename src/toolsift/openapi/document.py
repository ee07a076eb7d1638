"""Parse one file of a spec, JSON or YAML, into plain JSON values."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from toolsift import limits
from toolsift.openapi.api import SpecError
from toolsift.text import compact_json, one_line

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?([0-9]{0,99}\.[0-9]+|[0-9]{1,99}\.?(?=[eE]))([eE][-+]?[0-9]{1,2})?")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
TOO_DEEP = f"it is nested deeper than the limit of {limits.NESTING}"


def parse(data: bytes) -> Any:
    text = data.decode(json.detect_encoding(data), errors="replace")
    try:
        if not text.lstrip().startswith("{"):
            return _from_yaml(text)
        try:
            return _from_json(text)
        except ValueError as error:
            try:
                return _from_yaml(text)  # YAML may begin with a brace too.
            except yaml.YAMLError:
                raise SpecError(f"it is not valid JSON ({error})") from None
    except yaml.YAMLError as error:
        reason = str(error).replace('in "<unicode string>",', "at")
        raise SpecError(f"it is neither JSON nor valid YAML ({one_line(reason, 200)})") from None
    except RecursionError:
        raise SpecError(TOO_DEEP) from None


def _from_json(text: str) -> Any:
    value = json.loads(text, strict=False, parse_constant=lambda _: None)
    if _SURROGATE.search(text):  # Half of a surrogate pair could be neither stored nor sent.
        return json.loads(compact_json(value).encode(errors="replace"))
    return value


@dataclass
class _Open:
    """A mapping or sequence whose end is still to come. A mapping's keys and values alternate."""

    is_mapping: bool
    anchor: str | None
    values_before: int
    items: list[Any] = field(default_factory=list)

    def value(self) -> Any:
        if not self.is_mapping:
            return self.items
        own = dict(zip(map(str, self.items[::2]), self.items[1::2], strict=True))
        merged = own.pop("<<", [])
        for part in merged if isinstance(merged, list) else [merged]:
            own = part | own if isinstance(part, dict) else own
        return own


def _from_yaml(text: str) -> Any:
    """OpenAPI asks for YAML 1.2's JSON types, where `no`, `12:30` and dates are text, as every key is.

    PyYAML's loaders follow 1.1, and bound neither depth nor aliases, so the values are built from its parser's events.
    """
    stack = [_Open(False, None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}
    values = 0
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        top = stack[-1]
        if isinstance(event, yaml.ScalarEvent):
            is_key = top.is_mapping and len(top.items) % 2 == 0
            is_text = is_key or bool(event.style) or (event.tag or "").endswith("str")
            value, anchor, size = event.value if is_text else _scalar(event.value), event.anchor, 1
            values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(isinstance(event, yaml.MappingStartEvent), event.anchor, values))
            values += 1
            if len(stack) > limits.NESTING:
                raise SpecError(TOO_DEEP)
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            value, anchor, size = stack.pop().value(), top.anchor, values - top.values_before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise SpecError(f"the YAML alias *{event.anchor} comes before its anchor has ended. Use a $ref")
            (value, size), anchor = anchors[event.anchor], None
            values += size
        else:
            continue
        if values > limits.SPEC_VALUES:
            raise SpecError(f"with its YAML aliases expanded, it is over the limit of {limits.SPEC_VALUES:,} values")
        if anchor:
            anchors[anchor] = value, size
        stack[-1].items.append(value)
    return next(iter(stack[0].items), None)


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
