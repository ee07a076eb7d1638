"""The log of searches and calls."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolsift import limits
from toolsift.store.database import Database
from toolsift.wording import NextStep, Wording

_PAGE = 1_000


class Entry(NamedTuple):
    """One search or call."""

    time: float
    config: str
    owner: str
    client: str
    kind: str
    """It is either "search" or "call"."""
    server: str
    tool: str
    """For a search, its best hit."""
    query: str
    outcome: str
    milliseconds: float
    size: int
    """The answer's length in characters."""
    reason: str = ""
    """Why it went wrong, if it did."""
    step: str = ""
    """What the user can do about that, as `NextStep.packed`."""
    hits: str = ""
    """The ids of a search's first hits, one a line."""
    arguments: str | None = None

    @property
    def went_wrong(self) -> bool:
        return self.outcome in ("error", "failed", "refused")

    def why(self, wording: Wording) -> str:
        step = NextStep.unpacked(self.step)
        return self.reason + (step.worded(wording) if step else "")


_COLUMNS = ", ".join(Entry._fields)


class Log:
    """One table holds the entries of all configs."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def append(self, entries: Sequence[Entry], config: str, days: float) -> None:
        """Also drops what is past the config's retention, or past the limit for all."""
        with self._db.transaction() as db:
            db.executemany(f"INSERT INTO log ({_COLUMNS}) VALUES ({','.join('?' * len(Entry._fields))})", entries)
            db.execute("DELETE FROM log WHERE id <= (SELECT max(id) FROM log) - ?", [limits.LOG_ENTRIES])
            db.execute("DELETE FROM log WHERE time < ? AND config = ?", [time.time() - days * 86_400, config])

    def newest_first(self, after_id: int = 0) -> Iterator[tuple[int, Entry]]:
        query, before = f"SELECT id, {_COLUMNS} FROM log WHERE id > ? AND id < ? ORDER BY id DESC LIMIT {_PAGE}", 2**62
        while rows := self._db.rows(query, [after_id, before]):
            yield from ((row[0], Entry(*row[1:])) for row in rows)
            before = rows[-1][0]

    def since(self, config: str, start: float) -> list[Entry]:
        """Oldest first, without their arguments."""
        query = f"SELECT {_COLUMNS.removesuffix(', arguments')} FROM log WHERE config = ? AND time >= ? ORDER BY time"
        return [Entry(*row) for row in self._db.rows(query, [config, start])]

    def calls_by_tool(self, config: str) -> dict[str, int]:
        sent = "kind = 'call' AND outcome != 'refused' AND config = ?"
        return dict(self._db.rows(f"SELECT tool, count(*) FROM log WHERE {sent} GROUP BY tool", [config]))

    def last_id(self) -> int:
        return int(self._db.rows("SELECT coalesce(max(id), 0) FROM log")[0][0])
