"""Workflow files as the tools of a server called `workflows`."""

import importlib
import logging
from collections.abc import Sequence

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json, Tool, usable_entries
from toolsift.config.settings import ServerSettings
from toolsift.config.workflows import WorkflowFile
from toolsift.errors import ScriptError
from toolsift.gateway.client import Request
from toolsift.sandbox.host import Function, Script
from toolsift.scripting.run import run_script
from toolsift.upstream.interface import Caller, Upstream

logger = logging.getLogger(__name__)


class Workflows(Upstream):
    """The files beside a config, each run as a script."""

    def __init__(self, name: str, settings: ServerSettings, files: Sequence[WorkflowFile]) -> None:
        super().__init__(name, settings)
        self.fixed_catalog = _catalog_of(files)
        self._files = {file.name: file for file in files}

    async def call(self, tool: Tool, arguments: Json, caller: Caller) -> Json:
        assert isinstance(caller, Request)  # Unlike other upstreams, a workflow calls back into the gateway.
        file, seconds = self._files[tool.name], min(self.settings.timeout, limits.LONGEST_SCRIPT_SECONDS)
        script = Script(file.code, seconds, _declaration_of(file).name, arguments)
        return await run_script(caller, file.language, script, read_only=tool.read_only)


def _declaration_of(file: WorkflowFile) -> Function:
    if file.problem:
        raise ScriptError(file.problem)
    function: Function = importlib.import_module(f"toolsift.sandbox.{file.language}").declared(file.code, file.name)
    return function


def _catalog_of(files: Sequence[WorkflowFile]) -> Catalog:
    """A file with a mistake is left out, with a warning."""
    tools: list[Json] = []
    warnings = []
    for file in files:
        try:
            if sum(other.name == file.name for other in files) > 1:
                raise ScriptError("Another file has the same name. Rename one.")
            function = _declaration_of(file)
        except Exception as error:  # Whatever is in one file, the others still work.
            reason = error if isinstance(error, ScriptError) else f"It cannot be read ({type(error).__name__})."
            warnings.append(f"Left out {file.path}. {reason}")
            logger.info("%s", warnings[-1])
            continue
        tools.append(
            {
                "name": file.name,
                "description": function.description,
                "inputSchema": {"additionalProperties": False, **function.input_schema},
                "annotations": {"readOnlyHint": function.read_only},
            }
        )
    kept, odd = usable_entries(tools, "workflow")
    return Catalog(kept, warnings=warnings + odd)
