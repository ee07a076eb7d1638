"""What keyword search reads of a tool, and how much each part counts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from toolsift.catalog.schema import walk
from toolsift.catalog.tool import Json, Tool, as_list
from toolsift.text import sentences

WEIGHTS = {
    "name": 3.0,
    "keywords": 3.0,
    "server": 2.0,
    "description": 1.0,
    "parameters": 0.5,
    "details": 0.3,
    "about": 0.3,
    "faint": 0.1,
}
_FIELD_CHARS = 20_000
_BOILERPLATE_SHARE = 0.3


def fields_of(tools: Sequence[Tool]) -> Iterator[list[str]]:
    """One server's tools, each as a text per field. What the server repeats in tool after tool counts for little."""
    descriptions = [sentences(tool.description[:_FIELD_CHARS]) for tool in tools]
    inputs = [_schema_words(tool.input_schema) for tool in tools]
    repeats = Counter(text for own, (_, notes) in zip(descriptions, inputs, strict=True) for text in {*own, *notes})
    boilerplate = {text for text, times in repeats.items() if times >= max(3, _BOILERPLATE_SHARE * len(tools))}

    for tool, description, (names, notes) in zip(tools, descriptions, inputs, strict=True):
        output_names, output_notes = _schema_words(tool.output_schema)
        replaced = [tool.own_description] if tool.user_description else []
        fields = {
            "name": [tool.name],
            "keywords": tool.keywords,
            "server": [tool.server, *tool.tags],
            "description": [tool.title, *(text for text in description if text not in boilerplate)],
            "parameters": names,
            "details": [*replaced, *(text for text in notes if text not in boilerplate)],
            "about": [tool.server_description],
            "faint": [*output_names, *output_notes, *(text for text in (*description, *notes) if text in boilerplate)],
        }
        yield [" ".join(fields[field])[:_FIELD_CHARS] for field in WEIGHTS]


def _schema_words(schema: Json) -> tuple[list[str], list[str]]:
    """Property names and allowed values, and then descriptions. Never the schema's own keywords."""
    names, notes = [], []
    for name, node in walk(schema):
        names += [value for value in (name, node.get("const"), *as_list(node.get("enum"))) if isinstance(value, str)]
        if isinstance(description := node.get("description"), str):
            notes.append(description)
    return names, notes
