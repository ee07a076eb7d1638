"""A spec's security schemes, and how the user's credential for each goes into a request."""

import base64
from collections.abc import Collection, Mapping
from typing import Any

from toolsift.catalog.tool import Json, as_object, as_text
from toolsift.errors import UpstreamError
from toolsift.openapi.api import Operation, Parameter, Scheme, SpecError
from toolsift.openapi.prose import plain
from toolsift.openapi.references import Spec
from toolsift.openapi.styles import TOKEN
from toolsift.text import did_you_mean, one_line, quoted, some

_SHORTEST_MASKED = 8
"""A password such as "admin" is also a word, which answers must keep."""


def schemes_of(spec: Spec) -> dict[str, Scheme]:
    declared = spec.root.get("securityDefinitions") or as_object(spec.root.get("components")).get("securitySchemes")
    schemes = {}
    for name, scheme in as_object(declared).items():
        try:
            schemes[name] = _scheme(spec.follow(scheme))
        except SpecError:
            schemes[name] = Scheme("unsupported")
    return schemes


def check(schemes: Mapping[str, Scheme], credentials: Mapping[str, str]) -> None:
    for name, value in credentials.items():
        if name not in schemes:
            known = f"It has {some(list(map(quoted, schemes)))}" if schemes else 'It has none, so use "headers"'
            hint = did_you_mean(name, schemes)
            raise UpstreamError(f'"credentials" names {quoted(name)}, which is no scheme of its spec.{hint} {known}')
        if schemes[name].kind == "unsupported":
            raise UpstreamError(f'toolsift cannot use the scheme {quoted(name)}. Send the credential in "headers"')
        if not value.isprintable():
            raise UpstreamError(f"the credential for {quoted(name)} cannot be sent. Keep it to one line")


def wanted(scheme: Scheme) -> str:
    """What the user has to give, in words."""
    if scheme.token_url:
        return "CLIENT_ID:CLIENT_SECRET, or an access token"
    words = {"basic": "USER:PASSWORD", "bearer": "a bearer token", "unsupported": 'not supported; use "headers"'}
    place = "query parameter" if scheme.kind == "query" else scheme.kind
    return words.get(scheme.kind) or f"an API key, sent as the {place} {quoted(scheme.name)}"


def chosen(operation: Operation, configured: Collection[str]) -> dict[str, list[str]]:
    """The schemes to use, with their scopes: the first alternative that the user has all of, or else most of."""
    if operation.security is None:
        return {name: [] for name in configured}
    had = [({n: scopes for n, scopes in option.items() if n in configured}, option) for option in operation.security]
    complete = (own for own, option in had if own and own == option)
    return next(complete, None) or max((own for own, _ in had), key=len, default={})


def needs_token(scheme: Scheme, credential: str) -> bool:
    """Whether it is a client's id and secret, to be exchanged for an access token."""
    return bool(scheme.token_url) and ":" in credential


def placed(scheme: Scheme, credential: str) -> tuple[Parameter, str]:
    if scheme.kind == "basic":
        return Parameter("Authorization", "header"), f"Basic {_basic(credential)}"
    if scheme.kind == "bearer":
        has_prefix = credential.lower().startswith("bearer ")
        return Parameter("Authorization", "header"), credential if has_prefix else f"Bearer {credential}"
    return Parameter(scheme.name, scheme.kind), credential


def secrets_in(credential: str) -> set[str]:
    """The forms in which an API may repeat it: whole, without "token " or a user's name, and encoded for Basic."""
    forms = {credential, credential.rpartition(" ")[2], credential.partition(":")[2], _basic(credential)}
    return {form for form in forms if len(form) >= _SHORTEST_MASKED}


def _basic(credential: str) -> str:
    return base64.b64encode((credential if ":" in credential else f"{credential}:").encode()).decode()


def _scheme(declared: Json) -> Scheme:
    kind, description = as_text(declared.get("type")).lower(), one_line(plain(declared.get("description")), 160)
    place: Any = declared.get("in")
    name = as_text(declared.get("name"))
    if kind == "http":
        kind = as_text(declared.get("scheme")).lower()
    if kind == "apikey" and ((place == "query" and name) or (place in ("header", "cookie") and TOKEN.fullmatch(name))):
        return Scheme(place, name, description=description)
    if kind == "basic":
        return Scheme("basic", description=description)
    if kind in ("bearer", "oauth2", "openidconnect"):
        flow = as_object(as_object(declared.get("flows")).get("clientCredentials"))
        token_url = (declared if declared.get("flow") == "application" else flow).get("tokenUrl")
        return Scheme("bearer", token_url=as_text(token_url), description=description)
    return Scheme("unsupported", description=description)
