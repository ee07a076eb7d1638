"""What is kept of a spec in order to call its API. Swagger 2.0 and OpenAPI 3 come to the same form."""

from dataclasses import dataclass, field
from typing import Literal

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
BINARY = "application/octet-stream"


class SpecError(ValueError):
    """A spec, or one part of it, cannot be used. The message is a clause that says why."""


@dataclass(frozen=True)
class Parameter:
    """One named value of a request: a parameter, or a field of its body."""

    name: str
    place: str
    """The spec's `in`, or "body"."""
    style: str = ""
    """Empty for a value that is written as its media type says, or else as JSON."""
    explode: bool = False
    allow_reserved: bool = False
    media_type: str = ""
    is_file: bool = False


@dataclass(frozen=True)
class Body:
    media_type: str
    required: bool
    argument: str = ""
    """The argument that holds all of it. Without one, its fields are arguments."""
    media_type_argument: str = ""
    is_file: bool = False
    takes_json_patch: bool = False


@dataclass(frozen=True)
class Operation:
    """All that it takes to turn one tool's arguments into a request."""

    method: str
    path: str
    parameters: dict[str, Parameter]
    """By the name of the argument."""
    body: Body | None = None
    accept: str = "*/*"
    server: str = ""
    """If it has one of its own."""
    security: list[dict[str, list[str]]] | None = None
    """Alternatives, each with the scopes of its schemes. None where the spec says nothing."""

    @property
    def reads(self) -> bool:
        return self.method in ("GET", "HEAD")


@dataclass(frozen=True)
class Scheme:
    """A way to authenticate. The first three kinds are an API key, by where it goes."""

    kind: Literal["header", "query", "cookie", "basic", "bearer", "unsupported"]
    name: str = ""
    token_url: str = ""
    """Where OAuth's client credentials flow gets a token."""
    description: str = ""


@dataclass(frozen=True)
class Api:
    server: str
    """As the spec has it, so it may be relative to the spec's own address."""
    operations: dict[str, Operation] = field(default_factory=dict)
    """By the name of the tool."""
    schemes: dict[str, Scheme] = field(default_factory=dict)


def essence(media_type: str) -> str:
    """A media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    endings = ("json", "jsonl", "json-seq", "xml", "yaml", "javascript", "graphql", "toml", "sql", "urlencoded")
    return essence(media_type).startswith("text/") or essence(media_type).endswith(endings)


def is_true(flag: object) -> bool:
    """Some specs quote their booleans."""
    return flag is True or (isinstance(flag, str) and flag.lower() == "true")
