"""Read text files as people save them, and replace them without ever leaving half of one."""

import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolsift import limits
from toolsift.config import paths
from toolsift.errors import ConfigError
from toolsift.text import encoding_of

logger = logging.getLogger(__name__)

_LOCK_SECONDS = 10


def read_text(path: Path, limit: int = limits.CONFIG_BYTES, *, or_else: str = "") -> str:
    """`or_else` is the codec for a file that is not Unicode, where a wrong guess does little harm."""
    return read_exactly(path, limit, or_else=or_else)[0].lstrip("\ufeff")


def read_exactly(path: Path, limit: int = limits.CONFIG_BYTES, *, or_else: str = "") -> tuple[str, str]:
    """The text, with its byte order mark and line ends as they are, and the codec that gives its bytes back."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(data) > limit:
        raise ConfigError(f"{path} is over the limit of {limit // 2**20} MiB. Check that it is the right file.")
    encoding = encoding_of(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        if or_else and encoding == "utf-8":
            logger.warning("%s is not UTF-8, so it is read as %s. If that is wrong, save it as UTF-8.", path, or_else)
            return data.decode(or_else, errors="replace"), or_else
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Edit a file one process at a time."""
    import filelock

    # The lock is kept with our state, to leave no litter beside a file that may be a client's or in a repository.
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
    target = path.resolve()  # a config that is a link into someone's dotfiles stays a link
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not private:
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
