"""Python scripts, run by Monty: an interpreter for a subset of Python, in a worker process that can reach nothing."""

from importlib.util import find_spec

from toolsift.errors import ScriptError

if not find_spec("pydantic_monty"):
    raise ScriptError("Python needs the package pydantic-monty, which is not installed here. Write the script in Lua.")

from toolsift.sandbox.python.engine import run
from toolsift.sandbox.python.signature import declared

__all__ = ["declared", "run"]
