"""The texts by which a tool is embedded, and the key under which its vector is kept."""

import hashlib
from collections.abc import Sequence

from toolsift.catalog.schema import description_of, flatten, parameters
from toolsift.catalog.tool import Tool, as_list
from toolsift.search.examples import Requests
from toolsift.search.words import split_identifier
from toolsift.text import first_sentence

Embeddable = Tool | str
"""A tool, or an example request."""

_PARAMETER_CHARS = 300
_ENUM_VALUES = 12


def passages(tool: Tool) -> list[tuple[str, float]]:
    """Several views of a tool, with their weights. Their blend is steadier than any one of them."""
    schema, name = tool.input_schema, split_identifier(tool.name)
    wanted = parameters(schema, schema)
    # Some servers hide their operations in a required enum.
    choices = (as_list(flatten(p.schema, schema).get("enum"))[:_ENUM_VALUES] for p in wanted if p.required)
    operations = split_identifier(" ".join(value for values in choices for value in values if isinstance(value, str)))
    notes = " ".join(description_of(p.schema, schema) for p in wanted[:20]).strip()
    views = [
        (f"{tool.server} {name}: {tool.description}", 1.0),
        (f"{tool.server} {name} {operations}".strip(), 0.4),
        (first_sentence(tool.description, 300), 0.4),
        (notes and f"{name}: {notes[:_PARAMETER_CHARS]}", 0.25),
        (", ".join((*tool.keywords, *tool.tags)), 0.4),
    ]
    return [(text, weight) for text, weight in views if text]


def embedded(tools: Sequence[Tool], requests: Requests) -> list[Embeddable]:
    """All that needs a vector, in the order that `Vectors` takes."""
    return [*tools, *(text for tool in tools for text in requests.get(tool, ()))]


def vector_key(model: str, item: Embeddable) -> str:
    """A hash of content, so that a changed tool is embedded again and no other is."""
    content = item if isinstance(item, str) else passages(item)
    return hashlib.sha256(ascii((model, content)).encode()).hexdigest()[:32]
