"""The store in PostgreSQL, for replicas.

A database that stops answering must not stop the gateway. No wait here is open-ended, and after one failure every use
fails at once until the pool has got a new connection through.
"""

import logging
import re
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DuplicateTable, ReadOnlySqlTransaction
from psycopg_pool import ConnectionPool, PoolTimeout

from toolsift.errors import StoreError
from toolsift.masking import masked
from toolsift.store.database import Transaction
from toolsift.store.migrations import MIGRATIONS
from toolsift.text import one_line

logger = logging.getLogger(__name__)
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # The pool would warn of each attempt to reconnect.

_READ_SECONDS, _WRITE_SECONDS = 3, 8
"""How long the database may be silent. A write may first wait 5 s for the lock."""
_RETRY_SECONDS = 0.5
_READERS, _WRITERS = 6, 2
_DEFAULTS = {"application_name": "toolsift", "connect_timeout": "3", "target_session_attrs": "read-write"}
_TYPES = {
    "INTEGER PRIMARY KEY AUTOINCREMENT": "BIGSERIAL PRIMARY KEY",
    "INTEGER": "BIGINT",
    "REAL": "FLOAT8",
    "BLOB": "BYTEA",
}
# Writers take turns, as in SQLite. The server takes the lock back from a replica that freezes while it has it.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '5s';
SET LOCAL idle_in_transaction_session_timeout = '4s';
SELECT pg_advisory_xact_lock(hashtext('toolsift'), hashtext(current_schema()))"""


class Postgres:
    """The `Database` of replicas: a small pool of connections, on which writers take turns."""

    def __init__(self, url: str) -> None:
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        except (psycopg.Error, UnicodeError):  # Its message may quote the password.
            raise StoreError(
                '"store" is not a valid URL. Write it like postgresql://USER:PASSWORD@HOST/DATABASE, '
                "with characters such as @, / and % in the password percent-encoded."
            ) from None
        self.where = f"the PostgreSQL database {options.get('dbname', '')}".rstrip()
        # No prepared statements, which a pooler such as PgBouncer may not follow.
        options |= {"autocommit": True, "prepare_threshold": None}
        try:
            with _Connection.connect(**options) as connection:  # The pool would not say why it cannot connect.
                self._migrate(connection)
        except psycopg.Error as error:
            raise StoreError(self._explain(error, lost=error.sqlstate is None)) from None
        self._readers, self._writers = threading.Semaphore(_READERS), threading.Semaphore(_WRITERS)
        self._away = ""
        self._pool = ConnectionPool(
            connection_class=_Connection,
            kwargs=options,
            min_size=1,
            max_size=_READERS + _WRITERS,
            num_workers=1,
            timeout=_READ_SECONDS,
            configure=self._connected,
            check=self._check_idle,
            # Its pauses between attempts would grow to minutes, so it gives up early and begins again.
            reconnect_timeout=_RETRY_SECONDS,
            reconnect_failed=lambda pool: pool.check(),
            open=True,
        )

    def close(self) -> None:
        self._pool.close(_RETRY_SECONDS)

    def check(self) -> None:
        """PostgreSQL looks after its own files."""

    def shrink(self) -> None:
        """Its autovacuum does that."""

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._connection(self._readers) as connection:
            return _Statements(connection).execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._connection(self._writers) as connection, connection.writing() as statements:
            yield statements

    @contextmanager
    def _connection(self, turns: threading.Semaphore) -> Iterator["_Connection"]:
        """With `turns`, writers that wait for the lock cannot take up the pool, and a time-out never means "busy"."""
        with turns:
            if self._away:
                raise StoreError(self._away)
            connection = None
            try:
                with self._pool.connection() as connection:
                    yield connection
            except psycopg.Error as error:
                lost = connection is None or connection.closed or isinstance(error, ReadOnlySqlTransaction)
                message = self._explain(error, lost)
                if lost and not self._away:
                    self._away = message
                    logger.warning("%s toolsift keeps trying.", message)
                    self._pool.drain()
                raise StoreError(message) from None

    def _check_idle(self, connection: "_Connection") -> None:
        """A restart or a firewall may have closed it, and then has closed the other idle ones too."""
        try:
            self._pool.check_connection(connection)
        except psycopg.Error:
            self._pool.drain()
            raise

    def _connected(self, connection: "_Connection") -> None:
        connection.execute("SELECT 1")  # A pooler accepts connections even while the database is away.
        if self._away:
            self._away = ""
            logger.info("The store answers again.")

    def _explain(self, error: psycopg.Error, lost: bool) -> str:
        said = f"it gave no answer for {_READ_SECONDS} s" if isinstance(error, PoolTimeout) else str(error)
        reason = one_line(masked(said.partition("\n")[0]), 300).rstrip(".")
        fix = 'Check that it is running, and "store" in the config.' if lost else "Check its permissions and its log."
        fix = "Give toolsift a database or schema of its own." if isinstance(error, DuplicateTable) else fix
        return f"Cannot use {self.where}: {reason}. {fix}"

    def _migrate(self, connection: "_Connection") -> None:
        known = connection.execute("SELECT to_regclass('toolsift_version')").fetchall()[0][0]
        if known and connection.execute("SELECT number FROM toolsift_version").fetchall()[0][0] == len(MIGRATIONS):
            return
        with connection.writing() as db:
            db.execute("CREATE TABLE IF NOT EXISTS toolsift_version AS SELECT 0 AS number")
            if (version := db.execute("SELECT number FROM toolsift_version").fetchone()[0]) > len(MIGRATIONS):
                raise StoreError(f"A newer toolsift has written to {self.where}. Upgrade this one.")
            for statement in (statement for step in MIGRATIONS[version:] for statement in step):
                db.execute(re.sub("|".join(_TYPES), lambda found: _TYPES[found[0]], statement))
            db.execute("UPDATE toolsift_version SET number = ?", [len(MIGRATIONS)])


class _Connection(psycopg.Connection[Any]):
    """libpq would wait for ever on a server that is frozen, or behind a network that drops packets."""

    _silence_seconds: float = _READ_SECONDS

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """After an error, leaving the connection's own block rolls back."""
        self._silence_seconds = _WRITE_SECONDS
        try:
            self.execute(_BEGIN)
            yield _Statements(self)
            self.execute("COMMIT")
        finally:
            self._silence_seconds = _READ_SECONDS

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._until_silent(gen), *args, **options)

    def _until_silent(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self._silence_seconds:
                    self.close()  # A rollback would otherwise wait all over again.
                    raise psycopg.OperationalError(f"it gave no answer for {self._silence_seconds} s")
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value


class _Statements:
    """Runs queries that are written for SQLite on a PostgreSQL connection."""

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    def execute(self, query: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        return self._connection.execute(_translated(query), _storable(values) or None)

    def executemany(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.cursor().executemany(_translated(query), map(_storable, rows))


@lru_cache(256)
def _translated(query: str) -> bytes:
    return query.replace("?", "%s").encode()


def _storable(values: Sequence[object]) -> list[object]:
    """Text in PostgreSQL cannot hold NUL."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
