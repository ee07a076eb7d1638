"""The example requests that `toolsift teach` made for a config's tools."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from toolsift import limits
from toolsift.store.database import Database, announce


class Taught(NamedTuple):
    digest: str
    """The digest of the definition that the requests were written for."""
    requests: list[str]


class Examples:
    """Tools are given as the names of their server and of themselves."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self, config: str) -> dict[tuple[str, str], Taught]:
        rows = self._db.rows("SELECT server, name, digest, requests FROM examples WHERE config = ?", [config])
        return {(server, name): Taught(digest, json.loads(requests)) for server, name, digest, requests in rows}

    def taught(self, config: str) -> dict[tuple[str, str], str]:
        """Each taught tool's digest."""
        return {tool: known.digest for tool, known in self.all(config).items()}

    def teach(self, config: str, server: str, name: str, digest: str, requests: Sequence[str]) -> None:
        """They take the place of those that the tool had."""
        kept = [text[: limits.EXAMPLE_CHARS] for text in requests[: limits.EXAMPLES_PER_TOOL]]
        with self._db.transaction() as db:
            db.execute(
                "INSERT INTO examples (config, server, name, digest, requests) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (config, server, name) "
                "DO UPDATE SET digest = excluded.digest, requests = excluded.requests",
                [config, server, name, digest, json.dumps(kept)],
            )
            announce(db)

    def forget(self, config: str, servers: Collection[str] = ()) -> int:
        """Of all servers, if none is named. Returns how many tools had examples."""
        among = f" AND server IN ({','.join('?' * len(servers))})" if servers else ""
        with self._db.transaction() as db:
            forgotten = db.execute(f"DELETE FROM examples WHERE config = ?{among}", [config, *servers]).rowcount
            announce(db)
        return int(forgotten)
