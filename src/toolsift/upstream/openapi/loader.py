"""An API's HTTP client, and the two ways to learn how to call it: from its spec, or from a stored catalog."""

import anyio
import httpx2
from pydantic import TypeAdapter, ValidationError

from toolsift.catalog.tool import Catalog
from toolsift.config.address import ApiAddress
from toolsift.openapi import credentials
from toolsift.openapi.api import Api
from toolsift.openapi.conversion import Converted
from toolsift.openapi.urls import base_of, origin_of
from toolsift.upstream.http_client import client_options
from toolsift.upstream.openapi import destinations
from toolsift.upstream.openapi.access_tokens import AccessTokens
from toolsift.upstream.openapi.calling import NO_ADDRESS, ApiCaller
from toolsift.upstream.openapi.reading import read_spec

_STATE = TypeAdapter(Api)


class ApiLoader:
    """Reads a spec with its own HTTP client, which calls use too. Making one blocks, and its maker closes `client`."""

    def __init__(self, address: ApiAddress) -> None:
        self._address = address
        self._tokens = AccessTokens()
        self.client = httpx2.AsyncClient(**client_options(address.environment))

    async def resume(self, state: str) -> ApiCaller | None:
        """From a catalog's `upstream_state`. None if there is none, or none that this version reads."""

        def resumed() -> ApiCaller | None:
            api = _api_of(state)
            return self._checked(api) if api else None

        return await anyio.to_thread.run_sync(resumed)

    async def read(self, earlier_state: str) -> tuple[Catalog, ApiCaller]:
        def api_origin() -> str:
            # A replica may never have read the spec itself, and then goes by what another has stored.
            if not destinations.remembered(self._address) and (earlier := _api_of(earlier_state)):
                destinations.check(self._address, earlier)
            first = destinations.remembered(self._address)
            return origin_of(self._address.base_url) or (first.api if first else "")

        converted = await read_spec(self._address, self.client, await anyio.to_thread.run_sync(api_origin))
        return await anyio.to_thread.run_sync(lambda: (self._catalog(converted), self._checked(converted.api)))

    def _checked(self, api: Api) -> ApiCaller:
        credentials.check(api.schemes, self._address.credentials)
        destinations.check(self._address, api)
        return ApiCaller(self._address, api, self._tokens)

    def _catalog(self, converted: Converted) -> Catalog:
        has_no_address = not base_of(converted.api, None, self._address.spec, self._address.base_url)
        return Catalog(
            converted.tools,
            converted.instructions,
            capabilities={"tools": {}},
            warnings=[NO_ADDRESS] * has_no_address + converted.warnings,
            upstream_state=_STATE.dump_json(converted.api, exclude_defaults=True).decode(),
        )


def _api_of(state: str) -> Api | None:
    try:
        return _STATE.validate_json(state)
    except ValidationError:
        return None
