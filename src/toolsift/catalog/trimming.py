"""Cheaper forms of a listed definition. Both start from one whose schema has been made safe."""

import inspect
import re

from toolsift.catalog.names import squashed
from toolsift.catalog.schema import description_of, rewritten, without_keywords
from toolsift.catalog.signature import display_name
from toolsift.catalog.tool import Json, as_object
from toolsift.text import first_sentence

_SENTENCE_CHARS = 160
_FEW_CHOICES = 8
_GENERATED_TITLE = re.compile(r"[\w.-]+(\[.*\])?")


def lean(definition: Json) -> Json:
    """Less what carries no meaning: titles made from names, and white space. It accepts exactly the same values."""
    trimmed = {**definition, "description": _tidy(definition["description"])}
    for key in ("inputSchema", "outputSchema"):
        if key in definition:
            trimmed[key] = rewritten(definition[key], _lean_node)
    return trimmed


def lite(definition: Json) -> Json:
    """First sentences and required parameters. The optional ones are named, and are still accepted."""
    schema = lean(definition)["inputSchema"]
    declared, required = schema["properties"], schema.get("required", [])
    optional = [name for name in declared if name not in required]
    description = first_sentence(definition["description"], _SENTENCE_CHARS)
    if required:
        properties = {name: _lite_parameter(declared[name]) for name in declared if name in required}
        description += f" Optional: {', '.join(map(display_name, optional))}." if optional else ""
        rest = {"required": required} | ({"additionalProperties": True} if optional else {})
    else:  # With no properties at all, a model whose output is constrained could send nothing.
        properties, rest = {name: _type_only(declared[name]) for name in optional}, {}
    if not optional and schema.get("additionalProperties"):
        rest["additionalProperties"] = True
    return {
        **definition,
        "description": description.strip(),
        "inputSchema": {"type": "object", "properties": properties, **rest},
    }


def _lean_node(node: Json) -> Json:
    node = dict(node)
    if "properties" in node:
        node["properties"] = {name: _without_title_of(name, part) for name, part in node["properties"].items()}
    if _GENERATED_TITLE.fullmatch(node.get("title", "")) and "properties" in node:  # It is only the name of a class.
        del node["title"]
    if description := _tidy(node.get("description", "")):
        node["description"] = description  # It keeps its place, since another order of keys can take more tokens.
    else:
        node.pop("description", None)
    return node


def _without_title_of(name: str, schema: Json) -> Json:
    generated = squashed(schema.get("title", "")) == squashed(name)
    return {key: value for key, value in schema.items() if key != "title" or not generated}


def _tidy(text: str) -> str:
    """Indentation beyond the common margin stays, since it may be a nested list or code."""
    lines = (re.sub(r"(?<=\S)[ \t]{2,}", " ", line.rstrip()) for line in inspect.cleandoc(text).splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _lite_parameter(schema: Json) -> Json:
    description = first_sentence(description_of(schema, schema), _SENTENCE_CHARS)
    bare: Json = without_keywords(schema, ("description", "title", "examples", "default"))
    return bare | ({"description": description} if description else {})


def _type_only(schema: Json) -> Json:
    options = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
    if len(options) == 1:
        return _type_only(options[0])
    typed = {"type": schema["type"]} if "type" in schema else {}
    if len(schema.get("enum", ())) in range(1, _FEW_CHOICES + 1):
        typed["enum"] = schema["enum"]
    if "items" in schema:
        typed["items"] = _type_only(as_object(schema["items"]))
    return typed or ({"anyOf": list(map(_type_only, options))} if options else {})
