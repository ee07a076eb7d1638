"""The keys of the config file, with their types and defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from toolsift.defaults import MODEL, SEMANTIC_WEIGHT
from toolsift.text import compact_json, matches_any

# Clients spell the same transport in several ways.
_TRANSPORTS = {"streamable-http": "http", "streamable_http": "http", "streamablehttp": "http", "local": "stdio"}


def _as_text(value: object) -> object:
    return compact_json(value) if isinstance(value, int | float) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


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
    description: str = ""
    keywords: Words = ()
    category: str = ""
    effect: Literal["read", "write"] | None = None
    arguments: dict[str, Any] = {}


_NO_TOOL_SETTINGS = ToolSettings.model_construct()


class OAuthSettings(Section):
    client_id: Text = Field(default="", validation_alias=_also("clientId", "CLIENT_ID"))
    client_secret: Text = Field(default="", validation_alias=_also("clientSecret", "CLIENT_SECRET"), repr=False)
    scopes: Words = ()
    callback_port: int = Field(default=0, ge=0, le=65535)

    @model_validator(mode="before")
    @classmethod
    def _a_switch_sets_nothing(cls, value: Any) -> Any:
        return {} if isinstance(value, bool | str) else value  # other clients write false, or "oauth"


class ServerSettings(Section):
    command: str = ""
    args: tuple[Text, ...] = ()
    cwd: str = ""
    env: TextMap = {}
    env_file: str = ""
    url: str = Field("", validation_alias=_also("url", "serverUrl", "httpUrl"))
    headers: TextMap = {}
    oauth: OAuthSettings = Field(default_factory=OAuthSettings, validation_alias=_also("oauth", "auth"))
    type: Transport | None = None
    disabled: bool = False
    description: str = ""
    tags: Words = ()
    include: Words = Field(("*",), validation_alias=_also("include", "includeTools"))
    exclude: Words = Field((), validation_alias=_also("exclude", "excludeTools", "disabledTools"))
    read_only: bool = False
    confirm: Words = ()
    pin: Words = ()
    approval: Approval | None = None
    tools: dict[str, ToolSettings] = {}
    timeout: Seconds = 120
    start_timeout: Seconds = 120
    idle_timeout: float = Field(default=0, ge=0, allow_inf_nan=False)
    sampling: bool = False
    shared: bool = True
    prefix: bool = True
    protocol: Literal["auto", "legacy", "modern"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _list_of_tools_means_include(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("tools"), list):  # as GitHub Copilot writes it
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
        if not self.command and not self.url:
            raise ValueError('it has neither a "command" nor a "url". Add one of them')
        if self.command and self.url:
            raise ValueError('it has both a "command" and a "url". Remove one of them')
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f'"type": "{self.type}" does not go with its other keys. Remove "type"')
        return self


class SearchSettings(Section):
    semantic: bool = True
    semantic_weight: float = Field(default=SEMANTIC_WEIGHT, ge=0, le=1)
    model: str = Field(default=MODEL, min_length=1)


class LogSettings(Section):
    arguments: bool = False
    days: float = Field(default=30, ge=0, allow_inf_nan=False)


class ResultSettings(Section):
    max_tokens: Count = 8_000


class ProfileSettings(Section):
    servers: Words = ("*",)
    exclude_servers: Words = ()
    include: Words = ("*",)
    exclude: Words = ()
    read_only: bool = False
    confirm: Words = ()
    pin: Words = ()
    mode: Mode | None = None
    detail: Detail | None = None
    budget: Count | None = None
    defer_over: Count | None = None


class Settings(Section):
    """The top level, less its servers: those are checked one by one, so that a bad entry disables only itself."""

    mode: Mode = "search"
    detail: Detail = "full"
    budget: Count = 3_000
    defer_over: Count = 0
    scripts: bool = True
    results: ResultSettings = Field(default_factory=ResultSettings)
    profiles: dict[str, ProfileSettings] = {}
    approval: Approval = "first-use"
    allowed_hosts: Words = ()
    store: str = Field(default="", repr=False)
    log: LogSettings = Field(default_factory=LogSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
