"""Ask a model's own server what the tools cost. Its chat template, which no tokenizer knows, is part of the price."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Self

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal

from toolsift import masking
from toolsift.catalog.definitions import for_api
from toolsift.catalog.tool import Json, as_object
from toolsift.errors import RequestError
from toolsift.text import one_line
from toolsift.upstream.http_client import client_options

KEY_VARIABLE = "TOOLSIFT_ENDPOINT_KEY"
_PLAUSIBLE = 0.7
"""A count below this share of our own is warned about."""
_SECONDS = 900
"""A local model may need minutes to read a large prompt."""
_BUSY = (429, 502, 503, 504)
_RETRY_SECONDS = (2, 10, 30)
_LONGEST_WAIT_SECONDS = 60
_REASONING_TOKENS = 2_048
_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|n_ctx|(prompt|input) (is )?too long|maximum (model length|number of tokens)",
    re.IGNORECASE,
)
"""There is no status for it, and each server has its own words."""


class ChatEndpoint:
    """A model behind an OpenAI-compatible address that the user named. It is closed when its `with` block ends."""

    def __init__(self, url: str, model: str) -> None:
        self._url = _chat_url(url)
        self._model = model
        self._is_reasoning_model = False
        masking.remember(key := os.environ.get(KEY_VARIABLE, "").strip())
        # Proxies are chosen as for any server, so a model on this machine is not asked through one.
        options = client_options(os.environ)
        options["timeout"] = httpx2.Timeout(_SECONDS, connect=10)
        self._http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}, **options)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._stack.enter_context(self._portal.wrap_async_context_manager(self._http))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def post(self, request: Json) -> httpx2.Response:
        """Ask for a chat completion. The answer may have any status."""
        if not self._is_reasoning_model:
            response = self._send(request)
            if not (response.is_client_error and "max_completion_tokens" in response.text):
                return response
            self._is_reasoning_model = True
        return self._send(_for_reasoning_model(request))

    def post_with_retries(self, request: Json) -> httpx2.Response:
        """For long runs, which a server that is busy for a moment should not end."""
        for seconds in _RETRY_SECONDS:
            if (response := self.post(request)).status_code not in _BUSY:
                return response
            asked = response.headers.get("Retry-After", "")
            # It sleeps in the portal, so that Ctrl-C ends the wait even if this is another thread.
            self._portal.call(anyio.sleep, min(float(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else seconds)
        return self.post(request)

    def _send(self, request: Json) -> httpx2.Response:
        try:
            body = {"model": self._model, "stream": False} | request
            return self._portal.call(lambda: self._http.post(self._url, json=body))
        except httpx2.HTTPError as error:
            reason = one_line(str(error), 120) or type(error).__name__
            raise RequestError(
                f"No answer from {self._url.netloc.decode()} ({reason}). Check that the model's server is running."
            ) from None


def _for_reasoning_model(request: Json) -> Json:
    """OpenAI's reasoning models refuse `max_tokens`. Their own limit counts reasoning too, and reaching it fails."""
    limit = {"max_completion_tokens": request["max_tokens"] + _REASONING_TOKENS} if "max_tokens" in request else {}
    return {key: value for key, value in request.items() if key != "max_tokens"} | limit


def refusal(response: httpx2.Response) -> RequestError:
    hint = "Check the URL and --model."
    if response.status_code in (401, 403):
        hint = f"Set {KEY_VARIABLE}."
    elif response.status_code == 429 or response.is_server_error:
        hint = "Try again later."
    return RequestError(f"The endpoint answered HTTP {response.status_code}: {one_line(response.text, 300)} {hint}")


def is_overflow(response: httpx2.Response) -> bool:
    """Whether the request was refused because it does not fit the model's window."""
    return response.status_code == 413 or bool(_OVERFLOW.search(response.text[:2_000]))


def body_of(response: httpx2.Response) -> Json:
    try:
        return as_object(response.json())
    except ValueError:
        return {}


def measure(
    url: str, model: str, lists: Mapping[str, list[Json]], expected: Mapping[str, int], progress: Callable[[str], None]
) -> Json:
    """Send one short request with each list of tools, and with none. `expected` is our own count of each list."""
    counts: dict[str, int | None] = {}
    warnings: list[str] = []
    with ChatEndpoint(url, model) as endpoint:
        for label, tools in {"none": [], **lists}.items():
            progress(f"Asking {model} with {len(tools):,} tools")
            response = endpoint.post(shortest_request(tools))
            if response.is_error and label == "none":
                raise refusal(response)
            counts[label] = _prompt_tokens(response, label, warnings)

    for label, cost in expected.items():
        measured, bare = counts[label], counts["none"]
        if measured is not None and bare is not None and measured - bare < cost * _PLAUSIBLE:
            warnings.append(
                f'"{label}" added {measured - bare:,} tokens where about {cost:,} were expected. The server '
                "may leave cached tokens out of its count, cut the prompt to its context size, or ignore tools."
            )
    return {"model": model, "promptTokens": counts, "warnings": warnings}


def _chat_url(url: str) -> httpx2.URL:
    try:
        base = httpx2.URL(url)
    except httpx2.InvalidURL:
        base = httpx2.URL("")
    if base.scheme not in ("http", "https") or not base.host:
        raise RequestError("--endpoint is not a web address. Write it like http://localhost:8080/v1.")
    path = base.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return base.copy_with(path=f"{path}/chat/completions")


def shortest_request(tools: list[Json]) -> Json:
    functions = [for_api(tool, "openai") for tool in tools]
    request: Json = {"messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 1}
    return request | ({"tools": functions} if functions else {})


def _prompt_tokens(response: httpx2.Response, label: str, warnings: list[str]) -> int | None:
    if response.is_error:
        reason = f"HTTP {response.status_code}: {one_line(response.text, 200)}"
        warnings.append(f'"{label}" was refused, often a sign that it does not fit the context ({reason})')
        return None
    answer = body_of(response)
    usage = as_object(answer.get("usage"))
    if type(counted := usage.get("prompt_tokens")) is not int or counted <= 0:
        warnings.append(f'The answer for "{label}" has no usage.prompt_tokens, so it could not be measured.')
        return None
    details, timings = as_object(usage.get("prompt_tokens_details")), as_object(answer.get("timings"))
    cached = details.get("cached_tokens") or timings.get("cache_n")
    if isinstance(cached, int) and cached > 0:
        warnings.append(
            f'"{label}" had {cached:,} tokens cached. Some servers leave those out of the count: restart it to be sure.'
        )
    return counted
