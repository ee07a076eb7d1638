"""A strict OAuth issuer that runs in a thread of the test, which steers it through its attributes.

It approves at once. Each refresh token works once, and a second use revokes the whole grant. No endpoint is at a path
that a client could guess.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

BAD_GRANT = 400, {"error": "invalid_grant"}


@dataclass
class Grant:
    request: dict
    access_token: str = ""
    refresh_token: str = ""
    revoked: bool = False


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/tenant"
        self.lock = threading.Lock()
        self.reset()

    def reset(self):
        self.clients, self.codes, self.tokens = {}, {}, {}
        self.grants, self.paths, self.proxied = [], [], []
        self.refreshes = self.rejections = 0
        self.lifetime = 3600
        self.registers, self.approves, self.token_endpoint_up = True, True, True
        self.hold_refresh_until_rejections = 0
        self.published = {}
        """What to change in the metadata."""

    def expire_access_tokens(self):
        for grant in self.grants:
            grant.access_token = ""

    def revoke_all(self):
        for grant in self.grants:
            grant.revoked = True

    def metadata(self, _):
        return 200, {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/v2/consent",
            "token_endpoint": f"{self.url}/v2/mint",
            "revocation_endpoint": f"{self.url}/v2/void",
            "registration_endpoint": f"{self.url}/v2/enrol" if self.registers else None,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
            **self.published,
        }

    def enrol(self, client):
        client_id = secrets.token_hex(8)
        self.clients[client_id] = client
        return 201, client | {"client_id": client_id}

    def consent(self, request):
        if request["redirect_uri"] not in self.clients[request["client_id"]]["redirect_uris"]:
            return 400, {"error": "invalid_request"}
        self.codes[code := secrets.token_hex(8)] = request
        answer = {"code": code} if self.approves else {"error": "access_denied"}
        return 302, f"{request['redirect_uri']}?{urlencode(answer | {'state': request['state']})}"

    def mint(self, form):
        if not self.token_endpoint_up:
            return None
        if form.get("client_secret") != self.clients[form["client_id"]].get("client_secret"):
            return 401, {"error": "invalid_client"}
        grant = self._refresh(form) if form["grant_type"] == "refresh_token" else self._exchange(form)
        if not grant or form.get("resource") != grant.request["resource"]:
            return BAD_GRANT
        grant.access_token, grant.refresh_token = secrets.token_hex(16), secrets.token_hex(16)
        self.tokens |= {grant.access_token: grant, grant.refresh_token: grant}
        tokens = {"access_token": grant.access_token, "refresh_token": grant.refresh_token}
        return 200, tokens | {"token_type": "Bearer", "expires_in": self.lifetime}

    def void(self, form):
        self.tokens[form["token"]].revoked = True
        return 200, {}

    def inspect(self, form):
        grant = self.tokens.get(form.get("token"))
        if grant and not grant.revoked and grant.access_token == form["token"]:
            return 200, grant.request
        with self.lock:
            self.rejections += 1
        return 200, {}

    def _exchange(self, form):
        request = self.codes.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (request.get("code_challenge"), request.get("redirect_uri")) != (proof, form["redirect_uri"]):
            return None
        self.grants.append(Grant(request))
        return self.grants[-1]

    def _refresh(self, form):
        deadline = time.monotonic() + 20
        while self.rejections < self.hold_refresh_until_rejections and time.monotonic() < deadline:
            time.sleep(0.01)
        with self.lock:
            self.refreshes += 1
            grant = self.tokens[form["refresh_token"]]
            grant.revoked |= grant.refresh_token != form["refresh_token"]
            grant.refresh_token = ""
        return None if grant.revoked else grant


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or url.query))
        routes = {
            f"/tenant/v2/{route.__name__}": route
            for route in (issuer.enrol, issuer.consent, issuer.mint, issuer.void, issuer.inspect)
        }
        routes["/.well-known/oauth-authorization-server/tenant"] = issuer.metadata
        issuer.paths.append(url.path)
        if url.netloc:  # only a proxy is sent the whole URL
            issuer.proxied.append(url.path)
        if not (answer := routes.get(url.path, lambda _: (404, {}))(fields)):
            return  # hang up
        status, content = answer
        self.send_response(status)
        self.send_header(*(("Location", content) if status == 302 else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
