"""What the store needs of a database. Queries are in the SQL that SQLite and PostgreSQL share, with `?` for values."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

CLOCK_SKEW_SECONDS = 60
"""A stored time may lie this far ahead of ours. One that lies further was written before a clock was set back."""


class Transaction(Protocol):
    """The statements of one write, which take effect together or not at all."""

    def execute(self, query: str, values: Sequence[Any] = ..., /) -> Any:
        """Gives a DB-API cursor."""

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    """Safe for several threads and processes. Every failure is a StoreError."""

    where: str
    """For messages. It holds no password."""

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]: ...

    def transaction(self) -> AbstractContextManager[Transaction]:
        """One runs at a time, across all processes."""

    def check(self) -> None:
        """Raises if it is damaged."""

    def shrink(self) -> None:
        """Give back the space of what was deleted, if that is much."""

    def close(self) -> None: ...


def announce(transaction: Transaction) -> None:
    """Tell the running gateways that there is something new."""
    transaction.execute("UPDATE revision SET number = number + 1")
