"""Logins to servers that use OAuth: where they are kept, how one is made, and what to say when one fails.

The SDK runs the protocol. It reads the store before every request and holds a lock in it while it refreshes, so
gateways share a login and notice a new one by themselves.
"""

import hashlib
import json
import math
import re
import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp.client import oauth as sdk

from toolsift.config import paths
from toolsift.config.address import Endpoint
from toolsift.config.files import write_atomically
from toolsift.config.settings import OAuthSettings
from toolsift.errors import ConfigError, LoginRequiredError, NoAnswerError, UpstreamError
from toolsift.text import command_line, compact_json, one_line
from toolsift.upstream.http_client import client_options
from toolsift.wording import NextStep

_APPROVAL_SECONDS = 600
_PROBE_SECONDS = 15
_PLAIN_SCOPE = re.compile(r"\w[\w:./-]{0,199}", re.ASCII)  # A server's words end up in a command.
_MOST_SCOPES = 20
_KEY_ADVICE = 'If it takes an API key, put that in its "headers"'
_ADVICE = {
    "pkce_not_advertised": 'If it has PKCE all the same, as Microsoft Entra ID does, set "assumePkce": true',
    "issuer_mismatch": 'If you trust it, name it in "issuer"',
    "resource_mismatch": 'If you know the right one, name it in "resource"',
}
# Without these Google gives no refresh token, and the login ends after an hour.
_ISSUERS_PARAMS = {"accounts.google.com": {"access_type": "offline", "prompt": "consent"}}


@dataclass(frozen=True)
class PendingLogin:
    """A login that waits for the user."""

    url: str
    local_url: str
    """Redirects to `url`. Other users can read a browser's command line, so it is given this one."""
    redirect_uri: str
    state: str = field(repr=False)

    async def deliver(self, pasted: str) -> str:
        """Make the request that a browser on another machine could not. Returns what is wrong with it, if anything."""
        query = pasted.strip().strip("'\"").partition("?")[2].partition("#")[0]
        answer = dict(parse_qsl(query))
        if not (query.isprintable() and {"code", "error"} & answer.keys()):
            return f"That is not the address that the browser ended on, which starts with {self.redirect_uri}?"
        if answer.get("state") != self.state:
            return "That address is cut short, or belongs to another login."
        async with httpx2.AsyncClient(trust_env=False) as client:
            await client.get(f"{self.redirect_uri}?{query}")
        return ""


class Login:
    """The login to one server. No folder is made for it until the user starts to make it."""

    def __init__(self, server: str, endpoint: Endpoint) -> None:
        self._server = server
        self._endpoint = endpoint
        key = hashlib.sha256(compact_json([server, endpoint.url]).encode()).hexdigest()[:32]
        self._folder = paths.state_folder() / "logins" / key
        self._challenge_file = paths.state_folder() / "challenges" / f"{key}.json"

    async def exists(self) -> bool:
        """Whether tokens are stored. The server may no longer take them."""
        try:
            return bool(await self._user().get_tokens())
        except sdk.OAuthError:
            return False

    def auth(self) -> httpx2.Auth | None:
        """For the server's HTTP client. It never asks the user for anything."""
        try:
            return None if has_own_credentials(self._endpoint) else self._user()
        except sdk.OAuthError:  # OAuth is stricter about URLs than HTTP is.
            return None

    def translate(self, error: BaseException) -> UpstreamError | None:
        if not isinstance(error, sdk.OAuthError):
            return None
        if isinstance(error, sdk.AuthorizationRequiredError):
            return self._required(error)
        if _is_store_failure(error):
            return NoAnswerError(self._unreadable(), may_have_run=False)
        if isinstance(error, sdk.OAuthUnavailableError):
            when = f"in {math.ceil(error.retry_after)} s" if error.retry_after else "shortly"
            reason = f"its login could not be renewed ({_detail(error)}). It is kept: try again {when}"
            return NoAnswerError(reason, may_have_run=False)
        return LoginRequiredError(f"its login does not work ({_detail(error)})", step=self._step())

    async def make(
        self, settings: OAuthSettings, more_scopes: Sequence[str], approve: Callable[[PendingLogin], Awaitable[None]]
    ) -> None:
        """`approve` sends the user to the issuer. It is cancelled when the answer arrives."""
        if odd := [scope for scope in (*settings.scopes, *more_scopes) if not re.fullmatch(r"[!#-\[\]-~]+", scope)]:
            raise UpstreamError(f"{compact_json(odd[0])} is not a scope. Give each one by itself, with no spaces.")

        async def open_url(local_url: str) -> None:
            pending = steps.pending
            await approve(PendingLogin(pending.url, local_url, pending.redirect_uri, pending.state))

        try:
            challenge = await self._challenge() or self._kept_challenge()
            steps = _Steps(settings, more_scopes, challenged=challenge is not None)
            try:
                user = self._user(settings, steps)
            except ValueError as error:
                raise ConfigError(f'The "oauth" of {self._server} cannot be used: {error}.') from None
            await sdk.authorize_in_browser(user, challenge, open_url=open_url, timeout=_APPROVAL_SECONDS)
        except sdk.OAuthError as error:
            raise UpstreamError(f"Could not log in to {self._server}: {self._why_not_made(error)}.") from None

    async def forget(self) -> bool | None:
        """Whether the issuer revoked the tokens too, or None if there were none."""
        if not self._folder.exists():
            return None
        try:
            user = self._user()
            revoked = await user.delete_tokens() if await user.get_tokens() else None
        except sdk.OAuthError:  # A damaged store has to go as well.
            revoked = False
        try:
            shutil.rmtree(self._folder)
        except OSError as error:
            raise UpstreamError(f"Could not delete {self._folder}: {error.strerror}.") from None
        return revoked

    def _user(self, settings: OAuthSettings | None = None, steps: sdk.OAuthSteps | None = None) -> sdk.UserAuth:
        url = self._endpoint.url
        app = sdk.OAuthApp(
            "toolsift",
            store=_Store(self._folder),
            server_settings={url: _for_sdk(settings)} if settings else None,
            client_metadata_url=(settings.client_metadata_url or None) if settings else None,
            steps=steps,
            http_client_factory=lambda: httpx2.AsyncClient(**client_options(self._endpoint.environment)),
        )
        return app.auth(url, user_id="local")

    async def _challenge(self) -> sdk.Challenge | None:
        """The SDK would ask by POST alone and without the server's headers, which misses some SSE servers."""
        url = self._endpoint.url
        headers = httpx2.Headers({"Accept": "application/json, text/event-stream"})
        headers.update(self._endpoint.headers)
        options = client_options(self._endpoint.environment)
        options["timeout"] = _PROBE_SECONDS
        async with httpx2.AsyncClient(headers=headers, **options) as client:
            for method, body in (("POST", {"jsonrpc": "2.0", "id": 0, "method": "ping"}), ("GET", None)):
                try:
                    async with client.stream(method, url, json=body) as response:
                        if challenge := sdk.Challenge.from_response(response, url):
                            return challenge
                except (httpx2.HTTPError, httpx2.InvalidURL):
                    break  # Discovery will say what is wrong.
        return None

    def _keep(self, challenge: sdk.Challenge) -> None:
        """Some servers say where to log in only when they refuse a call, and `login` must not make one."""
        with suppress(OSError):  # The call's own error matters more.
            if challenge != self._kept_challenge():
                self._challenge_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(self._challenge_file, compact_json(challenge.params).encode())

    def _kept_challenge(self) -> sdk.Challenge | None:
        with suppress(OSError, ValueError):
            return sdk.Challenge(server_url=self._endpoint.url, params=json.loads(self._challenge_file.read_bytes()))
        return None

    def _required(self, error: sdk.AuthorizationRequiredError) -> LoginRequiredError:
        challenge = error.challenge
        if challenge and challenge.insufficient_scope:
            scopes = [scope for scope in challenge.scopes if _PLAIN_SCOPE.fullmatch(scope)][:_MOST_SCOPES]
            return LoginRequiredError("its login does not allow this", step=self._step(scopes))
        if challenge:
            self._keep(challenge)
        if error.reason != "no_tokens":
            return LoginRequiredError("its login has expired or was revoked", step=self._step())
        if challenge and challenge.resource_metadata_url:
            return LoginRequiredError("it needs a login", step=self._step())
        # A bare 401 comes from an early OAuth server as well as from one that wants a key.
        return LoginRequiredError(
            'it answered HTTP 401 (Unauthorized). Check the credentials in its "headers". Or it may use OAuth',
            step=self._step(),
        )

    def _step(self, scopes: Sequence[str] = ()) -> NextStep:
        return NextStep("login", command("login", self._server, self._endpoint, scopes))

    def _unreadable(self) -> str:
        start_over = command("logout", self._server, self._endpoint)
        return f"{self._folder} cannot be read or written. Check its permissions, or start over with `{start_over}`"

    def _why_not_made(self, error: sdk.OAuthError) -> str:
        if isinstance(error.__cause__, UpstreamError):  # The SDK wraps what our own steps raise.
            return str(error.__cause__)
        if _is_store_failure(error):
            return self._unreadable()
        if isinstance(error, sdk.PreRegistrationRequiredError):
            return (
                f"{one_line(error.issuer, 200)} does not let applications register themselves. Register one there with "
                'the redirect URI http://127.0.0.1:8976/callback, and add "oauth": {"clientId": "...", '
                f'"callbackPort": 8976}} to the server\'s entry. {_KEY_ADVICE} instead'
            )
        if advice := _ADVICE.get(error.reason):
            return f'{_detail(error)}. {advice}, under the server\'s "oauth"'
        return {
            "access_denied": "access was denied",
            "expired": f"it was not approved within {_APPROVAL_SECONDS // 60} minutes",
            "insecure_server_url": 'a login is not sent over plain HTTP. Start its "url" with https://',
        }.get(error.reason) or _detail(error)


class _Store(sdk.FileOAuthStore):
    """The SDK's store, except that reading creates nothing."""

    def __init__(self, folder: Path) -> None:
        # Encryption would gain nothing, since its key would lie beside it.
        super().__init__(folder, encryption_key=None)
        self._folder = folder

    async def get(self, key: sdk.StoreKey) -> str | None:
        return await super().get(key) if self._folder.exists() else None


class _Steps(sdk.OAuthSteps):
    """Where making a login departs from the SDK's way."""

    pending: sdk.PendingAuthorization

    def __init__(self, settings: OAuthSettings, more_scopes: Sequence[str], *, challenged: bool) -> None:
        self._settings = settings
        self._more_scopes = more_scopes
        self._challenged = challenged

    async def discover(self, ctx: sdk.StepContext, /) -> sdk.Discovery:
        try:
            discovery = await super().discover(ctx)
        except sdk.OAuthError as error:
            if not self._challenged and error.reason in ("metadata_not_found", "insecure_server_url"):
                raise UpstreamError('it does not ask for a login. If it should, check its "url"') from None
            raise
        issuer = discovery.authorization_server
        # Where nothing is published the SDK guesses the endpoints. Real metadata has more fields than it models.
        if not issuer.model_extra and issuer.token_endpoint == f"{issuer.issuer}/token":
            raise UpstreamError(f"it does not say where to log in. {_KEY_ADVICE}")
        return discovery

    async def select_scopes(self, ctx: sdk.StepContext, discovery: sdk.Discovery, /) -> list[str]:
        scopes = await super().select_scopes(replace(ctx, additional_scopes=self._more_scopes), discovery)
        # The SDK leaves this out when the user names the scopes, and the login could then not be renewed.
        if scopes and "offline_access" in discovery.authorization_server.scopes_supported:
            return list(dict.fromkeys([*scopes, "offline_access"]))
        return scopes

    async def get_client(
        self, ctx: sdk.StepContext, discovery: sdk.Discovery, scopes: Sequence[str], /
    ) -> sdk.RegisteredClient:
        if not self._settings.client_id:
            return await super().get_client(ctx, discovery, scopes)
        # Given this way it is stored with the tokens, so a gateway needs no settings to refresh them.
        return sdk.RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=self._settings.client_id,
            client_secret=self._settings.client_secret or None,
        )

    async def start_authorization(
        self, ctx: sdk.StepContext, discovery: sdk.Discovery, /, *args: Any, **params: str | None
    ) -> sdk.PendingAuthorization:
        ours = authorization_params(discovery.authorization_server.issuer, self._settings)
        self.pending = await super().start_authorization(ctx, discovery, *args, **ours | params)
        return self.pending


def authorization_params(issuer: str, settings: OAuthSettings) -> dict[str, str | None]:
    """What is added to the address that the user opens. None takes a parameter out."""
    params = _ISSUERS_PARAMS.get(urlsplit(issuer).netloc, {}) | settings.authorization_params
    return {name: value or None for name, value in params.items()}


def has_own_credentials(endpoint: Endpoint) -> bool:
    return "authorization" in map(str.lower, endpoint.headers) or "@" in urlsplit(endpoint.url).netloc


def command(verb: str, server: str, endpoint: Endpoint, scopes: Sequence[str] = ()) -> str:
    options = [*(word for scope in scopes for word in ("--scope", scope)), *endpoint.config_options]
    words = [*options, "--", server] if server.startswith("-") else [server, *options]
    return command_line(["toolsift", verb, *words])


def _for_sdk(settings: OAuthSettings) -> sdk.ServerSettings:
    # The issuer's hash in the path keeps one issuer from posing as another, but nobody could register it by hand.
    registered = bool(settings.client_id or settings.client_metadata_url)
    path = "callback" if registered else "{issuer_hash}/callback"
    return sdk.ServerSettings(
        redirect_uri=settings.redirect_uri or f"http://127.0.0.1:{settings.callback_port}/{path}",
        allow_fixed_redirect_uri=registered or bool(settings.redirect_uri),
        client_registration="metadata_document" if settings.client_metadata_url else "auto",
        scopes=settings.scopes or None,
        issuer=settings.issuer or None,
        # An issuer that serves many tenants may name itself with a placeholder. The user's word counts for more.
        skip_issuer_metadata_validation=bool(settings.issuer),
        resource=settings.resource or None,
        assume_pkce_support=settings.assume_pkce,
    )


def _is_store_failure(error: sdk.OAuthError) -> bool:
    return error.reason.startswith("store_")


def _detail(error: sdk.OAuthError) -> str:
    """Only the SDK's first sentence: the rest is advice for programmers, and an issuer's own words may echo a token."""
    sentence = one_line(str(error).split(". ")[0], 300)
    return sentence[:1].lower() + sentence[1:]
