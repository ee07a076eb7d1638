"""Where a spec first sent credentials. Whoever can change the spec later must not be able to redirect them."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from toolsift.config import paths
from toolsift.config.address import ApiAddress
from toolsift.config.files import write_atomically
from toolsift.errors import UpstreamError
from toolsift.openapi.api import Api, Scheme
from toolsift.openapi.credentials import needs_token
from toolsift.openapi.urls import absolute, base_of, origin_of
from toolsift.text import quoted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Destinations:
    """Origins, as a spec names them. Without a spec's `servers`, or a token URL of its own, one is empty."""

    api: str
    issuers: dict[str, str]
    """The origin of each security scheme's token URL."""


_FORMAT = TypeAdapter(Destinations)


def token_url(address: ApiAddress, api: Api, scheme: Scheme) -> str:
    return absolute(scheme.token_url, base_of(api, None, address.spec, address.base_url)) if scheme.token_url else ""


def remembered(address: ApiAddress) -> Destinations | None:
    try:
        return _FORMAT.validate_json(_file(address).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        return Destinations("", {})  # With a damaged file, no destination is trusted.


def check(address: ApiAddress, api: Api) -> None:
    """Refuse a spec that would send the user's credentials somewhere new. The first one seen is taken at its word."""
    issuers = {name: origin_of(token_url(address, api, scheme)) for name, scheme in api.schemes.items()}
    named = Destinations(origin_of(base_of(api, None, address.spec, "")), issuers)
    if (first := remembered(address)) is None:
        _remember(address, named)
        return
    if address.has_credentials and not address.base_url and named.api not in ("", first.api):
        raise UpstreamError(
            f"it now names {named.api}, not {first.api or 'what it did'}, so no credentials were sent. "
            'Set "baseUrl" to the address that is right'
        )
    for name, credential in address.credentials.items():
        trusted = (first.issuers.get(name), origin_of(address.base_url) or first.api)
        if name in issuers and needs_token(api.schemes[name], credential) and issuers[name] not in trusted:
            raise UpstreamError(
                f"it now sends {quoted(name)} to {issuers[name]}, so no credentials were sent. "
                f"If that is right, delete {_file(address)}"
            )


def _remember(address: ApiAddress, named: Destinations) -> None:
    try:
        paths.state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        _file(address).parent.mkdir(exist_ok=True)
        write_atomically(_file(address), _FORMAT.dump_json(named))
    except OSError as error:
        logger.warning('A change of the host in a spec would go unnoticed (%s). Set its server\'s "baseUrl".', error)


def _file(address: ApiAddress) -> Path:
    """Named by the spec alone, so that it outlasts a change of the credentials."""
    return paths.state_folder() / "openapi" / f"{hashlib.sha256(address.spec.encode()).hexdigest()[:32]}.json"
