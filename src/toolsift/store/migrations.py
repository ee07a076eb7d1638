"""The store's tables. Each step runs once, in order. A released step is never edited: add another.

They are written for SQLite, and `postgres` translates the types.
"""

OLDEST_USABLE = 5
"""A store of this version that cannot be upgraded just now, on a full disk for one, still serves approved tools."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE catalogs (key TEXT PRIMARY KEY, body TEXT NOT NULL, listed_at REAL NOT NULL)",
        "CREATE TABLE failures (key TEXT PRIMARY KEY, message TEXT NOT NULL)",
        "CREATE TABLE vectors (key TEXT PRIMARY KEY, vector BLOB NOT NULL)",
    ),
    ("CREATE TABLE tokens (digest TEXT PRIMARY KEY, name TEXT NOT NULL, created_at REAL NOT NULL, revoked_at REAL)",),
    (
        "CREATE TABLE revision (number INTEGER NOT NULL)",
        "INSERT INTO revision (number) VALUES (0)",
        "CREATE TABLE baselines (config TEXT NOT NULL, server TEXT NOT NULL, PRIMARY KEY (config, server))",
        """CREATE TABLE approvals (config TEXT NOT NULL, server TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL,
        approved_at REAL NOT NULL, body TEXT NOT NULL, PRIMARY KEY (config, server, name, digest))""",
        """CREATE TABLE listings (config TEXT NOT NULL, server TEXT NOT NULL, key TEXT NOT NULL,
        PRIMARY KEY (config, server))""",
        """CREATE TABLE shown (config TEXT NOT NULL, server TEXT NOT NULL, name TEXT NOT NULL, digests TEXT NOT NULL,
        PRIMARY KEY (config, server, name))""",
        """CREATE TABLE log (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, config TEXT NOT NULL,
        owner TEXT NOT NULL, client TEXT NOT NULL, kind TEXT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL,
        query TEXT NOT NULL, outcome TEXT NOT NULL, milliseconds REAL NOT NULL, size INTEGER NOT NULL,
        arguments TEXT)""",
        "CREATE INDEX log_by_time ON log (time)",
    ),
    (
        """CREATE TABLE results (id TEXT PRIMARY KEY, owner TEXT NOT NULL, stored_at REAL NOT NULL,
        size INTEGER NOT NULL, body BLOB NOT NULL)""",
    ),
    ("ALTER TABLE tokens ADD COLUMN profile TEXT", "ALTER TABLE tokens ADD COLUMN expires_at REAL"),
    (
        """CREATE TABLE examples (config TEXT NOT NULL, server TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL,
        requests TEXT NOT NULL, PRIMARY KEY (config, server, name))""",
    ),
    ("ALTER TABLE vectors ADD COLUMN used_at REAL",),
    (
        "ALTER TABLE log ADD COLUMN reason TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE log ADD COLUMN step TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE log ADD COLUMN hits TEXT NOT NULL DEFAULT ''",
        """CREATE TABLE conditions (config TEXT NOT NULL, server TEXT NOT NULL, settings TEXT NOT NULL,
        since REAL NOT NULL, state TEXT NOT NULL, message TEXT NOT NULL, step TEXT NOT NULL, details TEXT NOT NULL,
        search_path TEXT NOT NULL, PRIMARY KEY (config, server))""",
    ),
    # Without it, reading the times would page through every catalog's body.
    ("CREATE INDEX catalogs_by_time ON catalogs (listed_at, key)",),
)
