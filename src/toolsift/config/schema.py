"""The config file's JSON Schema.

Keys, types, bounds and defaults come from the models in `settings`. This adds what their validators and the loader
accept besides, and a description of each key.
"""

from typing import Any

from pydantic import AliasChoices
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from toolsift.config import settings, workflows
from toolsift.config.load import SERVER_NAME_CHARS

Schema = dict[str, Any]

_DESCRIPTIONS: dict[type[settings.Section], dict[str, str]] = {
    settings.Settings: {
        "mode": "Which tools are listed to the model.",
        "detail": "lean or lite trims the tools that are listed.",
        "budget": "The tokens that the mode auto may spend.",
        "deferOver": "The size in characters up to which a tool is listed directly.",
        "scripts": "false removes scripts and workflows.",
        "results": "What happens to large results.",
        "profiles": "Named subsets, served by serve --profile NAME or at /mcp/NAME.",
        "approval": "The quarantine. strict holds every new or changed tool, and off none.",
        "allowedHosts": "Names under which serve --http may be reached.",
        "store": "A postgresql:// URL, for replicas. Default: a SQLite file in the state folder.",
        "log": "What the log keeps.",
        "search": "How tools are ranked.",
    },
    settings.ServerSettings: {
        "command": "The program to run. No shell is involved.",
        "args": "The program's arguments.",
        "cwd": "The folder to start in. Default: the workspace.",
        "env": "Variables for the program.",
        "envFile": "A file of NAME=value lines. env wins over it.",
        "url": "The address of a remote server.",
        "headers": "The headers to send to the URL.",
        "oauth": "For a login with an application registered in advance.",
        "type": "stdio, http or sse. Without it, a URL is tried as Streamable HTTP and then as SSE.",
        "disabled": "Keep the entry but leave the server out.",
        "description": "One line that tells the model what the server is for.",
        "tags": "Words to search and filter by.",
        "include": "Globs of tool names. A tool that is not included cannot be seen or called.",
        "exclude": "Globs of tools that cannot be seen or called.",
        "readOnly": "Offer only the read-only tools.",
        "confirm": "Globs of tools that you are asked about before each call.",
        "pin": "Globs of tools that are listed directly in the search mode.",
        "approval": "This server's quarantine, in place of the file's.",
        "tools": "Settings for tools, by name or glob. A list means include.",
        "timeout": "Seconds for one call.",
        "startTimeout": "Seconds for starting and listing.",
        "idleTimeout": "Stop the server after this many seconds without a call. 0 means never.",
        "sampling": "Let the server ask the client's model for completions.",
        "shared": "false gives each HTTP token a connection of its own, closed when idle.",
        "prefix": "false lists its tools and prompts without server__.",
        "protocol": "Which era of the protocol to try first.",
    },
    settings.ToolSettings: {
        "description": "Shown and searched in place of the server's.",
        "keywords": "More words to find it by, in any language.",
        "category": "Its category when browsing.",
        "effect": "read or write, in place of the server's hint.",
        "arguments": "Fixed values, hidden from the model and always sent. Strings may hold variables.",
    },
    settings.OAuthSettings: {
        "clientId": "The registered application's id.",
        "clientSecret": "The registered application's secret, if it has one.",
        "scopes": "The permissions to ask for.",
        "callbackPort": "The local port that the browser returns to.",
    },
    settings.ProfileSettings: {
        "servers": "Globs of the servers in the profile.",
        "excludeServers": "Globs of servers to leave out.",
        "include": "Globs of the tools to offer, by id or name.",
        "exclude": "Globs of tools to leave out, by id or name.",
        "readOnly": "Offer only the read-only tools.",
        "confirm": "Globs of more tools that you are asked about before each call.",
        "pin": "Globs of more tools that are listed directly in the search mode.",
        "mode": "Which tools are listed, in place of the file's mode.",
        "detail": "How listed tools are trimmed, in place of the file's detail.",
        "budget": "The tokens that auto may spend, in place of the file's budget.",
        "deferOver": "The size up to which a tool is listed directly, in place of the file's.",
    },
    settings.SearchSettings: {
        "semantic": "false ranks by keywords alone and downloads no model.",
        "semanticWeight": "From 0, for keywords alone, to 1, for meaning alone.",
        "model": "The embedding model: a hub name or a folder.",
    },
    settings.LogSettings: {
        "arguments": "Whether the log keeps the arguments of calls.",
        "days": "For how many days the log keeps entries.",
    },
    settings.ResultSettings: {"maxTokens": "A larger result is stored and previewed. 0 never cuts."},
}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def config_schema() -> Schema:
    _, generated = models_json_schema([(model, "validation") for model in _DESCRIPTIONS], schema_generator=_Untitled)
    definitions = generated["$defs"]
    server = definitions["ServerSettings"]["properties"]
    server["tools"] = {"anyOf": [server["tools"], {"type": "array", "items": {"type": "string"}}]}
    server["oauth"] = {"anyOf": [server["oauth"], {"type": ["boolean", "string"]}]}
    for model in _DESCRIPTIONS:
        definitions[model.__name__] = {"type": "object", "properties": _keys(model, definitions[model.__name__])}
    definitions["ServerSettings"]["properties"]["enabled"] = {
        "description": 'Other clients\' spelling: false means "disabled": true.',
        "type": ["boolean", "null"],
    }
    # Elsewhere the loader ignores an unknown key. In a profile, that could grant too much.
    definitions["ProfileSettings"]["additionalProperties"] = False
    definitions |= {"Server": _server(), "Servers": _servers()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the draft that editors know best
        "title": "toolsift config",
        "type": "object",
        "allowComments": True,  # these two are for VS Code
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
        alias = field.validation_alias
        ours, *others = map(str, alias.choices) if isinstance(alias, AliasChoices) else [field.alias or name]
        value = _or_null(generated["properties"][ours])
        keys[ours] = {"description": _DESCRIPTIONS[model][ours], **value}
        keys |= {other: {"description": f"Other clients' spelling of {ours}.", **value} for other in others}
    return keys


def _or_null(value: Schema) -> Schema:
    """For any key, null means unset."""
    null = {"type": "null"}
    rules = {word: rule for word, rule in value.items() if word != "default"}
    choices = [choice for choice in rules.get("anyOf", [rules]) if choice != null]
    default = {} if value.get("default") in (None, "") else {"default": value["default"]}
    return {"anyOf": [*choices, null], **default}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _has(key: str, value: Schema) -> Schema:
    return {"required": [key], "properties": {key: value}}


def _server() -> Schema:
    filled = {"type": "string", "minLength": 1}
    urls = settings.ServerSettings.model_fields["url"].validation_alias
    assert isinstance(urls, AliasChoices)
    addresses = [_has("command", filled), {"anyOf": [_has(str(key), filled) for key in urls.choices]}]
    off = [_has("disabled", {"const": True}), _has("enabled", {"const": False})]
    return {"allOf": [_reference("ServerSettings")], "anyOf": [{"oneOf": addresses}, *off]}


def _servers() -> Schema:
    rules = "With no command or URL, the rules for the workflow files."
    return {
        "type": "object",
        "propertyNames": {"minLength": 1, "maxLength": SERVER_NAME_CHARS},
        "properties": {workflows.SERVER: {"description": rules, "allOf": [_reference("ServerSettings")]}},
        "additionalProperties": _reference("Server"),
    }
