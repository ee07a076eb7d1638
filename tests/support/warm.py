"""Run Python programs by forking a process that has imported toolsift and the MCP SDK, which saves a second each time.

    warm.py SOCKET    wait there for the commands of stand_in.py, until stdin closes

A command is `-m MODULE`, `-c CODE` or a script, with its arguments. It is still a process of its own, with the pipes,
folder and variables of its stand-in. It gets the stand-in's signals, and is killed with it. It is no child of the
stand-in, though, and has neither its limits nor its namespaces.
"""

import atexit
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

LIBRARIES = """anyio._backends._asyncio anyio._core._signals anyio._core._subprocesses concurrent.futures.thread
encodings.idna filelock huggingface_hub.file_download httpcore2
mcp.server.mcpserver numpy psycopg psycopg_pool ruamel.yaml tomlkit truststore yaml
uvicorn.lifespan.on uvicorn.loops.auto uvicorn.protocols.http.auto uvicorn.protocols.websockets.auto"""


def load():
    import toolsift
    from toolsift.catalog import token_count
    from toolsift.config.settings import ServerSettings, Settings

    own = [module.name for module in pkgutil.walk_packages(toolsift.__path__, "toolsift.")]
    programs = ("toolsift.demo.", "toolsift.sandbox.", "toolsift.search.proxied_download")
    for name in [*LIBRARIES.split(), *own]:
        if not name.endswith("__main__") and not name.startswith(programs):
            importlib.import_module(name)
    Settings(), ServerSettings(command="x"), token_count.exact(["x"])  # Each sets itself up on first use.


def reset_hub_client():
    """It reads its variables on import. Offline it needs only its constants, which are far quicker to load again."""
    if os.environ.get("HF_HUB_OFFLINE") == "1":
        importlib.reload(sys.modules["huggingface_hub.constants"])
    else:
        for name in [name for name in sys.modules if name.startswith("huggingface_hub")]:
            del sys.modules[name]


def wait_for_commands(address):
    """Returns a command and its pipes, in a new process."""
    listener = socket.create_server(address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    links, abandoned = {}, set()  # by the handle of each command's process
    print("ready", flush=True)
    while True:
        watched = [link for handle, (_, link) in links.items() if handle not in abandoned]
        ready = select.select([listener, sys.stdin, *links, *watched], [], [])[0]
        if sys.stdin in ready:
            os._exit(0)
        for handle, (pid, link) in list(links.items()):
            if handle in ready:
                tell(link, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                link.close()
                os.close(handle)
                abandoned.discard(handle)
                del links[handle]
            elif link in ready:  # Its stand-in was killed.
                os.kill(pid, signal.SIGKILL)
                abandoned.add(handle)
        if listener in ready:
            link, pipes = listener.accept()[0], []
            try:
                pipes = socket.recv_fds(link, 1, 3)[1]
                with link.makefile("rb") as request:
                    command = marshal.load(request)
            except (OSError, EOFError):  # The stand-in was killed as it started.
                link.close()
            else:
                if not (pid := os.fork()):
                    for handle, (_, other) in links.items():
                        os.close(handle)
                        other.close()
                    listener.close()
                    link.close()
                    return *command, pipes
                links[os.pidfd_open(pid)] = pid, link
                tell(link, pid)
            for pipe in pipes:
                os.close(pipe)


def tell(link, number):
    with suppress(OSError):
        link.sendall(b"%d\n" % number)


def run(arguments, variables, folder, pipes):
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    reset_hub_client()
    match arguments:
        case ["-m", module, *rest]:
            sys.path.insert(0, folder)
            sys.argv[1:] = rest
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.path.insert(0, folder)
            sys.argv[:] = ["-c", *rest]
            sys.modules["__main__"] = main = ModuleType("__main__")
            exec(code, vars(main))
        case [script, *_]:
            sys.path.insert(0, str(Path(script).resolve().parent))
            sys.argv[:] = arguments
            runpy.run_path(script, run_name="__main__")


def main():
    code = None

    @atexit.register  # It is the first, so it runs last.
    def leave():
        """Freeing every module would copy most of the forked memory, and take longer than most commands."""
        if isinstance(code, int):
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(code)

    gc.disable()
    load()
    gc.freeze()
    gc.enable()
    command = wait_for_commands(sys.argv[1])
    try:
        run(*command)
        code = 0
    except SystemExit as end:
        code = end.code or 0
        raise


if __name__ == "__main__":
    main()
