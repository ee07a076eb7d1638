"""A config whose servers list what the real ones do, and run nothing.

No entry of it has an address or a workflow, so there is no way from it to a real tool. Everything before that step is
real: the rules, the names, the repair and validation of arguments, and the script sandbox.
"""

from collections.abc import Callable
from dataclasses import replace

from toolsift.catalog.results import text_result
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.load import Config, ServerEntry
from toolsift.config.settings import ServerSettings
from toolsift.upstream.interface import Caller, Upstream
from toolsift.view.view import View


class StandIn(Upstream):
    """Reports each call that gets as far as a server would."""

    def __init__(self, name: str, settings: ServerSettings, catalog: Catalog, report: Callable[[Tool], None]) -> None:
        super().__init__(name, settings)
        self.fixed_catalog = catalog
        self._report = report

    async def call(self, tool: Tool, arguments: Json, caller: Caller) -> Json:
        self._report(tool)
        return text_result("This is a test, so nothing was run.")


def with_stand_ins(view: View, report: Callable[[Tool], None]) -> Config:
    """It keeps no log, since its calls are not the user's."""
    entries = {}
    for name, server in view.servers.items():
        if server.review:
            settings = view.config.servers[name].settings
            stand_in = StandIn(name, settings, server.review.catalog, report)
            entries[name] = ServerEntry(name, settings, approval="off", upstream=stand_in)
    own = view.config.settings
    unlogged = own.model_copy(update={"log": own.log.model_copy(update={"days": 0})})
    return replace(view.config, servers=entries, settings=unlogged)
