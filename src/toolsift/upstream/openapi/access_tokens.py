"""OAuth's client credentials grant: a client's id and secret in exchange for an access token."""

import json
import math
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote_plus

import anyio
import httpx2

from toolsift import masking
from toolsift.catalog.tool import Json, as_object, as_text
from toolsift.errors import NoAnswerError
from toolsift.openapi.request import USER_AGENT
from toolsift.openapi.urls import origin_of
from toolsift.text import quoted
from toolsift.upstream.openapi.exchange import Answer, exchange

_ANSWER_BYTES = 2**20
_MARGIN = 0.9
"""The share of a token's life for which it is used."""


class AccessTokens:
    """The tokens of one server, kept in memory until they expire or are refused."""

    def __init__(self) -> None:
        self._tokens: dict[tuple[str, ...], tuple[str, float]] = {}
        self._lock = anyio.Lock()

    async def get(self, client: httpx2.AsyncClient, url: str, credential: str, scopes: Sequence[str]) -> str:
        async with self._lock:  # Calls that arrive together share one request.
            token, expiry = self._tokens.get(key := (url, credential, *sorted(scopes)), ("", 0))
            if not token or anyio.current_time() >= expiry:
                try:
                    token, seconds = await _request(client, url, credential, scopes)
                except NoAnswerError as error:
                    raise NoAnswerError(f"no access token could be had: {error}", may_have_run=False) from None
                masking.remember(token)
                self._tokens[key] = token, anyio.current_time() + seconds * _MARGIN
            return token

    def drop(self, tokens: Sequence[str]) -> bool:
        """Whether any of them was one of ours."""
        before = len(self._tokens)
        self._tokens = {key: kept for key, kept in self._tokens.items() if kept[0] not in tokens}
        return len(self._tokens) < before


async def _request(client: httpx2.AsyncClient, url: str, credential: str, scopes: Sequence[str]) -> tuple[str, float]:
    if not url:
        raise NoAnswerError('the spec\'s "tokenUrl" is not a web address', may_have_run=False)
    client_id, _, secret = credential.partition(":")
    form = {"grant_type": "client_credentials", **({"scope": " ".join(scopes)} if scopes else {})}
    headers = {"User-Agent": USER_AGENT, "Accept": "application/json"}
    basic = {"Authorization": "Basic " + b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()}
    answer = await exchange(client, httpx2.Request("POST", url, headers=headers | basic, data=form), _ANSWER_BYTES)
    if answer.response.is_client_error:  # Every issuer has to take Basic, but many take only the form.
        form |= {"client_id": client_id, "client_secret": secret}
        answer = await exchange(client, httpx2.Request("POST", url, headers=headers, data=form), _ANSWER_BYTES)
    granted = _fields(answer)
    if not (token := as_text(granted.get("access_token"))) or not token.isprintable():
        code = f" {quoted(granted['error'])}" if "error" in granted else ""
        reason = f'{origin_of(url)} answered HTTP {answer.response.status_code}{code}. Check its "credentials"'
        raise NoAnswerError(masking.masked(reason), may_have_run=False)
    with suppress(TypeError, ValueError, KeyError):
        return token, float(granted["expires_in"])
    return token, math.inf


def _fields(answer: Answer) -> Json:
    try:
        return as_object(json.loads(answer.data))
    except (ValueError, RecursionError):
        return {}
