"""The gateway behind the SDK's low-level server, which speaks both eras of the protocol."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import mcp_types as types
from mcp.server import NotificationOptions, Server
from mcp.server.context import CallNext, HandlerResult
from mcp.server.models import InitializationOptions
from mcp.shared.exceptions import MCPError

from toolsift.catalog.results import error_result, needs_input
from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.errors import RequestError, RpcError, ToolsiftError
from toolsift.fairness import by_size
from toolsift.gateway import resources
from toolsift.gateway.client import Client, Request
from toolsift.gateway.sending import URL_REQUIRED
from toolsift.masking import masked, masked_json
from toolsift.server import eras, quirks
from toolsift.server.notifications import Notifier
from toolsift.server.parked_calls import ParkedCalls, Work
from toolsift.server.requests import Context, McpRequest, connection_of, is_modern, remember_pages
from toolsift.server.window import Window
from toolsift.version import __version__
from toolsift.view.tool_list import MANY_TOOLS

logger = logging.getLogger(__name__)

_NO_SUCH_RESOURCE = -32002
"""Only the handshake era has this code."""
_LISTS = {"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "templates"}
_FORWARDED: dict[str, tuple[Any, Callable[[Request, Json], Awaitable[Json]]]] = {
    "prompts/get": (types.GetPromptRequestParams, resources.get_prompt),
    "resources/read": (types.ReadResourceRequestParams, resources.read_resource),
    "completion/complete": (types.CompleteRequestParams, resources.complete),
}


class App(Server[Any]):
    """Serves one `Client`, over whichever transport it is run on."""

    def __init__(self, client: Client) -> None:
        super().__init__(
            "toolsift", version=__version__, lifespan=self._lifespan, get_tool_input_schema=self._schema_of
        )
        self.client_name = ""
        """What the first program to use it calls itself."""
        self._client = client
        self._traffic = client.workspace.traffic
        self._notifier = Notifier(client)
        self._window = Window(client)
        self.parked_calls = ParkedCalls(client)
        listed = client.view.tool_list
        self.instructions = listed.instructions
        if len(listed.definitions) > MANY_TOOLS:
            logger.warning(
                "%d tools are listed. Some clients take only 100 in all, their own included. "
                'Pin fewer, or use "mode": "search".',
                len(listed.definitions),
            )
        self.middleware[:] = [self._around]  # This drops the SDK's tracing, which costs time on every call.

        self.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        self.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        for method in _LISTS:
            self.add_request_handler(method, types.PaginatedRequestParams, self._list)
        for method, (params_type, _) in _FORWARDED.items():
            self.add_request_handler(method, params_type, self._forward)
        self.add_request_handler("resources/subscribe", types.SubscribeRequestParams, self._subscribe)
        self.add_request_handler("resources/unsubscribe", types.UnsubscribeRequestParams, self._unsubscribe)
        self.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._notifier.listen)
        self.add_request_handler("logging/setLevel", types.SetLevelRequestParams, self._set_level)
        for method in ("notifications/initialized", "notifications/roots/list_changed"):
            self.add_notification_handler(method, types.NotificationParams, self._client_changed)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(True, True, True))

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self._notifier.running():
            yield

    async def _around(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.request is None:  # Over HTTP, the routing has done this.
            await self._client.workspace.reload()
            self._window.heard(ctx)
        if not self.client_name and (hello := ctx.session.client_params):
            self.client_name = hello.client_info.name
        try:
            return await call_next(ctx)
        except RpcError as error:
            if error.code == URL_REQUIRED:
                remember_pages(ctx, as_list(as_object(error.data).get("elicitations")))
            code = types.INVALID_PARAMS if error.code == _NO_SUCH_RESOURCE and is_modern(ctx) else error.code
            raise MCPError(code, masked(error.message), masked_json(error.data)) from error
        except RequestError as error:
            uri = (ctx.params or {}).get("uri")
            code = _NO_SUCH_RESOURCE if uri and not is_modern(ctx) else types.INVALID_PARAMS
            raise MCPError(code, masked(str(error)), {"uri": uri} if uri else None) from error
        except ToolsiftError as error:
            raise MCPError(types.INTERNAL_ERROR, masked(str(error))) from error

    def _schema_of(self, name: str) -> Json | None:
        return self._client.view.tool_list.definitions.get(name, {}).get("inputSchema")

    async def _list_tools(self, context: Context, _: object) -> Json:
        tools = self._client.view.tool_list.for_client(McpRequest.of(self._client, context).capabilities)
        return eras.result_for(context.protocol_version, context.method, {"tools": tools})

    async def _list(self, context: Context, _: object) -> Json:
        await self._client.workspace.catch_up(self._client.view.servers)
        entries = getattr(await resources.listed(self._client), _LISTS[context.method])
        return eras.listing_for(context.protocol_version, context.method, entries)

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Json:
        from toolsift.metatools.dispatch import dispatch  # A first list need not wait for the validator.

        async def work(request: Request) -> Json:
            """Failures come back as results, which a model can act on. Only those meant for the client are raised."""
            try:
                return await self._traffic.run(
                    self._client.owner, partial(dispatch, request, params.name, params.arguments or {})
                )
            except RpcError:
                raise
            except ToolsiftError as error:
                return error_result(masked(str(error)))

        hello = context.session.client_params
        result = await self._run(context, work)
        return await by_size(result, quirks.result_for, hello.client_info.name if hello else "", result)

    async def _forward(self, context: Context, _: object) -> Json:
        forward, params = _FORWARDED[context.method][1], dict(context.params or {})
        return await self._run(
            context, lambda request: self._traffic.run(self._client.owner, partial(forward, request, params))
        )

    async def _run(self, context: Context, work: Work) -> Json:
        if not is_modern(context):
            result = await work(McpRequest.of(self._client, context))
        elif context.method == "completion/complete":  # Only this request cannot be answered with a question.
            result = await work(Request(self._client))
        else:
            given = context.params or {}
            rounds = {key: given[key] for key in ("inputResponses", "requestState") if given.get(key) is not None}
            rounds, question = self._window.exchange_roots(rounds)
            result = question or await self.parked_calls.run(context, work, rounds)
        if needs_input(result):
            return eras.without_server_info(result)
        return await by_size(result, eras.result_for, context.protocol_version, context.method, result)

    async def _subscribe(self, context: Context, params: types.SubscribeRequestParams) -> Json:
        await self._notifier.subscribe(self._notifier.join(context), params.uri)
        return {}

    async def _unsubscribe(self, context: Context, params: types.UnsubscribeRequestParams) -> Json:
        if subscribed := self._notifier.join(context).pop(params.uri, None):
            await self._notifier.unsubscribe(*subscribed)
        return {}

    async def _set_level(self, context: Context, params: types.SetLevelRequestParams) -> Json:
        connection_of(context).state["level"] = params.level
        return {}

    async def _client_changed(self, context: Context, _: object) -> None:
        if not is_modern(context):
            self._notifier.join(context)
            self._window.roots_changed(context)
