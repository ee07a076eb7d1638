"""Commands that show the daemon, and stop it."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, json_option
from toolsift.text import count, mebibytes

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json


@click.command()
@json_option
@config_option
def status(as_json: bool) -> None:
    """Show the daemon, its windows and their servers. Starts nothing."""
    from toolsift.relay.status import daemons

    found = daemons()
    if as_json:
        first: Json = next((daemon for daemon in found if "pid" in daemon), {"pid": None, "clients": []})
        others = [daemon for daemon in found if daemon is not first]
        output.json_data({"running": first["pid"] is not None, **first, "others": others})
    elif not found:
        output.data("The daemon is not running. It starts by itself when a window needs it.")
    else:
        for daemon in found:
            _show(daemon)


@click.command()
@config_option
def stop() -> None:
    """End the daemon and its servers. Open windows carry on with a new one."""
    from toolsift.relay.control import stop_all

    if not (found := stop_all()):
        output.message("The daemon is not running.")
    for daemon in found:
        if "problem" in daemon:
            output.message(f"Error: the daemon was not stopped. {daemon['problem']} Its pid is in {daemon['file']}.")
        else:
            carry_on = (
                f" {count(len(windows), 'open window')} will start another." if (windows := _windows(daemon)) else ""
            )
            output.message(f"Stopped the daemon (pid {daemon['pid']}).{carry_on}")
    if any("problem" in daemon for daemon in found):
        raise SystemExit(1)


def _windows(daemon: Json) -> list[Json]:
    return [client for client in daemon["clients"] if client["kind"] == "window"]


def _show(daemon: Json) -> None:
    if "problem" in daemon:
        output.data(f"A daemon: {daemon['problem']} Its pid is in {daemon['file']}.\n")
        return
    title = "The daemon" if daemon["current"] else "A daemon of another build or sandbox"
    output.data(
        f"{title}: pid {daemon['pid']}, {mebibytes(daemon['memory'])}, since {daemon['startedAt']}.\n"
        f"Its log is {daemon['log']}.\n"
    )
    rows, copies = [], defaultdict(set)
    for client in daemon["clients"]:
        profile = f" (profile {client['profile']})" if client["profile"] else ""
        rows.append(
            (
                f"{client['kind']} {client['name']}".rstrip(),
                str(client["pid"] or "-"),
                mebibytes(client["memory"]),
                client["folder"] + profile,
            )
        )
        for server in client["servers"]:
            rows.append(
                (
                    f"  {server['name']}",
                    str(server["pid"] or "-"),
                    mebibytes(server["memory"]),
                    "" if server["perWindow"] else "shared",
                )
            )
            if server["pid"] and server["perWindow"]:
                copies[server["name"]].add(server["pid"])
    if rows:
        output.table([("CLIENT AND SERVERS", "PID", "MEMORY", "FOLDER"), *rows], right=[1, 2])
    else:
        output.data("It has no clients, and will leave by itself.")
    for name, pids in copies.items():
        if len(pids) > 1:
            output.data(
                f'\n{name} runs {len(pids)} times. If it keeps no state for a window, "perWindow": false in its entry '
                "shares one process among the windows of a folder."
            )
