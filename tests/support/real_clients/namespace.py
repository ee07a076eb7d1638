"""The first process of a new set of namespaces. It ends when its socket closes, and all the others end with it.

It switches loopback on, and hands out a socket that listens there, so that a server outside can answer inside.
"""

import fcntl
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

# An administrator's settings for the clients would apply whatever the home is, so empty folders cover them.
for folder in ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode"):
    if Path(folder).is_dir():
        subprocess.run(["mount", "--types", "tmpfs", "tmpfs", folder], check=True)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Orphans become our children, and nobody else would reap them.
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
with socket.socket(fileno=sys.stdin.fileno()) as parent, socket.create_server(("127.0.0.1", 0)) as listener:
    socket.send_fds(parent, [b"."], [listener.fileno()])
    parent.recv(1)
