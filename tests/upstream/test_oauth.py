"""Logging in to servers, and staying logged in."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial

import anyio
import httpx2
import pytest
from playwright.async_api import expect
from support.browser import chromium
from support.gitea import gitea
from support.helpers import DEADLINE, SERVERS, ask, eventually, free_port, listening, refusal, text
from support.servers.oauth_issuer import Issuer

from toolsift.config.load import load
from toolsift.config.settings import OAuthSettings
from toolsift.upstream.oauth import Login, authorization_params

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def running_issuer():
    with Issuer() as issuer:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        yield issuer
        issuer.shutdown()


@pytest.fixture(scope="module")
def origin(running_issuer):
    port = free_port()
    with listening([sys.executable, SERVERS / "oauth_server.py", str(port), running_issuer.url], port):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def issuer(running_issuer):
    running_issuer.reset()
    return running_issuer


@pytest.fixture
def home(home, origin, issuer):
    browser = [sys.executable, "-S", str(SERVERS / "oauth_browser.py"), str(home.folder / "browser.journal")]
    home.env["BROWSER"] = f"{shlex.join(browser)} %s"
    home.configure({"vault": {"url": f"{origin}/mcp"}})
    return home


def logins(home):
    return home.config.parent / "logins"


def command_in(error):
    """The arguments of the one command that an error names."""
    [command] = re.findall(r"`toolsift (.*?)`", error)
    return shlex.split(command)


async def echo(client, server="vault", check=ask):
    return await check(client, "call_tool", name=f"{server}.echo", arguments={"text": "hello"})


@contextmanager
def waiting(home, *options):
    """A login that waits, and the address that it wants opened."""
    command, pipe = [*home.toolsift, "login", "vault", *options], subprocess.PIPE
    with subprocess.Popen(command, env=home.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as login:
        try:
            yield login, next(line for line in login.stderr if line.startswith("http")).strip()
        finally:
            login.terminate()


@contextmanager
def pasting(home, *options):
    """A login that waits for a paste, and the address that a browser elsewhere ended on."""
    with waiting(home, *options) as (login, url):
        yield login, httpx2.get(url, trust_env=False).headers["Location"]


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_a_running_gateway_follows_logins_made_beside_it(home, origin, issuer, path):
    home.configure({"vault": {"url": origin + path}})
    async with home.client() as client:
        for _ in range(2):
            error = await echo(client, check=refusal)
        assert command_in(error) == ["login", "vault"]
        assert not home.events("browser", "opened")
        assert not logins(home).exists()

        done = home.run(*command_in(error))
        assert done.stdout == "vault: 2 tools\n"
        assert await echo(client) == "hello"

        issuer.revoke_all()
        for _ in range(2):
            error = await echo(client, check=refusal)
            assert "expired or was revoked" in error
            assert "may have" not in error
        assert issuer.refreshes == 1
        home.run(*command_in(error))
        assert await echo(client) == "hello"

        assert "Logged out of vault." in home.run("logout", "vault").stderr
        assert issuer.grants[-1].revoked
        assert command_in(await echo(client, check=refusal)) == ["login", "vault"]
        assert not list(logins(home).iterdir())

        home.run("login", "vault")  # as a new client, to which the server denies the old session
        assert await echo(client) == "hello"

    assert len(home.events("browser", "opened")) == 3
    assert not [token for token in issuer.tokens if token in home.log + done.stderr + error]


async def test_parallel_calls_in_two_gateways_share_one_refresh(home, issuer):
    home.run("login", "vault")
    async with home.client() as first, home.client() as second:
        for client in (first, second):
            await echo(client)
        issuer.hold_refresh_until_rejections = issuer.rejections + 6
        issuer.expire_access_tokens()
        async with anyio.create_task_group() as calls:
            for client in (first, second) * 3:
                calls.start_soon(echo, client)
    assert issuer.rejections >= issuer.hold_refresh_until_rejections
    assert issuer.refreshes == 1
    assert not issuer.grants[0].revoked


def test_a_new_process_refreshes_on_time_at_the_endpoint_that_was_published(home, issuer):
    issuer.lifetime = 0.5  # less than a process takes to start; the server itself would still take the token
    home.run("login", "vault")
    issuer.lifetime, issuer.refreshes, issuer.rejections = 3600, 0, 0
    issuer.paths.clear()

    assert "hello" in home.run("call", "vault.echo", "text=hello").stdout
    assert (issuer.refreshes, issuer.rejections) == (1, 0)
    assert set(issuer.paths) == {"/tenant/v2/mint", "/tenant/v2/inspect"}


async def test_an_outage_of_the_issuer_keeps_the_login(home, issuer):
    home.run("login", "vault")
    async with home.client() as client:
        await echo(client)
        issuer.token_endpoint_up = False
        issuer.expire_access_tokens()
        error = await echo(client, check=refusal)
        assert "could not be renewed" in error
        assert "toolsift login" not in error
        assert "may have" not in error

        async def answers():
            return text(await client.call_tool("vault.echo", {"text": "hello"})) == "hello"

        issuer.token_endpoint_up = True
        await eventually(answers)
    assert len(issuer.grants) == 1


async def test_a_missing_scope_is_named_in_the_command_and_spares_other_calls(home, origin, issuer):
    home.configure({"vault": {"url": f"{origin}/sse", "type": "sse"}})
    home.run("login", "vault")
    async with home.client() as client:
        await echo(client)
        async with anyio.create_task_group() as calls:
            calls.start_soon(partial(ask, client, "vault.echo", text="slowly"))
            arguments = command_in(await refusal(client, "call_tool", name="vault.erase"))
        assert arguments == ["login", "vault", "--scope", "write"]
        home.run(*arguments)
        assert await ask(client, "call_tool", name="vault.erase") == "erased"
    assert issuer.grants[-1].request["scope"] == "read write"


def test_a_login_is_private_and_belongs_to_one_name_and_url(home, origin):
    home.run("login", "vault")
    # Logins made by a release are found under this name.
    assert (logins(home) / hashlib.sha256(f'["vault","{origin}/mcp"]'.encode()).hexdigest()[:32]).is_dir()
    if os.name == "posix":
        assert {path.stat().st_mode & 0o777 for path in logins(home).rglob("*")} == {0o700, 0o600}

    odd = "-Jo's vault"
    home.configure({odd: {"url": f"{origin}/mcp"}, "vault": {"url": f"{origin}/sse", "type": "sse"}})
    errors = re.findall("Error: .*", home.run("refresh", code=1).stderr)
    assert all("it needs a login" in error for error in errors)
    assert [command_in(error) for error in errors] == [["login", "--", odd], ["login", "vault"]]
    assert "2 tools" in home.run("login", "--", odd).stdout

    home.configure({"vault": {"url": f"{origin}/mcp", "disabled": True}})
    assert "Logged out" in home.run("logout", "vault").stderr


def test_login_by_paste_explains_a_wrong_one(home):
    with pasting(home, "--no-browser") as (login, address):
        out, err = login.communicate(f"hunter2\n{address[:-4]}\n\n '{address}' \r\n", DEADLINE)
    assert (login.returncode, out) == (0, "vault: 2 tools\n"), err
    assert "not the address" in err
    assert "cut short" in err
    assert not home.events("browser", "opened")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a browser")
def test_without_a_browser_a_forwarded_port_works_too(home):
    home.env = {name: value for name, value in home.env.items() if not re.search("BROWSER|DISPLAY", name)}
    with pasting(home) as (login, address):
        httpx2.get(address, trust_env=False)
        assert login.wait(DEADLINE) == 0  # with its input still open
        assert "Paste its address" in login.stderr.read()


def test_failed_logins_say_why(home, issuer):
    assert "input ended" in home.run("login", "vault", "--no-browser", code=1).stderr
    issuer.approves = False
    assert "access was denied" in home.run("login", "vault", code=1).stderr
    assert "not logged in" in home.run("logout", "vault").stderr


def test_a_damaged_store_is_cured_by_the_command_that_is_named(home):
    home.run("login", "vault")
    [file] = logins(home).glob("*/*")
    file.write_text("not a database" * 100)
    home.run(*command_in(home.run("refresh", code=1).stderr))
    assert not file.exists()


def test_servers_without_oauth_leave_no_files(home, origin, issuer):
    home.configure(
        {
            "open": {"url": f"{origin}/open/mcp"},
            "keyed": {"url": f"{origin}/keyed/mcp", "headers": {"authorization": "Bearer key"}},
            "keyless": {"url": f"{origin}/keyed/mcp"},
            "wrong": {"url": f"{origin}/mcp", "headers": {"Authorization": "Bearer wrong"}},
            "down": {"url": f"http://127.0.0.1:{free_port()}/mcp?key=hunter2"},
            "local": home.replay("local", []),
        }
    )
    done = home.run("refresh", "open", "keyed", "wrong", code=1)
    assert done.stdout == "open: 2 tools\nkeyed: 2 tools\n"
    assert '"headers"' in done.stderr
    assert "toolsift login" not in done.stderr

    for name, reason in {
        "open": "does not ask for a login",
        "keyed": "credentials of its own",
        "keyless": "does not say where to log in",
        "down": "a request to http://127.0.0.1",
        "local": "runs as a command",
    }.items():
        error = home.run("login", name, code=1).stderr
        assert reason in error
        assert "hunter2" not in error
    assert not logins(home).exists()


def test_an_issuer_without_registration_takes_a_configured_client(home, origin, issuer):
    issuer.registers = False
    assert '"clientId"' in home.run("login", "vault", code=1).stderr

    port = free_port()
    issuer.clients["mine"] = {"redirect_uris": [f"http://127.0.0.1:{port}/callback"], "client_secret": "hunter2"}
    oauth = {"clientId": "mine", "clientSecret": "${SECRET}", "scopes": ["write"], "callbackPort": port}
    home.configure({"vault": {"url": f"{origin}/mcp", "oauth": oauth}})
    home.env["SECRET"] = "hunter2"
    home.run("login", "vault")

    issuer.clients["mine"]["redirect_uris"] = [uri := f"http://localhost:{free_port()}/oauth/done"]
    home.configure({"vault": {"url": f"{origin}/mcp", "oauth": oauth | {"redirectUri": uri}}})
    home.run("login", "vault")

    del home.env["SECRET"]  # as under a desktop client
    issuer.expire_access_tokens()
    assert "erased" in home.run("call", "vault.erase").stdout
    assert issuer.refreshes == 1


def test_the_command_that_is_named_works_for_another_config_and_a_logout_shows(home):
    other = home.config.rename(home.folder / "team.json")
    home.run(*command_in(home.run("refresh", "--config", other, code=1).stderr))
    home.run("logout", "vault", "--config", other)
    assert "logged out" in home.json("list", "--config", other)["servers"][0]["error"]


def test_a_server_that_refuses_only_calls_can_be_logged_in_to(home, origin):
    home.configure({"vault": {"url": f"{origin}/lazy/mcp"}})
    home.run(*command_in(home.run("call", "vault.echo", "text=hello", code=1).stderr))
    assert "hello" in home.run("call", "vault.echo", "text=hello").stdout


def test_each_departure_of_an_issuer_names_the_key_that_allows_it(home, origin, issuer):
    def log_in(code=0, **oauth):
        home.configure({"vault": {"url": f"{origin}/mcp", "oauth": oauth}})
        return home.run("login", "vault", code=code).stderr

    issuer.published = {
        "issuer": issuer.url.replace("tenant", "{tenantid}"),
        "code_challenge_methods_supported": None,
        "scopes_supported": ["offline_access"],
    }
    assert 'name it in "issuer"' in log_in(code=1)
    assert '"assumePkce": true' in log_in(code=1, issuer=issuer.url)
    assert "cannot be used" in log_in(code=1, clientMetadataUrl="client.json")

    document, port = "https://example.com/client.json", free_port()
    issuer.clients[document] = {"redirect_uris": [f"http://127.0.0.1:{port}/callback"]}
    oauth = {"issuer": issuer.url, "assumePkce": True, "clientMetadataUrl": document, "callbackPort": port}
    log_in(**oauth, scopes=["read"], authorizationParams={"login_hint": "jo", "prompt": ""})
    asked = issuer.grants[-1].request
    assert (asked["client_id"], asked["scope"], asked["login_hint"]) == (document, "read offline_access", "jo")
    assert "prompt" not in asked
    issuer.expire_access_tokens()
    assert "hello" in home.run("call", "vault.echo", "text=hello").stdout
    assert issuer.refreshes == 1

    assert "Logged in" in log_in(code=1, **oauth, resource="api://vault")  # which this server then does not take
    assert issuer.grants[-1].request["resource"] == "api://vault"


def test_google_is_asked_for_a_login_that_lasts():
    settings = OAuthSettings.model_validate({"authorizationParams": {"prompt": "select_account"}})
    asked = authorization_params("https://accounts.google.com/", settings)
    assert asked == {"access_type": "offline", "prompt": "select_account"}
    assert authorization_params("https://example.com", OAuthSettings()) == {}


async def test_a_renewal_takes_the_proxy_of_the_servers_window(home, origin, issuer, monkeypatch):
    home.run("login", "vault")
    monkeypatch.setenv("TOOLSIFT_HOME", home.env["TOOLSIFT_HOME"])
    # The issuer stands in for a proxy: it answers for any host, and the process's own proxy leads nowhere.
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    variables = {"http_proxy": issuer.url.removesuffix("/tenant"), "no_proxy": "<-loopback>"}
    login = Login("vault", load(home.config, home.folder, variables).servers["vault"].address)
    assert await login.exists()
    issuer.expire_access_tokens()
    issuer.proxied.clear()
    async with httpx2.AsyncClient(auth=login.auth(), trust_env=False) as client:
        assert (await client.post(f"{origin}/mcp", json={})).status_code != 401
    assert await login.forget()
    assert not await login.exists()
    assert set(issuer.proxied) == {"/tenant/v2/mint", "/tenant/v2/void"}


@pytest.mark.slow
async def test_login_renewal_and_revocation_at_gitea(home, tmp_path):
    lifetime, port, redirect = 4, free_port(), f"http://localhost:{free_port()}/oauth/done"
    settings = f"[oauth2]\nACCESS_TOKEN_EXPIRATION_TIME = {lifetime}\nINVALIDATE_REFRESH_TOKENS = true\n"
    with (
        gitea(tmp_path / "gitea", settings) as site,
        listening([*home.python, SERVERS / "oauth_server.py", str(port), site.url], port),
    ):
        async with httpx2.AsyncClient(auth=(site.user, site.password), trust_env=False, timeout=DEADLINE) as api:
            application = {"name": "toolsift", "redirect_uris": [redirect], "confidential_client": True}
            made = (await api.post(f"{site.url}/api/v1/user/applications/oauth2", json=application)).json()
        oauth = {"clientId": made["client_id"], "clientSecret": made["client_secret"], "redirectUri": redirect}
        oauth["scopes"] = ["openid", "read:user"]
        home.configure({"vault": {"url": f"http://127.0.0.1:{port}/gitea/mcp", "oauth": oauth}})

        async with chromium(base_url=site.url) as page, home.client() as client:

            async def log_in():
                with waiting(home, "--no-browser") as (login, url):
                    await page.goto(url)
                    await page.get_by_role("button", name="Authorize Application").click()
                    assert await anyio.to_thread.run_sync(login.wait, DEADLINE) == 0, login.stderr.read()

            await page.goto("/user/login")
            await page.fill("#user_name", site.user)
            await page.fill("#password", site.password)
            await page.get_by_role("button", name="Sign In").click()
            await page.wait_for_url("/")
            assert command_in(await echo(client, check=refusal)) == ["login", "vault"]
            await log_in()
            for _ in range(2):  # the second renewal needs the refresh token that the first one gave
                await anyio.sleep(lifetime + 1)
                assert await echo(client) == "hello"

            await page.goto("/user/settings/applications")
            await page.get_by_role("button", name="Revoke").click()
            await page.locator(".modal:visible .ok").click()
            await expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
            assert "expired or was revoked" in await echo(client, check=refusal)
            await log_in()
            assert await echo(client) == "hello"

            # Gitea has no endpoint for revocation.
            assert "did not revoke" in home.run("logout", "vault").stderr
            assert command_in(await echo(client, check=refusal)) == ["login", "vault"]
