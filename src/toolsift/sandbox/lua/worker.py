"""The process that runs one script. It is started by path, and imports next to nothing so that it starts fast.

Lua talks to the gateway over the standard streams by itself, so no Python object ever enters the runtime.
"""

import _thread
import os
import select
import sys


def main(lupa_folder: str, memory_bytes: str, cpu_seconds: str, *lua_files: str) -> None:
    if sys.platform != "win32":
        _limit_cpu(int(cpu_seconds))
        _thread.start_new_thread(_exit_with_gateway, ())
    sys.path.append(lupa_folder)
    from lupa.lua54 import LuaRuntime  # type: ignore[import-untyped, unused-ignore]

    lua = LuaRuntime(encoding=None, register_eval=False, register_builtins=False, max_memory=int(memory_bytes))
    exported = None
    for path in lua_files:
        with open(path, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
            exported = lua.execute(file.read(), exported, name=b"=sandbox")


def _limit_cpu(seconds: int) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if resource.getrlimit(resource.RLIMIT_CPU)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def _exit_with_gateway() -> None:
    """However the gateway ends, its pipe closes. Lua runs without the GIL, so this thread sees that even mid-loop."""
    pipe = select.poll()
    pipe.register(sys.stdin, select.POLLHUP)
    pipe.poll()
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
