"""Call one operation: find its address and credentials, send the request, and make a result of the answer."""

from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2

from toolsift import limits
from toolsift.catalog.tool import Json
from toolsift.config.address import ApiAddress
from toolsift.errors import UpstreamError
from toolsift.masking import masked
from toolsift.openapi import credentials, request
from toolsift.openapi.api import Api, Operation
from toolsift.openapi.response import result_of
from toolsift.openapi.urls import base_of, origin_of
from toolsift.upstream.openapi.access_tokens import AccessTokens
from toolsift.upstream.openapi.destinations import token_url
from toolsift.upstream.openapi.exchange import MOST_REDIRECTS, Answer, SendTrace, exchange

NO_ADDRESS = 'The spec does not say where its API is. Set "baseUrl" for this server.'


class ApiCaller:
    """One version of a spec, with the user's address and credentials for it."""

    def __init__(self, address: ApiAddress, api: Api, tokens: AccessTokens) -> None:
        self.api = api
        self._address = address
        self._tokens = tokens
        self._origin = origin_of(base_of(api, None, address.spec, address.base_url))
        self._secrets = {form for secret in _secrets_of(address) for form in credentials.secrets_in(secret)}

    async def call(self, client: httpx2.AsyncClient, operation: Operation, arguments: Json, trace: SendTrace) -> Json:
        base = self._base(operation)
        request.refuse_other_routes(self.api, operation, arguments)
        for may_renew in (operation.reads, False):
            values = await self._credentials(client, operation)
            placed = [credentials.placed(self.api.schemes[name], value) for name, value in values.items()]
            sent = request.build(operation, arguments, base, self._address.headers, placed)
            answer = await exchange(client, sent, limits.MESSAGE_BYTES, trace)
            # A token may be revoked before its time. The next call gets a new one, and a read is that call at once.
            if not (answer.response.status_code == 401 and self._tokens.drop([*values.values()]) and may_renew):
                break
        if operation.reads:
            answer = await _redirected(client, answer, [(p.name, value) for p, value in placed if p.place == "query"])
        secrets = self._secrets.union(*map(credentials.secrets_in, values.values()))
        return result_of(operation, answer.response, answer.data, secrets)

    def _base(self, operation: Operation) -> str:
        if not (base := base_of(self.api, operation, self._address.spec, self._address.base_url)):
            raise UpstreamError(f"Nothing was sent. {NO_ADDRESS}")
        if self._address.has_credentials and origin_of(base) != self._origin:
            raise UpstreamError(
                f"Nothing was sent: this operation is at {origin_of(base)}, and credentials go only to "
                f'{self._origin or "a baseUrl"}. The user can add the spec as a second server, with that "baseUrl".'
            )
        return base

    async def _credentials(self, client: httpx2.AsyncClient, operation: Operation) -> dict[str, str]:
        values = {}
        for name, scopes in credentials.chosen(operation, self._address.credentials).items():
            scheme, values[name] = self.api.schemes[name], self._address.credentials[name]
            if credentials.needs_token(scheme, values[name]):
                url = token_url(self._address, self.api, scheme)
                values[name] = await self._tokens.get(client, url, values[name], scopes)
        return values


def _secrets_of(address: ApiAddress) -> list[str]:
    """Most headers and arguments are no secret, and an answer may well have "application/json" or a version in it."""
    values = [*address.headers.values(), *address.fixed_values]
    for url in map(urlsplit, (address.spec, address.base_url)):
        values += [unquote(url.password or ""), *(value for _, value in parse_qsl(url.query))]
    return [*address.credentials.values(), *(value for value in values if masked(value) != value)]


async def _redirected(client: httpx2.AsyncClient, answer: Answer, keys: Sequence[tuple[str, str]]) -> Answer:
    """Follow a read's redirects while they stay within the origin. One that leaves it is the result."""
    first = answer.response.request
    for _ in range(MOST_REDIRECTS):
        if origin_of(answer.redirect) != origin_of(str(first.url)):
            break
        try:
            url = httpx2.URL(answer.redirect)
        except httpx2.InvalidURL:
            break
        url = url.copy_merge_params(missing) if (missing := {k: v for k, v in keys if k not in url.params}) else url
        again = httpx2.Request(first.method, url, headers=first.headers, content=first.content or None)
        answer = await exchange(client, again, limits.MESSAGE_BYTES)
    return answer
