"""The config file's JSON Schema.

Keys, types, bounds, defaults and descriptions come from the models in `settings`. This adds what their validators and
the loader accept besides.
"""

from typing import Any

from pydantic.json_schema import models_json_schema

from toolsift.config import settings, workflows
from toolsift.config.load import SERVER_NAME_CHARS

Schema = dict[str, Any]


def config_schema() -> Schema:
    models = settings.Section.__subclasses__()
    _, generated = models_json_schema([(model, "validation") for model in models])
    definitions = generated["$defs"]
    server = definitions["ServerSettings"]["properties"]
    del server["tools"]["title"], server["tools"]["description"], server["oauth"]["description"]
    server["tools"] = {"anyOf": [server["tools"], {"type": "array", "items": {"type": "string"}}]}
    server["oauth"] = {"anyOf": [server["oauth"], {"type": ["boolean", "string"]}]}
    for model in models:
        definitions[model.__name__] = {"type": "object", "properties": _keys(model, definitions[model.__name__])}
    definitions["ServerSettings"]["properties"]["enabled"] = {
        "description": 'Other clients\' spelling: false means "disabled": true.',
        "type": ["boolean", "null"],
    }
    # Elsewhere the loader ignores an unknown key. In a profile, that could grant too much.
    definitions["ProfileSettings"]["additionalProperties"] = False
    definitions |= {"Server": _server(), "Servers": _servers()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # Editors know this draft best.
        "title": "toolsift config",
        "type": "object",
        "allowComments": True,  # These two are for VS Code.
        "allowTrailingCommas": True,
        "properties": {
            "$schema": {"description": "Where your editor finds this schema.", "type": "string"},
            "mcpServers": {"description": "The servers, by name.", **_or_null(_reference("Servers"))},
            "servers": {"description": "Other clients' spelling of mcpServers.", **_or_null(_reference("Servers"))},
            **definitions.pop("Settings")["properties"],
        },
        "$defs": definitions,
    }


def _keys(model: type[settings.Section], generated: Schema) -> Schema:
    keys: Schema = {}
    for name, field in model.model_fields.items():
        ours, *others = settings.spellings_of(model, name)
        value = _or_null(generated["properties"][ours])
        keys[ours] = {"description": field.description, **value}
        keys |= {other: {"description": f"Other clients' spelling of {ours}.", **value} for other in others}
    return keys


def _or_null(value: Schema) -> Schema:
    """For any key, null means unset."""
    null = {"type": "null"}
    rules = {word: rule for word, rule in value.items() if word not in ("default", "description", "title")}
    choices = [choice for choice in rules.get("anyOf", [rules]) if choice != null]
    default = {} if value.get("default") in (None, "") else {"default": value["default"]}
    return {"anyOf": [*choices, null], **default}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _has(key: str, value: Schema) -> Schema:
    return {"required": [key], "properties": {key: value}}


def _server() -> Schema:
    filled = {"type": "string", "minLength": 1}
    urls = settings.spellings_of(settings.ServerSettings, "url")
    addresses = [_has("command", filled), {"anyOf": [_has(key, filled) for key in urls]}]
    off = [_has("disabled", {"const": True}), _has("enabled", {"const": False})]
    return {"allOf": [_reference("ServerSettings")], "anyOf": [{"oneOf": addresses}, _has("openapi", filled), *off]}


def _servers() -> Schema:
    rules = "With no command or URL, the rules for the workflow files."
    return {
        "type": "object",
        "propertyNames": {"minLength": 1, "maxLength": SERVER_NAME_CHARS},
        "properties": {workflows.SERVER: {"description": rules, "allOf": [_reference("ServerSettings")]}},
        "additionalProperties": _reference("Server"),
    }
