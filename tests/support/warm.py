"""Start `toolsift` by forking a process that has imported it already, which saves most of a second each time.

    warm.py SOCKET              wait there for commands, until stdin closes
    warm.py SOCKET ARGUMENT...  stand in for `python -m toolsift ARGUMENT...`

The command is still a process of its own, with the caller's pipes, folder and variables, and it ends the usual way.
"""

import marshal
import os
import signal
import socket
import sys

# Not huggingface_hub, which reads its variables on import.
MODULES = """filelock numpy ruamel.yaml tomlkit toolsift.cli toolsift.search.ranking toolsift.server.stdio
toolsift.metatools.dispatch toolsift.server.http
toolsift.server.metrics psycopg toolsift.upstream.oauth toolsift.web.app toolsift.upstream.mcp.connect
toolsift.upstream.mcp.session"""


def stand_in(address, arguments):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(address)
        socket.send_fds(link, [b"!"], [0, 1, 2])
        link.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))  # noqa: PTH109 - pathlib is slow to import
        replies = link.makefile("rb")
        pid = int(replies.readline())
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(pid, number))
        sys.exit(int(replies.readline()))


def wait_for_commands(address):
    """Returns a connection, in a new process."""
    import gc
    import importlib
    import select

    from toolsift.catalog import token_count
    from toolsift.config.settings import ServerSettings, Settings

    for module in MODULES.split():
        importlib.import_module(module)
    Settings(), ServerSettings(command="x"), token_count.exact(["x"])  # each sets itself up on first use
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(address, family=socket.AF_UNIX)
    print("ready", flush=True)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        link = listener.accept()[0]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return link
        link.close()
    sys.exit()


def run(link):
    import runpy

    pipes = socket.recv_fds(link, 1, 3)[1]
    with link.makefile("rb") as request:
        arguments, variables, folder = marshal.load(request)
    if pid := os.fork():
        link.sendall(b"%d\n" % pid)
        link.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    link.close()
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    sys.stdin, sys.stdout, sys.stderr = (open(n, "w" if n else "r", closefd=False) for n in range(3))  # noqa: SIM115
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv[1:] = arguments
    runpy.run_module("toolsift", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    if sys.argv[2:]:
        stand_in(sys.argv[1], sys.argv[2:])
    run(wait_for_commands(sys.argv[1]))
