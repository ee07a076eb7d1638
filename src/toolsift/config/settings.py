"""The keys of the config file, with their types and defaults."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from toolsift.defaults import MODEL, SEMANTIC_WEIGHT
from toolsift.text import compact_json, matches_any

# Clients spell the same transport in several ways.
_TRANSPORTS = {"streamable-http": "http", "streamable_http": "http", "streamablehttp": "http", "local": "stdio"}


def _as_text(value: object) -> object:
    return compact_json(value) if isinstance(value, int | float) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_globs(value: object) -> object:
    return ["*"] * value if isinstance(value, bool) else _as_list(value)


def _loopback_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1") and parts.port
        if not url or (is_local and url.isascii() and url.isprintable() and not set(url) & set(" @?#{}")):
            return url
    raise ValueError('it should be an http:// address on this machine, with a port: "http://localhost:3118/callback"')


def _without_nulls(value: object) -> object:
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


def _as_transport(value: object) -> object:
    return _TRANSPORTS.get(value.lower(), value.lower()) if isinstance(value, str) else value


def _also(*names: str) -> AliasChoices:
    """Our name for a key, then other clients' names for it, so that their files work as they are."""
    return AliasChoices(*names)


# What the validators above take in, for the published schema.
_SCALARS = ["string", "number", "boolean"]
_TEXT_MAP = {"type": "object", "additionalProperties": {"type": [*_SCALARS, "null"]}}
_WORDS = {"type": ["array", "string"], "items": {"type": "string"}}
_SPELLINGS = {"enum": ["stdio", "http", "sse", *_TRANSPORTS, "streamableHttp"]}

Text = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": _SCALARS})]
TextMap = Annotated[dict[str, Text], BeforeValidator(_without_nulls), WithJsonSchema(_TEXT_MAP)]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_list), WithJsonSchema(_WORDS)]
Globs = Annotated[
    tuple[str, ...], BeforeValidator(_as_globs), WithJsonSchema(_WORDS | {"type": ["boolean", "array", "string"]})
]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Mode = Literal["search", "direct", "auto", "code"]
Detail = Literal["full", "lean", "lite"]
Count = Annotated[int, Field(ge=0)]
Approval = Literal["first-use", "strict", "off"]
Transport = Annotated[Literal["stdio", "http", "sse"], BeforeValidator(_as_transport), WithJsonSchema(_SPELLINGS)]


class Section(BaseModel):
    # Unknown keys are kept, not refused: a client's own file has many. `load` looks among them for typos.
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, value: Any) -> Any:
        return _without_nulls(value)


def spellings_of(model: type[Section], name: str) -> list[str]:
    """The keys that a file may use for a setting, ours first."""
    info = model.model_fields[name]
    alias = info.validation_alias
    return list(map(str, alias.choices)) if isinstance(alias, AliasChoices) else [info.alias or name]


class ToolSettings(Section):
    description: str = Field(default="", description="Shown and searched in place of the server's.")
    keywords: Words = Field(default=(), description="More words to find it by, in any language.")
    examples: Words = Field(default=(), description="Requests that should find it. They affect ranking only.")
    category: str = Field(default="", description="Its category when browsing.")
    effect: Literal["read", "write"] | None = Field(
        default=None, description="read or write, in place of the server's hint."
    )
    arguments: dict[str, Any] = Field(
        default={}, description="Fixed values, hidden from the model and always sent. Strings may hold variables."
    )


_NO_TOOL_SETTINGS = ToolSettings.model_construct()


class OAuthSettings(Section):
    client_id: Text = Field(
        default="", validation_alias=_also("clientId", "CLIENT_ID"), description="The registered application's id."
    )
    client_secret: Text = Field(
        default="",
        validation_alias=_also("clientSecret", "CLIENT_SECRET"),
        repr=False,
        description="The registered application's secret, if it has one.",
    )
    scopes: Words = Field(default=(), description="The permissions to ask for.")
    callback_port: int = Field(default=0, ge=0, le=65535, description="The local port that the browser returns to.")
    redirect_uri: Annotated[str, AfterValidator(_loopback_url)] = Field(
        default="",
        description="The whole address that the browser returns to, on this machine. It wins over callbackPort.",
    )
    client_metadata_url: str = Field(default="", description="A client ID metadata document, in place of clientId.")
    issuer: str = Field(default="", description="The issuer to log in at, in place of the one that the server names.")
    resource: str = Field(default="", description="The resource to ask for, in place of the one that the server names.")
    assume_pkce: bool = Field(default=False, description="Use PKCE with an issuer that does not say that it has it.")
    authorization_params: TextMap = Field(
        default={}, description="More parameters for the address that you open. An empty value takes one out."
    )

    @model_validator(mode="before")
    @classmethod
    def _a_switch_sets_nothing(cls, value: Any) -> Any:
        return {} if isinstance(value, bool | str) else value  # Other clients write false, or "oauth".


class ServerSettings(Section):
    command: str = Field(default="", description="The program to run. No shell is involved.")
    args: tuple[Text, ...] = Field(default=(), description="The program's arguments.")
    cwd: str = Field(default="", description="The folder to start in. Default: the workspace.")
    env: TextMap = Field(default={}, description="Variables for the program.")
    env_file: str = Field(default="", description="A file of NAME=value lines. env wins over it.")
    inherit_env: Globs = Field(
        default=(), description="true passes on all of toolsift's variables, and a list of globs those that fit."
    )
    url: str = Field(
        default="", validation_alias=_also("url", "serverUrl", "httpUrl"), description="The address of a remote server."
    )
    headers: TextMap = Field(default={}, description="The headers to send to the URL.")
    openapi: str = Field(default="", description="The URL or file of an HTTP API's OpenAPI or Swagger spec.")
    base_url: str = Field(default="", description="With openapi: where requests go. Default: as the spec says.")
    credentials: TextMap = Field(
        default={}, repr=False, description="With openapi: a credential for each of its security schemes, by name."
    )
    oauth: OAuthSettings = Field(
        default_factory=OAuthSettings,
        validation_alias=_also("oauth", "auth"),
        description="For a login with an application registered in advance.",
    )
    type: Transport | None = Field(
        default=None, description="stdio, http or sse. Without it, a URL is tried as Streamable HTTP and then as SSE."
    )
    disabled: bool = Field(default=False, description="Keep the entry but leave the server out.")
    description: str = Field(default="", description="One line that tells the model what the server is for.")
    tags: Words = Field(default=(), description="Words to search and filter by.")
    include: Words = Field(
        default=("*",),
        validation_alias=_also("include", "includeTools"),
        description="Globs of tool names. A tool that is not included cannot be seen or called.",
    )
    exclude: Words = Field(
        default=(),
        validation_alias=_also("exclude", "excludeTools", "disabledTools"),
        description="Globs of tools that cannot be seen or called.",
    )
    read_only: bool = Field(default=False, description="Offer only the read-only tools.")
    confirm: Words = Field(default=(), description="Globs of tools that you are asked about before each call.")
    pin: Words = Field(default=(), description="Globs of tools that are listed directly in the search mode.")
    approval: Approval | None = Field(default=None, description="This server's quarantine, in place of the file's.")
    tools: dict[str, ToolSettings] = Field(
        default={}, description="Settings for tools, by name or glob. A list means include."
    )
    timeout: Seconds = Field(default=120, description="Seconds for one call.")
    start_timeout: Seconds = Field(default=120, description="Seconds for starting and listing.")
    idle_timeout: float = Field(
        default=0,
        ge=0,
        allow_inf_nan=False,
        description="Stop the server after this many seconds without a call. 0 means never.",
    )
    sampling: bool = Field(default=False, description="Let the server ask the client's model for completions.")
    shared: bool = Field(
        default=True, description="false gives each HTTP token a connection of its own, closed when idle."
    )
    per_window: bool | None = Field(default=None, description="In place of the top-level perWindow.")
    prefix: bool = Field(default=True, description="false lists its tools and prompts without server__.")
    protocol: Literal["auto", "legacy", "modern"] = Field(
        default="auto", description="Which era of the protocol to try first."
    )

    @model_validator(mode="before")
    @classmethod
    def _list_of_tools_means_include(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("tools"), list):  # GitHub Copilot writes it this way.
            return {"include": value["tools"], **value, "tools": {}}
        return value

    def for_tool(self, name: str) -> ToolSettings:
        """Every entry of `tools` that fits, merged: later patterns over earlier ones, and the exact name over all."""
        if not self.tools:
            return _NO_TOOL_SETTINGS
        fitting = sorted((pattern for pattern in self.tools if matches_any(name, [pattern])), key=name.__eq__)
        chosen = {key: getattr(self.tools[p], key) for p in fitting for key in self.tools[p].model_fields_set}
        return ToolSettings.model_construct(**chosen) if chosen else _NO_TOOL_SETTINGS

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if not (self.command or self.url or self.openapi):
            raise ValueError('it has neither a "command" nor a "url". Add one of them, or "openapi"')
        if self.command and self.url:
            raise ValueError('it has both a "command" and a "url". Remove one of them')
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f'"type": "{self.type}" does not go with its other keys. Remove "type"')
        return self


class SearchSettings(Section):
    semantic: bool = Field(default=True, description="false ranks by keywords alone and downloads no model.")
    semantic_weight: float = Field(
        default=SEMANTIC_WEIGHT, ge=0, le=1, description="From 0, for keywords alone, to 1, for meaning alone."
    )
    model: str = Field(default=MODEL, min_length=1, description="The embedding model: a hub name or a folder.")
    examples: bool = Field(default=True, description="Whether popular servers get the built-in example requests.")


class LogSettings(Section):
    arguments: bool = Field(default=False, description="Whether the log keeps the arguments of calls.")
    days: float = Field(default=30, ge=0, allow_inf_nan=False, description="For how many days the log keeps entries.")


class ResultSettings(Section):
    max_tokens: Count = Field(default=8_000, description="A larger result is stored and previewed. 0 never cuts.")


class ProfileSettings(Section):
    servers: Words = Field(default=("*",), description="Globs of the servers in the profile.")
    exclude_servers: Words = Field(default=(), description="Globs of servers to leave out.")
    include: Words = Field(default=("*",), description="Globs of the tools to offer, by id or name.")
    exclude: Words = Field(default=(), description="Globs of tools to leave out, by id or name.")
    read_only: bool = Field(default=False, description="Offer only the read-only tools.")
    confirm: Words = Field(default=(), description="Globs of more tools that you are asked about before each call.")
    pin: Words = Field(default=(), description="Globs of more tools that are listed directly in the search mode.")
    mode: Mode | None = Field(default=None, description="Which tools are listed, in place of the file's mode.")
    detail: Detail | None = Field(
        default=None, description="How listed tools are trimmed, in place of the file's detail."
    )
    budget: Count | None = Field(
        default=None, description="The tokens that auto may spend, in place of the file's budget."
    )
    defer_over: Count | None = Field(
        default=None, description="The size up to which a tool is listed directly, in place of the file's."
    )


class Settings(Section):
    """The top level, less its servers: those are checked one by one, so that a bad entry disables only itself."""

    mode: Mode = Field(default="search", description="Which tools are listed to the model.")
    detail: Detail = Field(default="full", description="lean or lite trims the tools that are listed.")
    budget: Count = Field(default=3_000, description="The tokens that the mode auto may spend.")
    defer_over: Count = Field(default=0, description="The size in characters up to which a tool is listed directly.")
    scripts: bool = Field(default=True, description="false removes scripts and workflows.")
    results: ResultSettings = Field(default_factory=ResultSettings, description="What happens to large results.")
    profiles: dict[str, ProfileSettings] = Field(
        default={}, description="Named subsets, served by serve --profile NAME or at /mcp/NAME."
    )
    approval: Approval = Field(
        default="first-use", description="The quarantine. strict holds every new or changed tool, and off none."
    )
    daemon: bool = Field(default=True, description="false runs each window and command in a process of its own.")
    per_window: bool = Field(
        default=True, description="false shares a server among the windows whose launch, folder and roots are the same."
    )
    allowed_hosts: Words = Field(default=(), description="Names under which serve --http may be reached.")
    store: str = Field(
        default="",
        repr=False,
        description="A postgresql:// URL, for replicas. Default: a SQLite file in the state folder.",
    )
    log: LogSettings = Field(default_factory=LogSettings, description="What the log keeps.")
    search: SearchSettings = Field(default_factory=SearchSettings, description="How tools are ranked.")
