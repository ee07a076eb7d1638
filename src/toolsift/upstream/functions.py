"""A program's own functions as the tools of a server."""

import inspect
import logging
from collections.abc import Sequence

import anyio

from toolsift import limits
from toolsift.catalog.functions import FunctionTool
from toolsift.catalog.results import error_result
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.settings import ServerSettings
from toolsift.upstream.interface import Caller, Upstream

logger = logging.getLogger(__name__)


class Functions(Upstream):
    """An async function runs on the event loop. Any other runs in a thread, so that it holds up no other call."""

    def __init__(self, name: str, settings: ServerSettings, functions: Sequence[FunctionTool]) -> None:
        super().__init__(name, settings)
        self.functions = {function.name: function for function in functions}
        self.fixed_catalog = Catalog([function.definition for function in self.functions.values()])
        # With anyio's common threads, slow functions could leave none for search and the store.
        self._threads = anyio.CapacityLimiter(limits.CALLS_PER_SERVER)

    async def call(self, tool: Tool, arguments: Json, caller: Caller) -> Json:
        function = self.functions[tool.name]
        call = function.with_arguments(arguments)
        is_async = bool(inspect.iscoroutinefunction(call))
        try:
            if is_async:
                value = call()
            else:
                value = await anyio.to_thread.run_sync(call, abandon_on_cancel=True, limiter=self._threads)
            if inspect.isawaitable(value):
                value = await value
            if inspect.isasyncgen(value):
                value = [item async for item in value]
            # A generator's work is done only now.
            return await anyio.to_thread.run_sync(
                function.result_of, value, abandon_on_cancel=True, limiter=self._threads
            )
        except Exception as error:  # Whatever it is, the model may be able to work around it.
            logger.info("%s raised an exception.", tool.id, exc_info=True)
            return error_result(f"{type(error).__name__}: {error}".removesuffix(": "))
