"""Workflow files as the tools of a server called `workflows`."""

import importlib
import logging
from collections.abc import Sequence

from toolsift.catalog.tool import Catalog, Json, usable_entries
from toolsift.config.workflows import WorkflowFile
from toolsift.errors import ScriptError
from toolsift.sandbox.host import Function

logger = logging.getLogger(__name__)


def declaration_of(file: WorkflowFile) -> Function:
    if file.problem:
        raise ScriptError(file.problem)
    function: Function = importlib.import_module(f"toolsift.sandbox.{file.language}").declared(file.code, file.name)
    return function


def catalog_of(files: Sequence[WorkflowFile]) -> Catalog:
    """A file with a mistake is left out, with a warning."""
    tools: list[Json] = []
    warnings = []
    for file in files:
        try:
            if sum(other.name == file.name for other in files) > 1:
                raise ScriptError("Another file has the same name. Rename one.")
            function = declaration_of(file)
        except ScriptError as error:
            warnings.append(f"Left out {file.path}. {error}")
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
