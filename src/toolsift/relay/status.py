"""The daemons of this state folder, with the memory of each process."""

from contextlib import suppress

from toolsift.catalog.tool import Json
from toolsift.relay.control import reports


def daemons() -> list[Json]:
    found = reports()
    for daemon in found:
        clients = daemon.get("clients", [])
        for process in (daemon, *clients):
            process["memory"] = _memory_of(process.get("pid"), with_children=False)
        for server in (server for client in clients for server in client["servers"]):
            server["memory"] = _memory_of(server["pid"], with_children=True)  # Behind npx is the server itself.
    return found


def _memory_of(pid: int | None, *, with_children: bool) -> int | None:
    """Resident, in bytes."""
    import psutil

    with suppress(psutil.Error):
        if pid:
            family = [own := psutil.Process(pid), *(own.children(recursive=True) if with_children else ())]
            return sum(member.memory_info().rss for member in family)
    return None
