"""Run a config that is not saved yet, to learn which servers work and what they and toolsift would list."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2

from toolsift.catalog.tool import Catalog, as_object
from toolsift.cli import output
from toolsift.cli.common import with_workspace
from toolsift.clients.move import Trial
from toolsift.config.address import Endpoint
from toolsift.config.load import Config
from toolsift.gateway.workspace import Workspace
from toolsift.shell import progress
from toolsift.upstream.http_client import client_options
from toolsift.upstream.oauth import Login
from toolsift.wording import FOR_TERMINAL

_PROBE_SECONDS = 5


def try_servers(config: Config, names: set[str]) -> dict[str, Trial]:
    async def run(workspace: Workspace) -> dict[str, Trial]:
        await progress.list_servers(
            output, [workspace.servers[name] for name in sorted(names) if workspace.servers[name].usable]
        )
        trials = await outcomes(workspace, names)
        for name, trial in trials.items():
            if isinstance(address := config.servers[name].address, Endpoint) and not (trial.failure or trial.has_login):
                trials[name] = replace(trial, offers_login=await _offers_login(address))
        return trials

    return with_workspace(_on_trial(config), run) if names else {}


async def outcomes(workspace: Workspace, names: Iterable[str]) -> dict[str, Trial]:
    """What came of listing these servers, which the caller has just done."""
    trials = {}
    for name in names:
        server, view = workspace.servers[name], workspace.view().servers[name]
        catalog = Catalog([dict(tool.definition) for tool in view.tools], view.instructions)
        has_login = not server.failure and await _has_login(name, server.entry.address)
        trials[name] = Trial(server.failure.worded(FOR_TERMINAL) if server.failure else "", catalog, has_login)
    return trials


def own_lists(config: Config, profiles: set[str]) -> dict[str, Catalog]:
    """What toolsift lists under each profile."""

    async def run(workspace: Workspace) -> dict[str, Catalog]:
        lists = {profile: workspace.view(profile).tool_list for profile in profiles}
        return {name: Catalog(list(own.definitions.values()), own.instructions or "") for name, own in lists.items()}

    return with_workspace(_on_trial(config), run) if profiles else {}


async def _has_login(name: str, address: object) -> bool:
    """Also true of a server that needs no login."""
    if not isinstance(address, Endpoint):
        return True
    login = Login(name, address)
    return login.auth() is None or await login.exists()


async def _offers_login(endpoint: Endpoint) -> bool:
    """Some servers list their tools to anyone, and refuse only calls. A client may keep its login in a keyring."""
    url = urlsplit(endpoint.url)
    if endpoint.headers or url.query:  # The server is given a key, so it needs no login.
        return False
    options = client_options(endpoint.environment)
    options["timeout"] = _PROBE_SECONDS
    async with httpx2.AsyncClient(**options) as client:
        for path in dict.fromkeys((url.path.rstrip("/"), "")):
            with suppress(httpx2.HTTPError, ValueError):
                address = f"{url.scheme}://{url.netloc}/.well-known/oauth-protected-resource{path}"
                async with client.stream("GET", address) as response:
                    # An SSE server may answer any GET with a stream that never ends.
                    if response.is_success and "json" in response.headers.get("content-type", ""):
                        await response.aread()
                        return bool(as_object(response.json()).get("authorization_servers"))
    return False


def _on_trial(config: Config) -> Config:
    """This config is not saved yet, so it gets a path that no file has, and approves and embeds nothing."""
    search = config.settings.search.model_copy(update={"semantic": False})
    return replace(
        config,
        path=config.path.with_name(".unsaved") / config.path.name,
        settings=config.settings.model_copy(update={"search": search}),
        servers={name: replace(entry, approval="off") for name, entry in config.servers.items()},
    )
