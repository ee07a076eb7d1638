"""Ask the daemons of this state folder how they are, or to stop. None is ever started for that."""

from contextlib import suppress
from typing import Any

from toolsift.relay.address import all_addresses, own_address
from toolsift.relay.link import RefusedError, link_to


def reports() -> list[dict[str, Any]]:
    """One for each daemon, with the one first that would serve this process. An upgrade leaves two for a while."""
    return sorted(_ask_all("status"), key=lambda report: not report["current"])


def stop_all() -> list[dict[str, Any]]:
    """Returns once their servers have stopped."""
    return _ask_all("stop")


def _ask_all(kind: str) -> list[dict[str, Any]]:
    """A daemon that is there and cannot be reached has a report with a "problem"."""
    answers = []
    for address in all_addresses():
        current = {"current": address == own_address()}
        try:
            if link := link_to(address):
                with suppress(ConnectionError, RefusedError):  # It is leaving, or could not start.
                    answers.append(link.ask({"kind": kind}) | current)
                    link.lines.read()
                link.close()
        except OSError as error:
            answers.append({"problem": f"It cannot be reached ({error}).", "file": str(address.descriptor)} | current)
    return answers
