"""Lua 5.4 scripts, each in a process of its own, since nothing inside a process can stop every runaway script.

`engine` starts `worker` and answers its requests. In there, `prelude.lua` builds the script's globals and `json.lua`
converts values. `source` reads code without running it, `workflow` reads annotations, and `hints` words the errors.
"""

from toolsift.sandbox.lua.engine import run
from toolsift.sandbox.lua.workflow import declared

__all__ = ["declared", "run"]
