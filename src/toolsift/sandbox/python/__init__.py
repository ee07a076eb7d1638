"""Python scripts, run by Monty: an interpreter for a subset of Python, in a worker process that can reach nothing."""

from toolsift.sandbox.python.engine import close, run
from toolsift.sandbox.python.signature import declared

__all__ = ["close", "declared", "run"]
