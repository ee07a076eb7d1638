"""Stand in for `python ARGUMENT...`, which the warm process then runs: see warm.py.

    stand_in.py SOCKET ARGUMENT...

It starts a thousand times in a run, so it uses the C modules, which take half as long to import as their wrappers.
"""

import _signal
import _socket
import marshal
import os
import sys


def pass_on(number, _):
    try:  # noqa: SIM105
        os.kill(pid, number)
    except ProcessLookupError:  # It has just ended.
        pass


link = _socket.socket(_socket.AF_UNIX)
link.connect(sys.argv[1])
pipes = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
link.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pipes)])
link.sendall(marshal.dumps((sys.argv[2:], dict(os.environ), os.getcwd())))  # noqa: PTH109
with open(link.fileno(), "rb", closefd=False) as replies:
    pid = int(replies.readline())
    for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
        _signal.signal(number, pass_on)
    code = int(replies.readline())
if code < 0:
    if code != -_signal.SIGKILL:
        _signal.signal(-code, _signal.SIG_DFL)
    os.kill(os.getpid(), -code)
os._exit(code)
