"""A user's home as a release left it, kept as text that holds no path and no date of the machine that made it.

`<HOME>` and `<BIN>` stand for folders, `<NOW-3>` for a time in seconds from now, and `<SHA256 path>` for the digest of
another file. The store is an SQL dump.
"""

import hashlib
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from support.helpers import ROOT, SERVERS

RELEASES = ROOT / "tests" / "data" / "released"
STORE = "toolsift/toolsift.db"
_NOT_SAVED = (".local/bin/*", "*.journal", "locks/*", "*.log", "toolsift.db*")
_SETTINGS = ("journal_mode", "user_version")
_TIME = re.compile(r"\b[12](?:\d{9}\.\d+|\.\d+e\+09)\b")


def install_servers(home):
    """The config names them as bare commands, so the hash under which a catalog is stored is the same anywhere."""
    folder = home.folder / ".local" / "bin"
    folder.mkdir(parents=True)
    home.env["PATH"] = f"{folder}{os.pathsep}{home.env['PATH']}"
    for name in ("shop", "notes"):
        files = (SERVERS / "replay.py", home.folder / f"{name}.catalog.json", home.folder / f"{name}.journal")
        command = [sys.executable, "-S", *map(str, files)]
        if os.name == "nt":
            (folder / f"{name}-server.cmd").write_text(f"@{subprocess.list2cmdline(command)}\n")
        else:
            (folder / f"{name}-server").write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
            (folder / f"{name}-server").chmod(0o755)


def save(home, target):
    files = [file for file in home.folder.rglob("*") if file.is_file() and not any(map(file.match, _NOT_SAVED))]
    texts = {file.relative_to(home.folder).as_posix(): file.read_text("utf-8") for file in files}
    marks = _folders(home) | {f"<SHA256 {name}>": _digest(home.folder / name) for name in texts}
    texts[f"{STORE}.sql"] = _dump(home.folder / STORE)
    now = time.time()
    for name, text in texts.items():
        for mark, value in marks.items():
            text = text.replace(value, mark)
        _write(target / name, _TIME.sub(lambda moment: f"<NOW{float(moment[0]) - now:+.2f}>", text))


def load(source, home):
    install_servers(home)
    files = [file for file in source.rglob("*") if file.is_file()]
    texts = {file.relative_to(source).as_posix(): file.read_text("utf-8") for file in files}
    now = time.time()
    for name, text in sorted(texts.items(), key=lambda item: "<SHA256 " in item[1]):
        for mark, value in _folders(home).items():
            text = text.replace(mark, value)
        text = re.sub(r"<NOW([-+][\d.]+)>", lambda offset: str(now + float(offset[1])), text)
        text = re.sub(r"<SHA256 (.+?)>", lambda other: _digest(home.folder / other[1]), text)
        if name == f"{STORE}.sql":
            with closing(sqlite3.connect(home.folder / STORE)) as store:
                store.executescript(text)
                _use_native_paths(store)
        else:
            _write(home.folder / name, text)


def _folders(home):
    return {"<HOME>": home.folder.as_posix(), "<BIN>": Path(sys.executable).parent.as_posix()}


def _use_native_paths(store):
    """The store knows a config by the text of its path, which has backslashes on Windows."""
    tables = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'config'"
    with store:
        for (table,) in store.execute(tables).fetchall():
            store.execute(f"UPDATE {table} SET config = replace(config, '/', ?)", [os.sep])


def _dump(file):
    def as_text(blob):
        text = bytes.fromhex(blob[1]).decode().replace("'", "''")
        return f"CAST('{text}' AS BLOB)"

    with closing(sqlite3.connect(file)) as store:
        settings = [f"PRAGMA {name} = {store.execute(f'PRAGMA {name}').fetchone()[0]};" for name in _SETTINGS]
        return re.sub(r"\bX'([0-9A-F]+)'", as_text, "\n".join([*settings, *store.iterdump(), ""]))


def _digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
