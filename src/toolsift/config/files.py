"""Read text files as people save them, and replace them without ever leaving half of one."""

import codecs
import glob
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolsift import limits
from toolsift.config import paths
from toolsift.errors import ConfigError

_LOCK_SECONDS = 10
_REPLACE_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.5, 1)


def read_bytes(path: Path, limit: int = limits.CONFIG_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(data) > limit:
        raise ConfigError(f"{path} is over the limit of {limit // 2**20} MiB. Check that it is the right file.")
    return data


def read_text(path: Path, limit: int = limits.CONFIG_BYTES) -> str:
    return read_exactly(path, limit)[0].lstrip("\ufeff")


def read_exactly(path: Path, limit: int = limits.CONFIG_BYTES) -> tuple[str, str]:
    """The text, with its line ends as they are, and the codec that gives its bytes back."""
    encoding: str = json.detect_encoding(data := read_bytes(path, limit))
    if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        encoding += "-be"  # It would otherwise be written back in this machine's byte order.
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Edit a file one process at a time."""
    import filelock

    # The lock is kept with our state, to leave nothing beside a file that may be a client's or in a repository.
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
    try:
        paths.state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(paths.state_folder() / "locks" / name, timeout=_LOCK_SECONDS):
            yield
    except filelock.Timeout:
        raise ConfigError(f"Another toolsift command is editing {path}. Try again when it has finished.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error}. Check its permissions and the free space.") from None
    except UnicodeEncodeError:
        raise ConfigError(f"Cannot write {path}: the new value is not valid Unicode. Type it again.") from None


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a file in one step, keeping its mode. A new or `private` file is readable by its owner only."""
    target = path.resolve()  # A config that is a link into someone's dotfiles stays a link.
    remove_drafts(target)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.toolsift-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not private:
            shutil.copymode(target, draft)
        for pause in _REPLACE_PAUSES:
            try:
                draft.replace(target)
                return
            except PermissionError:  # Windows refuses while an editor or a virus scanner has the file open.
                time.sleep(pause)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Clear away what a killed `write_atomically` left beside the file."""
    target = path.resolve()
    with suppress(OSError):
        for draft in target.parent.glob(f".{glob.escape(target.name)}.toolsift-*"):
            draft.unlink()
