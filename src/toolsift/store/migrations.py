"""The store's tables. Each step runs once, in order. A released step is never edited: add another."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE catalogs (key TEXT PRIMARY KEY, body TEXT NOT NULL, listed_at REAL NOT NULL)",
        "CREATE TABLE failures (key TEXT PRIMARY KEY, message TEXT NOT NULL)",
        "CREATE TABLE vectors (key TEXT PRIMARY KEY, vector BLOB NOT NULL)",
    ),
    ("CREATE TABLE tokens (digest TEXT PRIMARY KEY, name TEXT NOT NULL, created_at REAL NOT NULL, revoked_at REAL)",),
)
