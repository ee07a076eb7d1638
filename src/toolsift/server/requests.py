"""A request from an MCP client, through which a server's progress, logs and questions reach that client."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import anyio
import mcp_types as types
from mcp.server import ServerRequestContext
from mcp.server.connection import Connection
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel, ValidationError

from toolsift import limits
from toolsift.catalog.tool import Json, as_object
from toolsift.errors import RpcError
from toolsift.gateway.client import Client, Request
from toolsift.upstream.interface import LOG_LEVELS

Context = ServerRequestContext[Any, Any]

_AnyRequest = types.Request[Json, str]
_AnyResult = RootModel[Json]


def is_modern(context: Context) -> bool:
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def connection_of(context: Context) -> Connection:
    """What lasts as long as a handshake-era session. The SDK has no public way to it from a low-level handler."""
    return context.session._connection


def pages_sent_to(connection: Connection) -> deque[object]:
    """The ids of the latest URL questions. Only the client that had one may hear that it is complete."""
    pages: deque[object] = connection.state.setdefault("pages", deque(maxlen=limits.WAITING_CALLS))
    return pages


def remember_pages(context: Context, questions: Iterable[object]) -> None:
    ids = (as_object(question).get("elicitationId") for question in questions)
    pages_sent_to(connection_of(context)).extend(filter(None, ids))


def wants_log(level: str | None, message: Json) -> bool:
    return level is not None and LOG_LEVELS.index(message["level"]) >= LOG_LEVELS.index(level)


@dataclass(eq=False)
class McpRequest(Request):
    """It reaches its client through the SDK's context of the request."""

    context: Context = field(kw_only=True)

    @classmethod
    def of(cls, client: Client, context: Context) -> Self:
        meta, session = as_object((context.params or {}).get("_meta")), context.session
        hello, capabilities, modern = session.client_params, session.client_capabilities, is_modern(context)
        level = meta.get(types.LOG_LEVEL_META_KEY) if modern else connection_of(context).state.get("level", "info")
        names = [hello.client_info.name if hello else "unknown", client.token and client.token.name]
        able = capabilities.model_dump(by_alias=True, exclude_none=True) if capabilities else {}
        return cls(
            client,
            context=context,
            name="@".join(filter(None, names)),
            # A pipe has one program at its end. Over HTTP, only a handshake-era session ties requests together.
            connection=connection_of(context).state.setdefault("id", object()) if context.request else client.identity,
            capabilities=able,
            takes_url_errors=not modern and "url" in able.get("elicitation", ()),
            meta={
                k: v for k, v in meta.items() if k != "progressToken" and not k.startswith("io.modelcontextprotocol/")
            },
            log_level=level if level in LOG_LEVELS else None,
        )

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(done, total, message)

    async def log(self, params: Json) -> None:
        if wants_log(self.log_level, params):
            message: Any = types.Notification[Json, str](method="notifications/message", params=params)
            await self.context.session.send_notification(message, self.context.request_id)

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        """In the handshake era, a question is a request of our own."""
        related = ServerMessageMetadata(related_request_id=self.context.request_id)
        answers = {}
        try:
            with anyio.fail_after(limits.ANSWER_SECONDS):
                for key, asked in questions.items():
                    question: Any = _AnyRequest(method=asked["method"], params=_for_handshake_era(key, asked))
                    remember_pages(self.context, [question.params])
                    answers[key] = (
                        await self.context.session.send_request(question, _AnyResult, metadata=related)
                    ).root
        except MCPError as error:
            raise RpcError(error.code, error.message, error.data) from error
        except (TimeoutError, ValidationError) as error:
            raise RpcError(types.INTERNAL_ERROR, "The client gave no valid answer in time.") from error
        return answers


def _for_handshake_era(key: str, request: Json) -> Json:
    params = as_object(request.get("params"))
    return {"elicitationId": key, **params} if params.get("mode") == "url" else params
