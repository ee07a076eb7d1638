"""Become the daemon. It tells the relay that started it how that went, in one line on stdout."""

import os
import sys

from toolsift.daemon.listener import Listener
from toolsift.relay.address import Address, own_address, run_folder
from toolsift.relay.link import ACCEPTED, REFUSED


def main() -> None:
    address = Address(run_folder(), sys.argv[1]) if sys.argv[1:] else own_address()
    if sys.platform != "win32" and os.fork():  # A client may end its relay's whole tree, so the daemon leaves that.
        os._exit(0)
    try:
        listener = Listener.claim(address)
    except OSError as error:
        os.write(1, REFUSED + f"{error.strerror or error}: {address.folder}\n".encode(errors="replace"))
        sys.exit(1)
    # It listens before it has imported anything heavy, so that other relays wait for it and start no rival.
    os.write(1, ACCEPTED + b"\n")
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    if listener:
        from toolsift import memory

        memory.start_loading()
        from toolsift.deferred_models import defer_models

        defer_models()
        from toolsift.daemon.daemon import run

        run(listener)


main()
