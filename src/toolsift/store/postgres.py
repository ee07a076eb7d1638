"""The store in PostgreSQL, for replicas.

A database that stops answering must not stop the gateway. No wait here is open-ended, and after one failure every use
fails at once until a background thread has got through again.
"""

import logging
import re
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DuplicateTable, ReadOnlySqlTransaction

from toolsift.errors import StoreError
from toolsift.masking import masked
from toolsift.store.database import Transaction
from toolsift.store.migrations import MIGRATIONS
from toolsift.text import one_line

logger = logging.getLogger(__name__)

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
    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            raise StoreError(
                '"store" is not a valid URL. Write it like postgresql://USER:PASSWORD@HOST/DATABASE, '
                "with characters such as @, / and % in the password percent-encoded."
            ) from None
        self.where = f"the PostgreSQL database {self._options.get('dbname', '')}".rstrip()
        self._idle: list[_Connection] = []
        self._readers, self._writers = threading.Semaphore(_READERS), threading.Semaphore(_WRITERS)
        self._away = ""
        self._reconnecting = threading.Lock()
        self._closed = threading.Event()
        self._opened = False
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise
        self._opened = True

    def close(self) -> None:
        self._closed.set()
        self._drop_idle()

    def check(self) -> None:
        """PostgreSQL looks after its own files."""

    def shrink(self) -> None:
        """Its autovacuum does that."""

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._started(self._readers, _READ_SECONDS, query, values) as (_, cursor):
            return cursor.fetchall()

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._started(self._writers, _WRITE_SECONDS, _BEGIN, ()) as (connection, _):
            yield _Statements(connection)
            connection.execute("COMMIT")

    @contextmanager
    def _started(
        self, turns: threading.Semaphore, patience: float, query: str, values: Sequence[object]
    ) -> Iterator[tuple["_Connection", psycopg.Cursor[Any]]]:
        """Borrow a connection and run its first statement, which is safe to repeat."""
        connection = None
        with turns:
            if self._away:
                raise StoreError(self._away)
            try:
                with suppress(IndexError):
                    connection = self._idle.pop()
                cursor = connection and self._unless_stale(connection, patience, query, values)
                if not (connection and cursor):
                    connection = self._connect()
                    cursor = connection.start(patience, query, values)
                yield connection, cursor
            except psycopg.Error as error:
                lost = (
                    connection is None or connection.closed or isinstance(error, _SilenceError | ReadOnlySqlTransaction)
                )
                raise self._explain(error, lost) from None
            finally:
                if connection and connection.is_idle and not self._closed.is_set():
                    self._idle.append(connection)
                elif connection:
                    connection.close()  # which rolls back

    def _unless_stale(
        self, connection: "_Connection", patience: float, query: str, values: Sequence[object]
    ) -> psycopg.Cursor[Any] | None:
        """A restart or a firewall may have closed a connection while it was idle."""
        try:
            return connection.start(patience, query, values)
        except psycopg.Error:
            if not connection.closed:
                raise
            return None

    def _connect(self) -> "_Connection":
        # No prepared statements, which a pooler such as PgBouncer may not follow.
        return _Connection.connect(autocommit=True, prepare_threshold=None, **self._options)

    def _explain(self, error: psycopg.Error, lost: bool) -> StoreError:
        reason = one_line(masked(str(error).partition("\n")[0]), 300).rstrip(".")
        fix = 'Check that it is running, and "store" in the config.' if lost else "Check its permissions and its log."
        fix = "Give toolsift a database or schema of its own." if isinstance(error, DuplicateTable) else fix
        message = f"Cannot use {self.where}: {reason}. {fix}"
        if lost and self._opened and self._reconnecting.acquire(blocking=False):
            self._away = message
            logger.warning("%s toolsift keeps trying.", message)
            threading.Thread(target=self._reconnect, name="toolsift-reconnect", daemon=True).start()
        return StoreError(message)

    def _reconnect(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            self._drop_idle()
            with suppress(psycopg.Error), self._connect() as connection:
                connection.start(_READ_SECONDS, "SELECT 1", ())
                logger.info("The store answers again.")
                break
        self._away = ""
        self._reconnecting.release()

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _migrate(self) -> None:
        known = self.rows("SELECT to_regclass('toolsift_version')")[0][0]
        if known and self.rows("SELECT number FROM toolsift_version")[0][0] == len(MIGRATIONS):
            return
        with self.transaction() as db:
            db.execute("CREATE TABLE IF NOT EXISTS toolsift_version AS SELECT 0 AS number")
            if (version := db.execute("SELECT number FROM toolsift_version").fetchone()[0]) > len(MIGRATIONS):
                raise StoreError(f"A newer toolsift has written to {self.where}. Upgrade this one.")
            for statement in (statement for step in MIGRATIONS[version:] for statement in step):
                db.execute(re.sub("|".join(_TYPES), lambda found: _TYPES[found[0]], statement))
            db.execute("UPDATE toolsift_version SET number = ?", [len(MIGRATIONS)])


class _SilenceError(psycopg.OperationalError):
    pass


class _Connection(psycopg.Connection[Any]):
    """libpq would wait for ever on a server that is frozen, or behind a network that drops packets."""

    patience: float = _READ_SECONDS

    @property
    def is_idle(self) -> bool:
        return self.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def start(self, patience: float, query: str, values: Sequence[object]) -> psycopg.Cursor[Any]:
        self.patience = patience
        return _Statements(self).execute(query, values)

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._impatient(gen), *args, **options)

    def _impatient(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    raise _SilenceError(f"it gave no answer for {self.patience} s")
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value


class _Statements:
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
